"""SOAP (Vyas et al., 2024): Adam, run along the principal axes of each weight matrix's gradients.

On these small networks a step costs little more than Adam's, and gets far more from each sample.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from mocaptk import ranks

_MOMENTUM, _MEMORY = 0.9, 0.95
_REFRESH = 40
"""Steps between eigendecompositions."""
_SAMPLING = 2
"""Steps between the gradients that go into them."""


class Soap:
    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        self.parameters, self.rate, self.steps = list(parameters), rate, 0
        self._moments = [_start(parameter) for parameter in self.parameters]

    def descend(self, loss: Tensor) -> None:
        """Take one step down a loss."""
        gradients = ranks.means(torch.autograd.grad(loss, self.parameters))
        self.steps += 1
        size = self.rate * (1 - _MEMORY**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
        with torch.no_grad():
            for weight, gradient, kept in zip(
                self.parameters, gradients, self._moments, strict=True
            ):
                if "left" in kept:
                    self._follow_axes(kept, gradient)
                    gradient = kept["left"].T @ gradient @ kept["right"]
                kept["mean"].lerp_(gradient, 1 - _MOMENTUM)
                # The floor keeps a silent unit's moments from decaying into slow subnormal numbers.
                kept["square"].lerp_(gradient.square().add_(1e-16), 1 - _MEMORY)
                step = kept["mean"] * kept["square"].rsqrt()
                if "left" in kept:
                    weight.addmm_(kept["left"] @ step, kept["right"].T, alpha=-size)
                else:
                    weight.add_(step, alpha=-size)

    def _follow_axes(self, kept: dict[str, Tensor], gradient: Tensor) -> None:
        if self.steps % _SAMPLING and self.steps > _SAMPLING:
            return
        kept["rows"].addmm_(gradient, gradient.T)
        kept["columns"].addmm_(gradient.T, gradient)
        if self.steps % _REFRESH and self.steps not in (1, 4, 16):
            return
        mean = kept["left"] @ kept["mean"] @ kept["right"].T
        for axes, products in (("left", kept["rows"]), ("right", kept["columns"])):
            products /= products.trace() + 1e-30
            kept[axes] = torch.linalg.eigh(products + 1e-6 * torch.eye(len(products)))[
                1
            ].contiguous()
            products.zero_()
        kept["mean"] = kept["left"].T @ mean @ kept["right"]

    def state_dict(self) -> dict[str, Any]:
        return {"rate": self.rate, "steps": self.steps, "moments": self._moments}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rate, self.steps, self._moments = state["rate"], state["steps"], state["moments"]


def _start(parameter: Tensor) -> dict[str, Tensor]:
    kept = {"mean": torch.zeros_like(parameter), "square": torch.zeros_like(parameter)}
    if parameter.ndim == 2 and min(parameter.shape) > 1:
        rows, columns = parameter.shape
        kept |= {"left": torch.eye(rows), "rows": torch.zeros(rows, rows)}
        kept |= {"right": torch.eye(columns), "columns": torch.zeros(columns, columns)}
    return kept
