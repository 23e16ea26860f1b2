"""Finds the limbs of an MJCF model. Its hinge axes tell an elbow from a twist link."""

import re
from itertools import pairwise

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.motion.anatomy import LIMBS, Anatomy, Parts, assemble, check_two_legged, named_side
from mocaptk.motion.branches import Branches, Limb, NotHumanoidError
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length, unit

_END = re.compile("hand|foot", re.IGNORECASE)
_ALONG = np.cos(np.radians(35))
"""A hinge whose axis is this close to a bone twists the limb, and does not bend it."""
_SAME_JOINT = 0.12
"""Hinges that are closer than this share of the limb's length make up one joint."""


def rest_pose(character: Character) -> Motion:
    """One frame, with a joint for each body and then one for the tip of each last body."""
    return character.motion(character.model.qpos0[None], 1).with_tips()


def find_limbs(character: Character) -> Parts:
    """The bodies of both legs, and of both arms if there are any. Raises NotHumanoidError."""
    pose = rest_pose(character)
    tree, at = Branches(pose), pose.positions[0]

    def is_jointed(branch: int) -> bool:
        return sum(len(_axes(character, body)) for body in tree.path(branch)) > 1

    pairs = tree.branch_pairs(is_jointed)
    if not pairs:
        raise NotHumanoidError("it does not have a pair of legs")
    legs, *arms = ([_limb(character, tree, branch) for branch in pair] for pair in pairs)
    left = at[legs[0].upper] - at[legs[1].upper]
    for pair in arms:
        pair.sort(key=lambda arm: -at[arm.upper] @ left)
    anatomy = assemble(tree, *legs, *(arm for pair in arms for arm in pair))
    check_two_legged(anatomy, pose)
    if _left_first(character, tree, anatomy) < 0:
        anatomy = anatomy.mirrored()
    found = anatomy.describe(pose.joint_names)
    return {part: found[part][:3] for part in LIMBS}


def widened(character: Character, limb: Limb, is_leg: bool) -> Limb:
    """Robots spread a hip or an ankle over several bodies, with a hinge each. Take them all in."""
    tree, moved_by, at = character.tree, character.moved_by, character.rest.positions
    upper, end = limb.upper, limb.end

    def axes(above: int, below: int) -> Floats:
        return np.asarray(tree.axes[moved_by[below] & ~moved_by[above]])

    def only_child(body: int) -> int | None:
        children = [b for b in np.flatnonzero(tree.parents == body).tolist() if len(axes(body, b))]
        return int(children[0]) if len(children) == 1 else None

    thigh, bone = tree.parents[limb.middle], length(at[limb.middle] - at[limb.upper])
    while len(axes(above := tree.parents[upper], thigh)) < 3 and above:
        # A link that carries the shoulder well out to the side is more like a collarbone.
        is_collar = not is_leg and length(tree.offsets[upper]) > 0.35 * bone
        if is_collar or only_child(above) != upper:
            break
        upper = int(above)
    shin = length(at[limb.end] - at[limb.middle])
    while len(taken := axes(limb.middle, end)) < 3 and (below := only_child(end)):
        # An ankle's hinges may lie well apart. A toe's hinge is parallel to one of them.
        is_ankle = is_leg and np.abs(taken @ axes(end, below).T).max(initial=0) < _ALONG
        reach = 0.5 * shin if is_ankle else 0.2 * length(tree.offsets[limb.end])
        if length(tree.offsets[below]) > reach:
            break
        end = below
    return Limb(upper, limb.middle, end, end)


def _axes(character: Character, body: int) -> Floats:
    """(hinges, 3) a body's own hinge axes at rest. A tip has none."""
    first = character.tree.first_hinge[body : body + 2]
    return character.tree.axes[first[0] : first[-1]] if len(first) else np.zeros((0, 3))


def _limb(character: Character, tree: Branches, branch: int) -> Limb:
    """The knee or elbow is the bending joint that has the longest bones on its two sides."""
    chain, at = tree.path(branch), tree.positions[0]
    tip, near = chain[-1], _SAME_JOINT * (tree.depth[chain[-1]] - tree.depth[branch])
    joints: list[list[int]] = []  # for each joint that bends the limb, the bodies that make it up
    for body in chain:
        bones = at[tip] - at[body], at[body] - at[joints[-1][-1] if joints else body]
        twists = np.zeros(len(axes := _axes(character, body)), bool)
        for bone in bones:
            twists |= (np.abs(axes @ unit(bone)) > _ALONG) & (length(bone) > near)
        if twists.all() and (joints or not len(axes)):
            continue
        if joints and length(bones[1]) < near:
            joints[-1].append(body)
        else:
            joints.append([body])
    if length(at[tip] - at[joints[-1][-1]]) > near:
        joints.append([tip])
    if len(joints) < 3:
        raise NotHumanoidError(f"the limb at {tree.names[branch]} has no knee or elbow")
    lengths = [length(at[lower[0]] - at[upper[-1]]) for upper, lower in pairwise(joints)]
    n = int(np.argmax(np.multiply(lengths[:-1], lengths[1:])))
    upper, middle, end = joints[n][-1], joints[n + 1][0], joints[n + 2][0]
    return Limb(upper, middle, end if end != tip else _fixed_end(character, tree, middle), tip)


def _fixed_end(character: Character, tree: Branches, middle: int) -> int:
    """The hand or foot of a limb with no wrist or ankle that bends, or else its tip."""
    chain, real = tree.path(middle), len(character.body_names)
    reach = length(tree.positions[0] - tree.positions[0, middle])
    named = [  # a sword or a shield may reach further than the hand
        body
        for body in range(middle + 1, real)
        if tree.is_above(middle, body) and reach[body] and _END.search(tree.names[body])
        if not len(_axes(character, body))
    ]
    far = [body for body in chain if body < real and reach[body] > 0.6 * reach[chain[-1]]]
    return [*named, *far, chain[-1]][0]


def _left_first(character: Character, tree: Branches, anatomy: Anatomy) -> float:
    """Positive if the first leg is the left one. No one sign of that holds for every robot."""
    at, leg = tree.positions[0], anatomy.legs[0]
    forward = anatomy.forward(at)
    toe = (at[leg.tip] - at[leg.end]) @ forward / (0.05 * anatomy.leg_length)
    hinges = slice(*character.tree.first_hinge[leg.middle :][:2])
    bends = character.limits[hinges] - character.tree.zeros[hinges, None]
    # In the middle of its range, a knee has swung the ankle backwards.
    turn = bends.clip(-np.pi, np.pi).mean(axis=1) @ character.tree.axes[hinges]
    knee = -np.cross(turn, unit(at[leg.end] - at[leg.middle])) @ forward / 0.5
    faces_x = forward[0]
    names = named_side(tree, anatomy.legs)
    return float(np.clip([toe, knee], -1, 1) @ (1, 2) + 0.5 * faces_x + 1.5 * names)
