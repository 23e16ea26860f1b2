"""An actor as an ONNX model, normalisation included."""

import json
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mocaptk.arrays import Floats
from mocaptk.envs.protocol import Layout
from mocaptk.errors import require_extra
from mocaptk.learn.networks import INPUT_LIMIT, Actor


def to_onnx(
    actor: Actor, observations: Layout, actions: Layout, ranges: Sequence[Floats] = ()
) -> bytes:
    """From `observations` (batch, n) to `actions` (batch, m). The layouts are in its metadata.

    `ranges` are the half-widths, centres, and lower and upper limits of an environment's actions.
    """
    require_extra("onnx")
    from onnx import TensorProto, helper, numpy_helper

    steps: list[tuple[str, list[Tensor]]] = [
        ("Sub", [actor.normaliser.mean]),
        ("Mul", [actor.normaliser.scale]),
        ("Clip", [torch.tensor(-INPUT_LIMIT), torch.tensor(INPUT_LIMIT)]),
    ]
    for layer in actor.network:
        if isinstance(layer, nn.Linear):
            steps.append(("Gemm", [layer.weight.T, layer.bias]))
        else:
            steps.append(("Tanh" if isinstance(layer, nn.Tanh) else "Relu", []))
    steps.append(("Mul", [actor.unit]))
    for operator, array in zip(("Mul", "Add", "Max", "Min"), ranges, strict=False):
        steps.append((operator, [torch.from_numpy(array).float()]))

    values = ["observations", *(f"value_{n}" for n in range(1, len(steps))), "actions"]
    nodes, constants = [], []
    for n, (operator, tensors) in enumerate(steps):
        names = [f"constant_{n}_{k}" for k in range(len(tensors))]
        for name, tensor in zip(names, tensors, strict=True):
            constants.append(numpy_helper.from_array(tensor.detach().numpy(), name))
        nodes.append(helper.make_node(operator, [values[n], *names], [values[n + 1]]))
    layouts = {"observations": observations, "actions": actions}
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", sum(layout.values())])
        for name, layout in layouts.items()
    )
    graph = helper.make_graph(nodes, "policy", [first], [last], constants)
    opset = helper.make_opsetid("", 13)  # old enough for any runtime in use
    model = helper.make_model(graph, producer_name="mocaptk", opset_imports=[opset], ir_version=7)
    helper.set_model_props(model, {name: json.dumps(layout) for name, layout in layouts.items()})
    return bytes(model.SerializeToString())
