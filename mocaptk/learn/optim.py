"""SOAP (Vyas et al., 2024): Adam, run along the principal axes of each weight matrix's gradients.

On these small networks a step costs little more than Adam's, and gets far more from each sample.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from mocaptk.parallel.distributed import SINGLE, ProcessGroup

_REFRESH = 40
"""Steps between eigendecompositions."""
_SAMPLING = 2
"""Steps between the gradients that go into them."""


class Soap(Optimizer):
    # Torch wraps these in a decorator that imports its compiler, which takes seconds.
    add_param_group = inspect.unwrap(Optimizer.add_param_group)
    state_dict = inspect.unwrap(Optimizer.state_dict)
    load_state_dict = inspect.unwrap(Optimizer.load_state_dict)
    zero_grad = inspect.unwrap(Optimizer.zero_grad)

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        group: ProcessGroup = SINGLE,
        betas: tuple[float, float] = (0.9, 0.95),
        dtype: torch.dtype | None = None,
    ) -> None:
        """Gradients are averaged over the ranks of `group`, so no network needs a wrapper.

        With a `dtype`, matrix products are taken in it. Weights and moments keep their own.
        """
        super().__init__(params, {"lr": lr, "betas": betas, "step": 0})
        self.group, self._dtype = group, dtype

    def minimise(self, loss: Tensor) -> None:
        """`zero_grad`, `backward` and `step` in one. It leaves other networks' gradients alone."""
        weights = [weight for options in self.param_groups for weight in options["params"]]
        self.descend(torch.autograd.grad(loss, weights))

    def descend(self, gradients: Iterable[Tensor]) -> None:
        """A step along gradients that are already known, one for each parameter in order."""
        remaining = iter(gradients)
        for options in self.param_groups:
            self._update(options, options["params"], [next(remaining) for _ in options["params"]])

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for options in self.param_groups:
            weights = [weight for weight in options["params"] if weight.grad is not None]
            self._update(options, weights, [weight.grad for weight in weights])
        return loss

    @torch.no_grad()
    def _update(
        self, options: dict[str, Any], weights: Sequence[Tensor], gradients: Sequence[Tensor]
    ) -> None:
        options["step"] += 1
        step, (beta1, beta2) = options["step"], options["betas"]
        size = options["lr"] * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
        for weight, gradient in zip(weights, self.group.means(gradients), strict=True):
            if not (state := self.state[weight]):
                state |= _initial_state(weight)
            if "left" in state:
                gradient = gradient.to(self._dtype or weight.dtype)
                _update_axes(state, gradient, step)
                left, right = (state[axes].to(gradient) for axes in ("left", "right"))
                gradient = (left.T @ gradient @ right).to(weight)
            state["mean"].lerp_(gradient, 1 - beta1)
            # The floor keeps a dead unit's moments from decaying into slow subnormal numbers.
            state["square"].lerp_(gradient.square().add_(1e-16), 1 - beta2)
            direction = state["mean"] * state["square"].rsqrt()
            if "left" in state:
                _add_product(weight, left @ direction.to(left), right.T, -size)
            else:
                weight.add_(direction, alpha=-size)


def _update_axes(state: dict[str, Tensor], gradient: Tensor, step: int) -> None:
    if step % _SAMPLING and step > _SAMPLING:
        return
    _add_product(state["rows"], gradient, gradient.T)
    _add_product(state["columns"], gradient.T, gradient)
    if step % _REFRESH and step not in (1, 4, 16):
        return
    mean = state["left"] @ state["mean"] @ state["right"].T
    for axes, covariance in (("left", state["rows"]), ("right", state["columns"])):
        covariance /= covariance.trace() + 1e-30
        damped = covariance + 1e-6 * torch.eye(len(covariance), device=covariance.device)
        state[axes] = torch.linalg.eigh(damped).eigenvectors.contiguous()
        covariance.zero_()
    state["mean"] = state["left"].T @ mean @ state["right"]
    # The second moments stay in their places. Momentum that lands where there was no gradient
    # before would make a step of thousands of times the learning rate.
    state["square"].clamp_(min=state["mean"].square())


def _add_product(total: Tensor, left: Tensor, right: Tensor, alpha: float = 1) -> None:
    if total.dtype == left.dtype:
        total.addmm_(left, right, alpha=alpha)
    else:
        total.add_((left @ right).to(total), alpha=alpha)


def _initial_state(weight: Tensor) -> dict[str, Tensor]:
    state = {"mean": torch.zeros_like(weight), "square": torch.zeros_like(weight)}
    if weight.ndim == 2 and min(weight.shape) > 1:
        left, right = (torch.eye(size).to(weight) for size in weight.shape)
        state |= {"left": left, "rows": 0 * left, "right": right, "columns": 0 * right}
    return state
