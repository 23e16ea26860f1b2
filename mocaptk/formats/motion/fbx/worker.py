"""A script that reads an FBX file with ufbx, so that a crash ends only its own process.

It takes a pickle of the file's content and a request on stdin, and writes a pickle to stdout. It
imports nothing of mocaptk, and so starts quickly.

The binding loses a reference when an element of a list is read twice, and can crash when its
objects are freed. So each list is walked once, all that it gave is kept, and the process leaves
without cleaning up.
"""

import os
import pickle
import sys
from array import array
from collections.abc import Sequence
from typing import Any, TypeVar

import ufbx

_Kept = TypeVar("_Kept")
_kept: list[object] = []


def _keep(value: _Kept) -> _Kept:
    _kept.append(value)
    return value


def _items(elements: Any) -> list[Any]:
    return _keep(list(_keep(elements)))


def _describe(scene: Any) -> dict[str, Any]:
    """The unit and up axis, each node's name, parent and kind, and each take."""
    settings, nodes = _keep(scene.settings), []
    for node in _items(scene.nodes):
        parent = 0 if node.is_root else _keep(node.parent).typed_id
        nodes.append((node.name, parent, ufbx.ElementType(node.attrib_type).name))
    takes = [_describe_take(stack) for stack in _items(scene.anim_stacks)]
    up = ufbx.CoordinateAxis(settings.axes.up).name
    return {"unit": settings.unit_meters, "up": up, "nodes": nodes, "takes": takes}


def _describe_take(stack: Any) -> dict[str, Any]:
    """`keys` has the times of the curve with the most keys, and of every curve's first and last."""
    animated, curves = set(), []
    for layer in _items(stack.layers):
        for prop in _items(layer.anim_props):
            element = _keep(prop.element)
            if isinstance(element, ufbx.Node) and prop.prop_name.startswith("Lcl "):
                for curve in _keep(_keep(prop.anim_value).curves):
                    if curve is not None and len(keyframes := _keep(curve.keyframes)):
                        animated.add(element.typed_id)
                        curves.append((keyframes, curve.min_time, curve.max_time))
    densest = max((curve[0] for curve in curves), key=len, default=())
    keys = {key.time for key in _items(densest)}
    keys |= {time for keyframes, *ends in curves if len(keyframes) > 1 for time in ends}
    span = stack.time_begin, stack.time_end
    return {"name": stack.name, "span": span, "animated": animated, "keys": sorted(keys)}


def _sample(scene: Any, take: int, wanted: Sequence[int], times: Sequence[float]) -> bytes:
    """(nodes, times, 10) doubles: translation, x, y, z, w quaternion and scale."""
    anim, nodes = _keep(_items(scene.anim_stacks)[take].anim), _items(scene.nodes)
    values = array("d")
    for index in wanted:
        for time in times:
            translation, rotation, scale = ufbx.evaluate_transform(anim, nodes[index], time)
            values.extend((*translation, *rotation, *scale))
    return values.tobytes()


def main() -> None:
    content, request = pickle.load(sys.stdin.buffer)
    answer: object
    try:
        scene = ufbx.load_memory(
            content,
            file_format=ufbx.FileFormat.FBX,
            ignore_geometry=True,
            ignore_embedded=True,
            # Maya's joints may ignore their parents' scale. This gives plain inheritance instead.
            inherit_mode_handling=ufbx.InheritModeHandling.COMPENSATE,
        )
        answer = _sample(scene, *request) if request else _describe(scene)
    except Exception as error:
        answer = str(error) or type(error).__name__
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
