"""A gripper's command, in units of how hard the demonstrations close and open it.

baselines' Fetch demonstrations hold the block with -0.005 and let go with 0.05, in a range of -1
to 1. In those units the least exploration, or error of cloning, drops the block.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mocaptk.envs.goal_env import BehaviourPolicy, Timestep, Trajectory
from mocaptk.learn.her.option import HerOption

FULL_GRIP = (1.0, 1.0)
LEAST_GRIP = 1e-4


def demonstrated_grip(demos: Sequence[Trajectory]) -> tuple[float, ...]:
    """How far the last action goes below 0 and above it. An unused side is left whole."""
    commands = torch.cat([demo.actions[:, -1] for demo in demos])
    sides = (round(float(each.max()), 6) for each in (-commands, commands))
    return tuple(side if side >= LEAST_GRIP else 1.0 for side in sides)


class Grip(HerOption):
    def __init__(self, grip: Sequence[float], actions: int) -> None:
        """The agent's last action of -1 is the environment's `-grip[0]`, and its 1 is `grip[1]`."""
        self._closing, self._opening = torch.ones(actions), torch.ones(actions)
        self._closing[-1], self._opening[-1] = grip

    def outward(self, actions: Tensor) -> Tensor:
        """From the agent's actions to the environment's."""
        return actions.clamp(max=0) * self._closing + actions.clamp(min=0) * self._opening

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        return self.outward(inner(timestep))

    def augment(self, episode: Trajectory) -> list[Trajectory]:
        actions = episode.actions / self._closing.where(episode.actions < 0, self._opening)
        return [replace(episode, actions=actions.clamp(-1, 1))]
