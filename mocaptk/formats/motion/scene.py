"""Finds the skeleton in a scene graph, as glTF and FBX have, and bakes its animation."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.checks import build_motion, check_size, depth_first
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length, rotate

TIP_SUFFIX = "_end"

Transforms = Callable[[int], Sequence[Floats]]
"""A node's translation (frames, 3), x, y, z, w quaternion (frames, 4) and scale (frames, 3)."""


class Node(NamedTuple):
    name: str
    children: Sequence[int]
    is_empty: bool
    """Whether it is only a transform, with no mesh or camera."""


class Armature:
    """The most animated skin's joints or, without one, the animated nodes and all below them.

    Nodes that lie between these become joints too, so that the result is one tree. Nodes are given
    by their indices in the file.
    """

    def __init__(self, nodes: Sequence[Node], skins: list[set[int]], animated: set[int]) -> None:
        self._nodes = nodes
        self._parents = parents = _parents(nodes)
        tops: dict[int, int] = {}
        moving = set()
        for node, parent in parents.items():
            tops[node] = tops.get(parent, node)
            if node in animated or parent in moving:
                moving.add(node)
        # Skins that share joints, as a body and its clothes do, belong to one skeleton.
        best = max(skins, key=lambda joints: len(joints & moving), default=set())
        wanted = {j for skin in skins if skin & best for j in skin} if best & moving else moving
        top = Counter(tops[node] for node in sorted(wanted & moving)).most_common(1)[0][0]
        wanted = {node for node in wanted if tops[node] == top}

        below = Counter(wanted)
        for node in reversed(parents):
            below[parents[node]] += below[node]
        # The root's ancestors move it, but are not joints.
        *self._above, root = (node for node in parents if below[node] == len(wanted))
        self._joints = [root, *(node for node in parents if 0 < below[node] < len(wanted))]
        if all(parents[node] < node for node in self._joints[1:]):
            self._joints.sort()
        self.chain = [*self._above, *self._joints]
        """Every node whose transform moves a joint, parents first."""
        check_size(1, len(self.chain))
        self.tips = _tips(nodes, self._joints)
        """The node that is each joint's end site, by joint."""
        self._left_out = len(animated - {*self.chain, *self.tips.values()})

    def bake(self, transforms: Transforms, fps: float, warnings: Sequence[str]) -> Motion:
        """A Motion has no scale, so each node's goes into the translations of those below it."""
        joints, root, warnings = self._joints, self._joints[0], list(warnings)
        if self._left_out:
            warnings.append(
                f"Animated nodes outside the skeleton were left out, {self._left_out} in all. "
                "If they belong to another character, export that one to a file of its own."
            )
        # By node, (frames, 3, 3): what its own and its ancestors' scales do, in its own axes.
        stretch: dict[int, Floats] = {-1: np.eye(3)[None]}
        shifts, turns = {}, {}
        for node in self.chain:
            shift, quaternions, scale = transforms(node)
            if length(quaternions).min() < 1e-6:
                raise FormatError(f"the rotation of {self._nodes[node].name} is zero")
            turns[node], inherited = Rotation.from_quat(quaternions), stretch[self._parents[node]]
            shifts[node] = rotate(inherited, shift)
            stretch[node] = _stretch(inherited, turns[node], scale)
        for node in reversed(self._above):
            shifts[root] = shifts[node] + turns[node].apply(shifts[root])
            turns[root] = turns[node] * turns[root]
        if not all(_is_uniform(stretch[node]) for node in joints):
            warnings.append(
                "The rig has an uneven or mirrored scale, which moves the joints but does not turn "
                "them. If the limbs look twisted, apply the scale and export it again."
            )

        translations = np.stack([shifts[node] for node in joints], axis=1)
        offsets, tips = translations[0].copy(), np.zeros((len(joints), 3))
        offsets[0] = 0
        places = {node: place for place, node in enumerate(joints)}
        for joint, tip in self.tips.items():
            tips[places[joint]] = stretch[joint][0] @ transforms(tip)[0][0]
        return build_motion(
            [self._nodes[node].name for node in joints],
            [places.get(self._parents[node], -1) for node in joints],
            offsets,
            tips,
            fps=fps,
            translations=translations,
            rotations=np.stack([turns[node].as_quat(scalar_first=True) for node in joints], axis=1),
            warnings=warnings,
        )

    def unbake(self, motion: Motion, transforms: Transforms) -> dict[int, list[Floats]]:
        """The inverse of `bake`: the transforms of each node in `chain` that give this motion.

        All scales, and the root's ancestors, are as in `transforms`.
        """
        shifts = dict(zip(self._joints, motion.translations.swapaxes(0, 1), strict=True))
        turns = {
            node: Rotation.from_quat(motion.rotations[:, place], scalar_first=True)
            for place, node in enumerate(self._joints)
        }
        stretch: dict[int, Floats] = {-1: np.eye(3)[None]}
        root, result = self._joints[0], {}
        for node in self.chain:
            shift, quaternions, scale = transforms(node)
            inherited = stretch[self._parents[node]]
            if node in turns:
                shift, turn = rotate(np.linalg.pinv(inherited), shifts[node]), turns[node]
            else:
                turn = Rotation.from_quat(quaternions)
                shifts[root] = turn.inv().apply(shifts[root] - rotate(inherited, shift))
                turns[root] = turn.inv() * turns[root]
            stretch[node] = _stretch(inherited, turn, scale)
            result[node] = [shift, turn.as_quat(), scale]
        return result


def _stretch(inherited: Floats, turn: Rotation, scale: Floats) -> Floats:
    matrix = turn.as_matrix()
    return np.asarray(matrix.swapaxes(1, 2) @ inherited @ matrix * scale[:, None])


def _parents(nodes: Sequence[Node]) -> dict[int, int]:
    """Each node's parent, or -1 at the top of the scene, in depth-first order."""
    listed: dict[int, int] = {}
    for index, node in enumerate(nodes):
        for child in node.children:
            if child in listed:
                raise FormatError(f"node {child} has two parents")
            listed[child] = index
    tops = [index for index in range(len(nodes)) if index not in listed]
    order = depth_first(tops, lambda index: nodes[index].children)
    if len(order) < len(nodes):
        raise FormatError(f"the parents of node {min(listed.keys() - set(order))} form a cycle")
    return {index: listed.get(index, -1) for index in order}


def _tips(nodes: Sequence[Node], joints: list[int]) -> dict[int, int]:
    """An empty node with no children is an end site if it is an only child, or is named as one."""
    tips, taken = {}, set(joints)
    for joint in joints:
        for child in set(nodes[joint].children) - taken:
            name, children, is_empty = nodes[child]
            is_only = len(nodes[joint].children) == 1
            if is_empty and not children and (is_only or name.endswith(TIP_SUFFIX)):
                tips[joint] = child
    return tips


def _is_uniform(stretch: Floats) -> bool:
    """Whether (frames, 3, 3) matrices only change size."""
    size = np.abs(stretch[:, :1, :1])
    return bool(np.all(np.abs(stretch - size * np.eye(3)) <= 0.01 * size))
