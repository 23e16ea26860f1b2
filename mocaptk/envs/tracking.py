"""Tracking: follow a reference frame by frame."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.senses import turned, wrapped
from mocaptk.settings import within
from mocaptk.sim.protocol import Simulator

LOST = 0.5
"""Metres. A body this far from its place around the root counts as a fall."""
HOPELESS = 0.35
"""Metres. Training gives up on an episode this much sooner."""
OFF_PACE = 1.0
"""m/s of error in the root's velocity that also ends one. Without it, a run is learned as a jog."""


@dataclass(frozen=True)
class TrackingSettings:
    """The weights of the reward's terms, each of which is from 0 to 1."""

    joint_reward: float = within(0.3, 0, 10)
    body_reward: float = within(0.4, 0, 10)
    velocity_reward: float = within(0.3, 0, 10)


def joint_reward(squared_errors: Tensor) -> Tensor:
    """From (count, hinges) in rad^2."""
    return torch.exp(-2 * squared_errors.sum(1))


def body_reward(squared_misses: Tensor, squared_height_error: Tensor) -> Tensor:
    """From (count, bodies) around the root, and the root's own (count,), in m^2."""
    return torch.exp(-150 * squared_misses.mean(1) - 30 * squared_height_error)


def velocity_reward(squared_error: Tensor) -> Tensor:
    """From the root's (count,) in (m/s)^2."""
    return torch.exp(-10 * squared_error)


class TrackingEnv(ImitationEnv):
    """An action is an offset in radians from the reference's next pose."""

    follows_time = True

    def __init__(
        self, sim: Simulator, library: Library, settings: TrackingSettings, seed: int
    ) -> None:
        super().__init__(sim, library, seed)
        self.settings = settings
        senses = library.senses
        self._compared = senses.part["root_velocity"].stop
        self.observation_layout = senses.layout | {
            "phase": library.phase.shape[1],
            "heading_error": 1,
        }
        self.observation_layout |= {
            f"next_{name}_error": size
            for name, size in senses.layout.items()
            if senses.part[name].stop <= self._compared
        }
        self._ahead = library.sensed.features[library.next, : self._compared]
        # Leading the pose by this much makes a servo's pull cancel its joint's damping.
        lead = torch.from_numpy(sim.character.servo_lag) * library.qvel[:, 6:]
        self._targets = (library.qpos[:, 7:] + lead)[library.next].float()
        self._longest = torch.where(library.loops[library.clip], EPISODE_STEPS, 2**62)
        self._longest[library.is_end] = 0
        self.memory["heading"] = torch.zeros(self.count)  # the reference's
        self.reset(torch.arange(self.count))

    def observe(self) -> Tensor:
        own, phase = self.sensed.features, self.library.phase.index_select(0, self.row)
        heading_error = wrapped(self.memory["heading"] - self.sensed.heading)
        errors = self._ahead.index_select(0, self.row) - own[:, : self._compared]
        return torch.cat([own, phase, heading_error[:, None], errors], dim=1)

    def _base_targets(self) -> Tensor:
        return self._targets.index_select(0, self.row)

    def _begin(self, ids: Tensor, rows: Tensor) -> None:
        self.memory["heading"][ids] = self.library.sensed.heading[rows]

    def _judge(self, diverged: Tensor) -> Outcome:
        library, part, settings = self.library, self.library.senses.part, self.settings
        errors = self._ahead.index_select(0, self.row) - self.sensed.features[:, : self._compared]
        errors = errors.square()
        heading = self.memory["heading"].add_(library.turn.take(self.row))
        self.row = library.next.take(self.row)
        wanted = turned(
            library.sensed.bodies.index_select(0, self.row), heading - self.sensed.heading
        )
        misses = (wanted - self.sensed.bodies).square().sum(1)
        pace = errors[:, part["root_velocity"]].sum(1)
        reward = (
            settings.joint_reward * joint_reward(errors[:, part["joint_angles"]])
            + settings.body_reward * body_reward(misses, errors[:, part["root_height"].start])
            + settings.velocity_reward * velocity_reward(pace)
        )
        worst = misses.amax(1)
        self.fallen |= worst > LOST**2
        failed = self.fallen | (worst > HOPELESS**2) | (pace > OFF_PACE**2)
        return Outcome.of(reward, failed, self.age >= self._longest.take(self.row), diverged)
