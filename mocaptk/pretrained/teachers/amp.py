"""AMP's teacher: the tracker plays on from the nearest frame that goes where it is commanded."""

import torch
from torch import Tensor

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.observations import local_command
from mocaptk.envs.proprioception import on_floor
from mocaptk.envs.tasks.amp import Velocities
from mocaptk.pretrained.teachers.frames import FrameDatabase, Nearest

_COMMAND_SECONDS = 0.9
"""What an error in the coming stride's velocity counts in a distance."""
_SLOWEST = 0.7
"""It brakes for a sharp turn, but only to this share of the clips' usual speed."""
_MOST_CHANGE, _MOST_SIDEWAYS, _MOST_ANGLE = 1.0, 1.4, 0.6
"""It looks for a stride that differs from its own by at most so many m/s along and across its
way, and radians."""
_MOST_TURN, _LEAD_SECONDS, _MOST_LEAD = 0.3, 0.6, 0.2
"""What is still amiss is shown to the tracker as an error in its heading and its place."""


class AmpMatcher:
    def __init__(self, frames: FrameDatabase, velocities: Velocities | None) -> None:
        self._frames, self._velocities, features = frames, velocities, frames.features
        if velocities:
            features = _with_velocity(features, velocities.of_rows)
        self._nearest = Nearest(features[frames.entries])

    def __call__(self, env: CharacterEnv, states: Tensor) -> Tensor:
        frames, velocities = self._frames, self._velocities
        features = frames.features_of(states)
        if not velocities:
            return frames.targets[frames.entries[self._nearest(features)]]
        command = local_command(env)
        speed = on_floor(frames.space.vectors_of(states, "centre_of_mass_velocity")[..., 0]).abs()
        wanted = _within_reach(command, speed, _SLOWEST * velocities.pace)
        rows = frames.entries[self._nearest(_with_velocity(features, wanted))]
        turn = (wanted * velocities.of_rows[rows].conj()).angle() * (command != 0)
        lead = (_LEAD_SECONDS * (wanted.abs() - speed)).clamp(-_MOST_LEAD, _MOST_LEAD)
        return frames.moved(frames.targets[rows], lead, turn.clamp(-_MOST_TURN, _MOST_TURN))


def _within_reach(command: Tensor, speed: Tensor, slowest: float) -> Tensor:
    """The velocity that is nearest to a command, of those that one stride can bring."""
    wanted = command.abs().minimum(command.real.clamp(min=slowest))
    wanted = speed + (wanted - speed).clamp(-_MOST_CHANGE, _MOST_CHANGE)
    limit = (_MOST_SIDEWAYS / speed).clamp(max=_MOST_ANGLE) * (command != 0)
    return torch.polar(wanted, command.angle().clamp(-limit, limit))


def _with_velocity(features: Tensor, velocity: Tensor) -> Tensor:
    return torch.cat([features, _COMMAND_SECONDS * torch.view_as_real(velocity)], dim=1)
