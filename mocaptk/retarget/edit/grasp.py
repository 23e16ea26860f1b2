"""Fits a carry reference to a box: its path, the hands on it, and the steps over its platform."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter1d, label, maximum_filter1d

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.motion.rotations import about_z, length, steady_heading, unrotate
from mocaptk.retarget.edit.carry import CarryReference, palms
from mocaptk.retarget.edit.replant import replanted, soles_of, targets_of
from mocaptk.retarget.solve import solve
from mocaptk.retarget.targets import Targets

_GRIP = 0.7  # of its height: held above its centre, a box hangs upright
_MARGIN = 0.03  # metres between the box or the platform and the body
_OPEN = 0.08  # metres from the box to each hand, before the grasp and after the release
_SQUEEZE = 0.07  # metres by which each hand's PD targets aim inside the box
_PLATFORM = np.array([0.65, 0.9])  # of the box's depth and width


@dataclass(frozen=True, eq=False)
class Grasp:
    """A reference for each size of box. The bases of all sizes follow the same path."""

    references: list[Reference]
    squeezes: Sequence[Floats]
    """(frames, hinges) radians to add to the PD targets, so that the hands press on the box."""
    base: Floats
    """(frames, 3) the middle of the box's underside."""
    yaw: Floats
    """(frames,)."""
    platform: Floats
    """(3,) the size in metres of the platform on which the box starts."""
    taken: int
    released: int


def fit_grasp(
    character: Character, carry: CarryReference, sizes: Sequence[Floats], height: float
) -> Grasp:
    """`sizes` are depth, width and height, the usual one first. `height` is the platform's."""
    contacts, first = carry.reference.contacts, carry.reference.qpos[0]
    frames = np.arange(carry.reference.frames)
    held = frames.clip(carry.taken, carry.released)
    targets = replanted(character, targets_of(character, carry.reference.qpos), contacts)
    qpos = solve(character, targets, first)
    bodies = character.place(qpos)
    recorded = palms(character, bodies.positions, bodies.orientations)
    yaw = gaussian_filter1d(steady_heading(qpos[:, 3:7]), 0.3 * character.fps, mode="nearest")[held]
    turn, grip = about_z(yaw), np.array([0, 0, _GRIP * sizes[0][2]])

    base = gaussian_filter1d(recorded.mean(axis=1), 1.5, axis=0, mode="nearest")[held] - grip
    for frame, level in ((carry.taken, height), (carry.released, 0)):
        base[:, 2] += (level - base[frame, 2]) * np.exp(
            -(((held - frame) / (0.6 * character.fps)) ** 2)
        )
    platform, unmoved = np.append(_PLATFORM * sizes[0][:2], height), base
    for _ in range(2):  # the box keeps clear of the legs, which rise over where the box then is
        base = (
            unmoved
            + turn[..., 0] * _forward_offset(character, qpos, unmoved, turn, sizes)[held, None]
        )
        stepping = _step_over(character, targets, contacts, base[0], turn[0], platform)
        qpos = solve(character, stepping, first)

    # Frames before the box is taken or after it is let go: negative while it is held.
    free = np.maximum(carry.taken - frames, frames - carry.released)
    guided, opened, pressed = (
        _smoothstep(free, 20, 8),
        _smoothstep(free, 2, 9),
        _smoothstep(free, 4, 0),
    )
    middle = base + grip + (recorded.mean(axis=1) - recorded[held].mean(axis=1))
    sides = turn[:, None, :, 1] * np.array([1, -1])[:, None]
    radius = character.tree.hull_radii[character.tree.hull_bodies == character.hands[0]].max()

    def gripping(reach: Floats) -> Floats:
        wanted = middle[:, None] + sides * reach[:, None, None]
        wanted, poses = recorded + guided[:, None, None] * (wanted - recorded), qpos
        for _ in range(2):  # IK places the wrist, and the palm's offset depends on the result
            at = character.place(poses)
            offsets = (
                palms(character, at.positions, at.orientations) - at.positions[:, character.hands]
            )
            poses = solve(character, replace(stepping, wrists=wanted - offsets), first)
        return poses

    references, squeezes = [], []
    for size in sizes:
        reach = size[1] / 2 + radius + _OPEN * opened
        poses = gripping(reach)
        references.append(Reference.from_poses(character.fps, poses, contacts))
        squeezes.append((gripping(reach - _SQUEEZE * pressed) - poses)[:, 7:])
    return Grasp(references, squeezes, base, yaw, platform, carry.taken, carry.released)


def _smoothstep(values: Ints, start: float, stop: float) -> Floats:
    """Smoothstep from 0 at `start` to 1 at `stop`."""
    share = ((values - start) / (stop - start)).clip(0, 1)
    return np.asarray(share**2 * (3 - 2 * share))


def _forward_offset(
    character: Character, qpos: Floats, base: Floats, turn: Floats, sizes: Sequence[Floats]
) -> Floats:
    """(frames,) how far forwards the largest box must go to touch nothing but the arms."""
    tree, bodies, half = character.tree, character.place(qpos), np.max(sizes, axis=0) / 2
    owners, shares = tree.hull_bodies, np.linspace(0, 1, 5)[:, None]
    spheres = np.column_stack([tree.hull_centres, tree.hull_radii])
    needed = np.zeros(len(qpos))
    for body in np.intersect1d(owners, np.flatnonzero(~character.on_arms)):
        own = spheres[owners == body]
        filled = np.vstack([own, *(a + shares * (b - a) for a, b in combinations(own, 2))])
        points = filled[:, :3] @ bodies.orientations[:, body].swapaxes(1, 2)
        points = (points + (bodies.positions[:, body] - base)[:, None]) @ turn - half * (0, 0, 1)
        aside = length((np.abs(points[..., 1:]) - half[1:]).clip(0))
        room = (filled[:, 3] + _MARGIN) ** 2 - aside**2
        ahead = np.where(room > 0, points[..., 0] + np.sqrt(np.abs(room)) + half[0], 0)
        needed = np.maximum(needed, ahead.max(axis=1))
    needed[(np.diff(base, axis=0, prepend=base[:1]) == 0).all(axis=1)] = 0
    return np.asarray(gaussian_filter1d(maximum_filter1d(needed, 17), 4, mode="nearest"))


def _step_over(
    character: Character, targets: Targets, contacts: Bools, at: Floats, turn: Floats, size: Floats
) -> Targets:
    """The recording walks on through where the box stood. Lift those steps over the platform."""
    ankles = targets.ankles.copy()
    for side, points in enumerate(soles_of(character, targets) if size[2] else ()):
        flat = unrotate(turn, points - at)[..., :2]
        is_over = (
            (flat.min(axis=1) < size[:2] / 2 + _MARGIN)
            & (flat.max(axis=1) > -size[:2] / 2 - _MARGIN)
        ).all(axis=1)
        for (swing,) in find_objects(label(~contacts[:, side])[0]):
            if len(over := swing.start + np.flatnonzero(is_over[swing])):
                rise = size[2] + 1.5 * _MARGIN - points[over, :, 2].min()
                frames = np.arange(len(ankles))
                up = _smoothstep(frames, min(swing.start - 2, over[0] - 4), over[0])
                down = _smoothstep(frames, max(swing.stop + 1, over[-1] + 4), over[-1])
                ankles[:, side, 2] += max(rise, 0) * up * down
    return replace(targets, ankles=ankles)
