"""Finds the skeleton among the nodes of a glTF scene."""

from collections import Counter
from dataclasses import dataclass

from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.gltf.container import GltfFile

TIP_SUFFIX = "_end"


@dataclass(frozen=True)
class Armature:
    """Nodes by their numbers in the file."""

    above: list[int]
    """The root's ancestors, from the top down. They move it but are no joints."""
    joints: list[int]
    """Parents before their children."""
    parents: dict[int, int]
    """Of every node, -1 at the top of the scene."""
    tips: dict[int, int]
    """The node that marks the end of a joint's bone, by joint."""


def find_armature(file: GltfFile, animated: set[int]) -> Armature:
    """The most animated skin's joints or, without one, the animated nodes and all below them.

    Nodes that lie between these become joints too, so that the result is one tree.
    """
    parents = _parents(file)
    tops: dict[int, int] = {}
    moving = set()
    for node, parent in parents.items():
        tops[node] = tops.get(parent, node)
        if node in animated or parent in moving:
            moving.add(node)
    wanted = _skinned(file, moving) or moving
    top = Counter(tops[node] for node in sorted(wanted & moving)).most_common(1)[0][0]
    wanted = {node for node in wanted if tops[node] == top}

    below = Counter(wanted)
    for node in reversed(parents):
        below[parents[node]] += below[node]
    *above, root = (node for node in parents if below[node] == len(wanted))
    joints = [root, *(node for node in parents if 0 < below[node] < len(wanted))]
    if all(parents[node] < node for node in joints[1:]):
        joints.sort()
    return Armature(above, joints, parents, _tips(file, joints))


def _parents(file: GltfFile) -> dict[int, int]:
    """Each node's parent, depth first."""
    nodes = file.document["nodes"]
    listed: dict[int, int] = {}
    for index, node in enumerate(nodes):
        for child in node.get("children", ()):
            file.item("nodes", child)
            if child in listed:
                raise FormatError(f"node {child} has two parents")
            listed[child] = index
    parents = {}
    stack = [index for index in reversed(range(len(nodes))) if index not in listed]
    while stack:
        index = stack.pop()
        parents[index] = listed.get(index, -1)
        stack += reversed(nodes[index].get("children", ()))
    if len(parents) < len(nodes):
        raise FormatError(f"the parents of node {min(listed.keys() - parents)} form a cycle")
    return parents


def _skinned(file: GltfFile, moving: set[int]) -> set[int]:
    """The joints of the skin that moves most, and of those that share some, as its clothes do."""
    skins = [set(skin["joints"]) for skin in file.document.get("skins", ())]
    best = max(skins, key=lambda joints: len(joints & moving), default=set())
    if not best & moving:
        return set()
    joints: set[int] = set().union(*(skin for skin in skins if skin & best))
    for joint in joints:
        file.item("nodes", joint)
    return joints


def _tips(file: GltfFile, joints: list[int]) -> dict[int, int]:
    """An empty node with no children is a tip if it is an only child, or is named as one."""
    tips, taken = {}, set(joints)
    for joint in joints:
        children = file.item("nodes", joint).get("children", ())
        for child in set(children) - taken:
            node = file.item("nodes", child)
            is_empty = not any(key in node for key in ("children", "mesh", "camera"))
            if is_empty and (len(children) == 1 or node.get("name", "").endswith(TIP_SUFFIX)):
                tips[joint] = child
    return tips
