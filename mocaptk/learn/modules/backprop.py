"""Backpropagation through a ReLU network by hand. On small layers, autograd's own bookkeeping
takes longer than the arithmetic."""

import torch
from torch import Tensor, nn

_through_relu = torch.ops.aten.threshold_backward.default


class Backprop:
    """The linear layers of an `mlp`, whose weights it shares. Use it without autograd."""

    def __init__(self, network: nn.Sequential) -> None:
        layers = [layer for layer in network if isinstance(layer, nn.Linear)]
        self._layers = [(each.weight.data, each.weight.data.T, each.bias.data) for each in layers]
        self.parameters = [each.data for each in network.parameters()]

    def __call__(self, values: Tensor) -> Tensor:
        """The last linear layer's outputs. The methods below go back through the latest call."""
        self._inputs = [values]
        for _, transposed, bias in self._layers[:-1]:
            values = torch.addmm(bias, values, transposed).relu_()
            self._inputs.append(values)
        _, transposed, bias = self._layers[-1]
        return torch.addmm(bias, values, transposed)

    def weight_gradients(self, gradient: Tensor) -> list[Tensor]:
        """From the gradient of the outputs to those of `parameters`."""
        pairs = zip(self._deltas(gradient), self._inputs, strict=True)
        return [each for delta, inputs in pairs for each in (delta.T.mm(inputs), delta.sum(0))]

    def input_gradient(self, gradient: Tensor, first: int) -> Tensor:
        """From the gradient of the outputs to that of the inputs, from the `first` on."""
        return self._deltas(gradient)[0].mm(self._layers[0][0][:, first:])

    def _deltas(self, gradient: Tensor) -> list[Tensor]:
        """The gradient of each layer's outputs, before its ReLU."""
        deltas = [gradient]
        for (weight, _, _), inputs in zip(self._layers[:0:-1], self._inputs[:0:-1], strict=True):
            deltas.append(_through_relu(deltas[-1].mm(weight), inputs, 0))
        return deltas[::-1]
