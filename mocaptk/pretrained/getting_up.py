"""After a fall, the pretrained tracker stands the character up and leads it back into its motion.

Only the servos act. Whenever the body strays from a plan, another is made from where it is.
"""

from collections.abc import Generator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.reference import Reference
from mocaptk.evaluation.recovery import RecoverySteps
from mocaptk.motion.rotations import length, to_matrix, unit
from mocaptk.pretrained.tracker import as_reference, tracker_policy, tracker_task
from mocaptk.retarget.edit.get_up import get_up, lying_angles, rejoin, standing
from mocaptk.sim.base import Simulator

_DOWN = 0.65
"""A root under so many metres is down, and so is a body of which more than the feet touch."""
_STRAIGHTEN_SECONDS, _SETTLE_SECONDS = 0.5, 2.0
_RESTING_HEIGHT, _RESTING_SPEED, _RESTING_SPIN = 0.25, 0.4, 1.5
_STRAYED_HEIGHT, _STRAYED_DISTANCE, _STRAYED_TILT = 0.3, 0.6, np.radians(70)
_STEADYING_SECONDS = 1.0
_LEASH = 0.1
"""Metres. A body speeds up into a run more slowly than its plan does, so the plan waits for it."""


def get_up_and_rejoin(sim: Simulator, motion: Reference, near: int) -> RecoverySteps:
    """A `Recovery`."""
    character = sim.scene.character
    while True:
        if _is_down(sim):
            yield from _lie_straight(sim)
            poses = get_up(character, _pose(sim))
        else:
            poses = standing(character, _pose(sim), _STEADYING_SECONDS)
        if (yield from _follow(sim, poses)) and not _is_down(sim):
            lead, frame = rejoin(character, standing(character, _pose(sim))[0], motion, near)
            if (yield from _follow(sim, lead, _LEASH)):
                return frame


def _pose(sim: Simulator) -> Floats:
    return sim.state().qpos[0].numpy().astype(float)


def _is_down(sim: Simulator) -> bool:
    state = sim.state()
    clearance = np.delete(state.clearance[0].numpy(), sim.scene.character.feet)
    return bool(state.qpos[0, 2] < _DOWN or clearance.min() <= 0)


def _lie_straight(sim: Simulator) -> Generator[tuple[Tensor, Floats], None, None]:
    """Straighten the body as it comes to rest, which rolls it onto its front or its back."""
    character, angles = sim.scene.character, _pose(sim)[7:]
    for step in range(1, round(_SETTLE_SECONDS * character.fps)):
        share = min(step / (_STRAIGHTEN_SECONDS * character.fps), 1)
        targets = angles + share * (lying_angles(character) - angles)
        yield torch.as_tensor(targets[None]).float(), _pose(sim)
        qvel = sim.state().qvel[0].numpy()
        is_still = length(qvel[:3]) < _RESTING_SPEED and length(qvel[3:6]) < _RESTING_SPIN
        if share == 1 and is_still and _pose(sim)[2] < _RESTING_HEIGHT:
            return


def _follow(
    sim: Simulator, poses: Floats, leash: float = np.inf
) -> Generator[tuple[Tensor, Floats], None, bool]:
    """Returns whether the body kept to these poses until the last.

    They are moved over the floor as needed to stay within `leash` of the body.
    """
    states, shift = tracker_task([as_reference(poses)]).states, np.zeros(poses.shape[1])
    for frame, (before, planned) in enumerate(pairwise(poses), 1):
        state, row, gap = sim.state(), torch.tensor([frame]), (_pose(sim) - before - shift)[:2]
        shift[:2] += unit(gap) * max(float(length(gap)) - leash, 0)
        qpos, wanted = state.qpos - torch.as_tensor(shift).float(), planned + shift
        observation = states.table.observe(states.of(qpos, state.qvel, row), row)
        yield states.table.pd_targets[row] + tracker_policy().act(observation), wanted
        pose = _pose(sim)
        upright = to_matrix(pose[3:7])[:, 2] @ to_matrix(wanted[3:7])[:, 2]
        if (
            abs(pose[2] - wanted[2]) > _STRAYED_HEIGHT
            or length(pose[:2] - wanted[:2]) > _STRAYED_DISTANCE
            or upright < np.cos(_STRAYED_TILT)
        ):
            return False
    return True
