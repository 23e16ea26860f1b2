"""Tracking by muscles: the upper of two levels of control."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.varied import VariedEnv, VariedSettings
from mocaptk.settings import within
from mocaptk.sim.muscles import REFLEXES, MuscleSimulator

_STRENGTHS = {"hip": 250.0, "knee": 200.0, "ankle": 200.0, "subtalar": 50.0, "mtp": 15.0}
"""N m that an action of 1 asks of a joint, whose gain may be far lower than a servo's."""


@dataclass(frozen=True)
class EffortSettings(VariedSettings):
    effort_reward: float = within(0.2, 0, 10)
    """The weight of a reward for keeping activations low."""


class MuscleEnv(VariedEnv):
    sim: MuscleSimulator

    def __init__(
        self, sim: MuscleSimulator, library: Library, settings: EffortSettings, seed: int
    ) -> None:
        super().__init__(sim, library, settings, seed)
        strengths = [_STRENGTHS[name.partition("_")[0]] for name in self.action_layout]
        self._reach = torch.tensor(strengths) / torch.from_numpy(sim.gains).float()
        self._effort = settings.effort_reward
        self.action_scale = torch.ones_like(self._reach)

    def step(self, actions: Tensor) -> Outcome:
        outcome = super().step(actions * self._reach)
        ease = torch.exp(-20 * self.sim.activations.square().mean(1)) * ~outcome.diverged
        demand = self.sim.demands[REFLEXES // 2]
        demands = torch.cat([demand.torques[:, None], demand.levers], dim=1)
        return replace(outcome, reward=outcome.reward + self._effort * ease, demands=demands)

    def notes(self) -> dict[str, Tensor]:
        return {"activations": self.sim.activations}
