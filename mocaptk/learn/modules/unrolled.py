"""A small network, and a quick way to backpropagate through many calls of it in a row.

Autograd spends as long on its own bookkeeping as on layers this small, and takes a weight's
gradient once for every call. `Unrolled` keeps the activations in buffers, and takes each weight's
gradient in one large product at the end.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, silu


def fast_dtype() -> torch.dtype:
    """bfloat16 on a processor that multiplies it natively, which is three times as fast."""
    is_native = torch.get_default_device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


class SkipMlp(nn.Module):
    """SiLU layers, plus a linear map from the input straight to the output. It starts near zero.

    The first matrix holds the first layer and that map, with their biases as its last column. The
    other layers have no bias, so the optimiser has only a few matrices to step.
    """

    scale: Tensor
    unit: Tensor

    def __init__(
        self, scale: Tensor, hidden: Sequence[int], unit: Tensor, generator: torch.Generator
    ) -> None:
        """Inputs are multiplied by `scale`, and outputs by `unit`."""
        super().__init__()
        self.register_buffer("scale", scale.clone())
        self.register_buffer("unit", unit.clone())
        self.width, sizes = hidden[0], [len(scale) + 1, *hidden, len(unit)]
        gains = [0.7, *[1.4] * (len(hidden) - 1), 0.01]
        first, *others = (
            torch.randn(outputs, inputs, generator=generator) * gain / inputs**0.5
            for gain, (inputs, outputs) in zip(gains, pairwise(sizes), strict=True)
        )
        self.weights = nn.ParameterList([pad(first, (0, 0, 0, len(unit))), *others])

    def forward(self, inputs: Tensor) -> Tensor:
        first, *others = self.weights
        both = linear(inputs * self.scale, first[:, :-1], first[:, -1])
        values = both[..., : self.width]
        for weight in others:
            values = linear(silu(values), weight, None)
        return (values + both[..., self.width :]) * self.unit


class Unrolled:
    """Calls a network once in each of several steps, and then goes back through those steps.

    Use it without autograd. Call `begin`; then for each step fill `inputs[step]` and call
    `forward`; then call `backward` for each step from the last; then take `gradients`.
    """

    def __init__(
        self, network: SkipMlp, steps: int, batch: int, varying: int, dtype: torch.dtype
    ) -> None:
        """`backward` gives the gradient of the first `varying` inputs only."""
        self.network, self._varying, self._dtype = network, varying, dtype
        shapes, width = [weight.shape for weight in network.weights], network.width
        self._inputs = [torch.ones(steps, batch, size, dtype=dtype) for _, size in shapes]
        self._deltas = [torch.empty(steps, batch, size, dtype=dtype) for size, _ in shapes]
        sums = [torch.empty_like(each) for each in self._deltas[:-1]]
        self.inputs = self._inputs[0][..., :-1]
        # Indexing takes as long as a small operation, so each step's views are made once.
        self._x, self._z, self._d = map(_by_step, (self._inputs, sums, self._deltas))
        self._hidden_z, self._hidden_d = (
            _by_step([each[0][..., :width], *each[1:]]) for each in (sums, self._deltas[:-1])
        )
        self._skip = _by_step([sums[0][..., width:], self._deltas[0][..., width:]])

    def begin(self) -> None:
        """Take the network's present weights, with its input scale folded in."""
        first, *others = self.network.weights
        self._scale = pad(self.network.scale, (0, 1), value=1)
        weights = [weight.to(self._dtype) for weight in (first * self._scale, *others)]
        self._forward = [weight.T for weight in weights]
        self._backward = [weights[0][:, : self._varying].contiguous(), *weights[1:]]

    def forward(self, step: int) -> Tensor:
        inputs = self._x[step]
        for layer, (total, hidden) in enumerate(
            zip(self._z[step], self._hidden_z[step], strict=True)
        ):
            torch.mm(inputs[layer], self._forward[layer], out=total)
            torch.ops.aten.silu.out(hidden, out=inputs[layer + 1])
        outputs = torch.addmm(self._skip[step][0], inputs[-1], self._forward[-1])
        return outputs.to(self.network.unit).mul_(self.network.unit)

    def backward(self, step: int, gradient: Tensor) -> Tensor:
        """From the gradient of that step's outputs to that of its inputs."""
        deltas, sums, results = self._d[step], self._hidden_z[step], self._hidden_d[step]
        self._skip[step][1].copy_(deltas[-1].copy_(gradient * self.network.unit))
        for layer in reversed(range(len(sums))):
            above = deltas[layer + 1] @ self._backward[layer + 1]
            torch.ops.aten.silu_backward.grad_input(above, sums[layer], grad_input=results[layer])
        return torch.mm(deltas[0], self._backward[0]).to(gradient)

    def limit_rows(self, times: float) -> None:
        """Scale down each row of the batch whose gradient is over so many `times` the median."""
        norms = self._deltas[-1].float().square().sum((0, 2)).sqrt().clamp(min=1e-12)
        scale = (times * norms.median() / norms).clamp(max=1)
        for deltas in self._deltas:
            deltas.mul_(scale[:, None])

    def gradients(self) -> list[Tensor]:
        """Those of the weights, summed over every step."""
        first, *others = (
            (delta.flatten(0, 1).T @ inputs.flatten(0, 1)).to(self._scale)
            for inputs, delta in zip(self._inputs, self._deltas, strict=True)
        )
        return [first * self._scale, *others]


def _by_step(buffers: Sequence[Tensor]) -> list[tuple[Tensor, ...]]:
    return list(zip(*buffers, strict=True))
