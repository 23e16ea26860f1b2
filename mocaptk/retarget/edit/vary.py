"""Variations of a gait: longer or shorter strides, faster or slower, upright or crouched."""

from dataclasses import replace

import numpy as np

from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.character.flight import slowed
from mocaptk.character.reference import Reference
from mocaptk.errors import InputError
from mocaptk.motion.loops import Loop
from mocaptk.motion.rotations import unit
from mocaptk.retarget.edit.replant import replanted, targets_of
from mocaptk.retarget.ground import lift_clear
from mocaptk.retarget.solve import solve

_MIN_FRAMES = 12


def varied(character: Character, clip: Clip, stride: float, speed: float, crouch: float) -> Clip:
    """Scale a cycle's stride length and speed, and lower its hips by `crouch` metres.

    A cycle lasts a whole number of frames, so its speed may be off by half a frame's worth.
    """
    loop = clip.loop
    assert loop
    if (frames := round(loop.frames * stride / speed)) < _MIN_FRAMES:
        raise InputError(
            f"With stride={stride:g} and speed={speed:g}, a cycle of {clip.name} would last under "
            f"{_MIN_FRAMES / character.fps:g} s. Give longer strides, or less speed."
        )
    # Feet are planted stance by stance, so the cycle that is kept needs one on either side.
    played = slowed(clip.play(-loop.frames, 3 * loop.frames + 1), frames / loop.frames)
    targets, flat = targets_of(character, played.qpos), np.array([1.0, 1.0, 0.0])
    hips = targets.pelvis
    times = np.arange(len(hips)).clip(frames // 2, len(hips) - frames) - frames // 2
    ahead = unit((hips[times + frames - 1] - hips[times]) * flat)[:, None]
    reach = np.vecdot(targets.ankles - hips[:, None], ahead)[..., None]
    shift = (stride - 1) * (hips - hips[frames]) * flat
    ankles = targets.ankles + shift[:, None] + (stride - 1) * reach * ahead
    targets = replace(targets, pelvis=hips + shift - (0, 0, crouch), ankles=ankles)
    qpos = solve(character, replanted(character, targets, played.contacts), played.qpos[0], 10)

    reference = Reference.from_poses(
        character.fps, lift_clear(character, qpos), played.contacts
    ).take(slice(frames, 2 * frames + 1))
    cycle = Loop(0, frames, stride * loop.forward, stride * loop.leftward, loop.turn)
    sources = np.linspace(loop.start, loop.stop, frames + 1).round().astype(int)
    name = f"{clip.name} stride={stride:.3g} speed={speed:.3g} crouch={crouch:.3g}"
    return Clip(name, reference, cycle, clip.phase[sources])
