"""Turning copies of a clip, for styles that were only recorded in a straight line."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.character.reference import Reference
from mocaptk.motion.loops import Loop

_GRAVITY = 9.81
_MAX_ACCELERATION = 3.5
"""The most centripetal acceleration in m/s^2, about that of a recorded run round a corner."""


def bent(character: Character, clip: Clip, share: float, sharpest: float) -> Clip:
    """Bend a clip's path into an arc, and lean the character into the turn.

    It turns left at `share` of the highest rate: `sharpest` rad/s, or less if it is moving fast.
    """
    straight = clip.play(0, clip.frames + 1)
    qpos = straight.qpos.copy()
    moves = np.diff(qpos[:, :2] @ (1, 1j))
    travel = character.fps * moves.mean()
    rate = share * min(sharpest, _MAX_ACCELERATION / max(abs(travel), 1e-9))
    turns = rate / character.fps * np.arange(len(qpos))
    ground = np.append(0, np.cumsum(moves * np.exp(0.5j * (turns[1:] + turns[:-1]))))
    lean = -np.arctan(rate * abs(travel) / _GRAVITY) * np.sign(travel)
    root = (
        Rotation.from_rotvec(np.outer(turns, (0, 0, 1)))
        * Rotation.from_rotvec([lean.real, lean.imag, 0])
        * Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
    )
    qpos[:, 0], qpos[:, 1], qpos[:, 3:7] = ground.real, ground.imag, root.as_quat(scalar_first=True)
    before, after = (character.place(q).clearance.min(axis=1) for q in (straight.qpos, qpos))
    qpos[:, 2] += np.mean(before - after)
    reference = Reference.from_poses(character.fps, qpos, straight.contacts)
    if loop := clip.loop:
        move = complex(loop.forward, loop.leftward) * np.exp(0.5j * turns[-1])
        cycle = Loop(0, loop.frames, move.real, move.imag, loop.turn + turns[-1])
        return Clip(clip.name, reference, cycle, clip.phase[loop.start : loop.stop + 1])
    return replace(clip, reference=reference)
