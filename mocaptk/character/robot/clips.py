"""Matches a file's joint angles to a robot, and refuses those that cannot be meant as they read."""

import re

import numpy as np

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.character.soles import feet
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.conventions import UNITS, ReadOptions
from mocaptk.formats.motion.joint_angles import JointAngles
from mocaptk.motion.rotations import length

_FAR_BEYOND = 0.5
"""Radians beyond a limit. Retargeters overshoot by less, and not for most of a clip."""
_SLIP_SECONDS = 0.1
"""A planted foot's speed counts as the distance that it slides in this time."""
_UPRIGHT = 0.7
_FILLERS = ("joint", "dof", "pos", "angle", "rad", "q")
_ASYMMETRY = 0.02
"""Metres between a joint and the mirror image of its partner."""


def poses_of(angles: JointAngles, character: Character, options: ReadOptions) -> Floats:
    """The character's `qpos` at the file's frame rate. Raises FormatError."""
    robot = character.robot
    assert robot is not None
    if options.up not in (None, "z"):
        raise FormatError("a robot's joint angles have Z up, as in MuJoCo", "Leave out --up.")
    qpos = _in_order(angles, character)
    qpos[:, :3] *= options.unit or 1
    _check_angles(character, qpos[:, 7:])
    if angles.is_exported:
        return qpos
    poses = robot.from_file_axes(qpos)
    readings = [poses]
    if angles.order:
        other = np.roll(qpos[:, 3:7], -1 if angles.order.endswith("w") else 1, axis=1)
        readings.append(robot.from_file_axes(np.hstack([qpos[:, :3], other, qpos[:, 7:]])))
    _check_unit(character, readings, options.unit)
    if angles.order and _is_better(character, readings[1], poses, angles.fps):
        found = "w x y z" if angles.order.endswith("w") else "x y z w"
        raise FormatError(
            f"its quaternions are in the order {found}, since the robot stands on the floor only "
            f"if they are read so, but this format has {angles.order}",
            "Reorder those four columns.",
        )
    _check_order(character, poses, angles.fps)
    return poses


def mirror_partners(character: Character) -> tuple[Ints, Floats, Bools]:
    """(hinges,) each: the nearest to its mirror image in Y, its sign, and if it is that image."""
    tree, flip = character.tree, np.array([1, -1, 1])
    at = character.rest.positions[character.model.jnt_bodyid[1:] - 1] + tree.anchors
    alignments = (tree.axes * -flip) @ tree.axes.T  # an axis of rotation reflects the other way
    depths = _depths(character)
    gaps = length((at * flip)[:, None] - at) + 1 - np.abs(alignments) + (depths[:, None] != depths)
    partners, hinges = gaps.argmin(axis=1), np.arange(len(at))
    return partners, np.sign(alignments[hinges, partners]), gaps[hinges, partners] <= _ASYMMETRY


def _depths(character: Character) -> Ints:
    """(hinges,) each one's place in its chain from the root."""
    above = character.moved_by[character.model.jnt_bodyid[1:] - 1]
    return np.asarray(above.cumsum(axis=1).diagonal())


def _check_order(character: Character, poses: Floats, fps: float) -> None:
    """Tries the other orders that are in use, for one in which the feet meet the floor far better.

    A robot's motors are often listed with the right leg first, and its joints with the left.
    """
    partners, _, has_partner = mirror_partners(character)
    on_legs = character.moved_by[character.feet].any(axis=0) & has_partner
    orders = {  # the joint that each column would hold, and the share of the misfit that proves it
        "left and right legs must be swapped": (
            np.where(on_legs, partners, np.arange(len(partners))),
            0.6,
        ),
        "joints must be in breadth-first order, as in Isaac Lab": (
            np.argsort(_depths(character), kind="stable"),
            0.25,
        ),
        "joints must be in alphabetical order": (np.argsort(character.hinge_names), 0.25),
    }
    misfit = _misfit(character, poses, fps)
    for cause, (joints, share) in orders.items():
        other = poses.copy()
        other[:, 7 + joints] = poses[:, 7:]
        if _misfit(character, other, fps) < share * misfit - 0.003:
            raise FormatError(
                f"its {cause}, since its feet stay on the floor only if they are read so",
                "Put the joints in the model's order, which `mocaptk inspect` shows for its file.",
            )


def _in_order(angles: JointAngles, character: Character) -> Floats:
    own, found = character.hinge_names, angles.qpos.shape[1] - 7
    if found != len(own):
        root = 7 if angles.order else 6
        raise FormatError(
            f"it has {root + found} columns, for the root and {found} joints, but "
            f"{character.name} needs {root + len(own)}, for its {len(own)} joints",
            "Give the robot that the clip was made for.",
        )
    names = list(angles.names)
    if angles.is_exported and (missing := set(own) - set(names)):
        cause = f"it was exported from another character, which has no joint {min(missing)}"
        raise FormatError(cause, "Export it as BVH, which can be retargeted.")
    if sorted(names) != sorted(own):
        names, own = [_stem(name) for name in names], [_stem(name) for name in own]
        if len(names) != len(own) or len(set(own)) < len(own) or all(map(str.isdigit, names)):
            return angles.qpos.copy()
    if sorted(names) == sorted(own):
        return angles.qpos[:, [*range(7), *(7 + names.index(name) for name in own)]]
    if any(name != due and name in own for name, due in zip(names, own, strict=True)):
        missing_one = next(n for n, name in enumerate(own) if name not in names)
        raise FormatError(
            "its header has the joints in another order than the model's, and does not name "
            f"{character.hinge_names[missing_one]}",
            "Give every column its joint's name.",
        )
    return angles.qpos.copy()


def _stem(name: str) -> str:
    """A joint's name without the words that tables add or leave out."""
    words = re.findall(r"[a-z]+|\d+", name.lower())
    return " ".join(word for word in words if word not in _FILLERS)


def _check_angles(character: Character, angles: Floats) -> None:
    def excess(angles: Floats) -> Floats:
        return np.asarray(np.abs(angles - angles.clip(*character.limits.T)))

    def is_beyond(angles: Floats) -> bool:
        return bool(np.median(excess(angles).max(axis=1)) > _FAR_BEYOND)

    is_limited = np.isfinite(character.limits).all(axis=1)  # a wheel's angle grows without end
    largest = np.abs(angles[:, is_limited] if is_limited.any() else angles).max()
    if largest > 2 * np.pi and (is_beyond(angles) or not is_limited.any()):
        cause = f"its joint angles reach {largest:.0f}, so they must be in degrees"
        raise FormatError(cause, "Convert them to radians.")
    if is_beyond(angles):
        joint = int(excess(angles).mean(axis=0).argmax())
        raise FormatError(
            f"its angles are far outside the joint limits for most of the clip, above all that of "
            f"{character.hinge_names[joint]}, so they are in another order or for another robot",
            "Put them in the model's order, which `mocaptk inspect` shows for the robot's file.",
        )


def _check_unit(character: Character, readings: list[Floats], given: float | None) -> None:
    """The root must be about as high as the poses need, whichever way its quaternion is read."""
    needed = [np.median(q[:, 2] - character.place(q).clearance.min(axis=1)) for q in readings]
    height = float(np.median(readings[0][:, 2]))
    ratio = height / max(*needed, 1e-3)
    if ratio < 2.5 and not (given and given < 1 and ratio < 0.4):
        return
    metres = (given or 1) / max(ratio, 1e-9)
    unit = min(UNITS.keys() - {"cmu"}, key=lambda name: abs(np.log(UNITS[name] / metres)))
    if ratio < 0.4 or ratio > 8 or 0.8 < UNITS[unit] / metres < 1.25:  # or else it only floats
        raise FormatError(
            f"its root is {height:.3g} m above the floor, and these poses need "
            f"{max(needed):.2f} m, so its positions must be in another unit, probably {unit}",
            f"Give --unit {unit}.",
        )


def _is_better(character: Character, other: Floats, given: Floats, fps: float) -> bool:
    """Whether the robot is upright in other poses, and meets the floor better than in the given.

    Being upright is not enough, since some lying poses are so when their quaternion is misread.
    """
    ups = [np.mean(1 - 2 * (qpos[:, 4] ** 2 + qpos[:, 5] ** 2)) for qpos in (other, given)]
    if ups[0] < _UPRIGHT:
        return False
    misfit = _misfit(character, given, fps)
    return _misfit(character, other, fps) < (misfit if ups[1] < _UPRIGHT else misfit / 2 - 0.01)


def _misfit(character: Character, qpos: Floats, fps: float) -> float:
    """Metres: the usual gap to the floor, plus how far the lowest foot usually slides."""
    qvel = Reference.from_poses(fps, qpos, np.zeros((len(qpos), 0), bool)).qvel
    heights, speeds = feet(character, qpos, qvel)
    slip = np.median(speeds[np.arange(len(qpos)), heights.argmin(axis=1)])
    gap = np.median(np.abs(character.place(qpos).clearance.min(axis=1)))
    return float(gap + _SLIP_SECONDS * slip)
