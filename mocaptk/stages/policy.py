"""A trained run, for use from Python."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from mocaptk.arrays import Floats
from mocaptk.envs.gym import GymEnv
from mocaptk.errors import InputError
from mocaptk.stages.kinds import StrPath
from mocaptk.stages.runs import Run


class Policy:
    """`observation_layout` and `action_layout` name the parts of each vector, with their sizes."""

    def __init__(self, run: Run) -> None:
        env = run.task(1, "evaluation", 0)
        self.observation_layout, self.action_layout = env.observation_layout, env.action_layout
        self._actor = run.policy(env)

    def __call__(self, observations: ArrayLike) -> Floats:
        """(..., observations) to (..., actions) in radians, without noise."""
        inputs = torch.from_numpy(np.array(observations, np.float32))
        size = sum(self.observation_layout.values())
        if inputs.shape[-1:] != (size,):
            raise InputError(
                f"Observations must have shape (..., {size}), not {tuple(inputs.shape)}."
            )
        actions: Floats = self._actor(inputs).numpy()
        return actions


def load_policy(run: StrPath) -> Policy:
    """The run's best policy: a function from `make_env`'s observations to its actions."""
    return Policy(Run(Path(run)))


def make_env(run: StrPath) -> GymEnv:
    """The run's task, as a Gymnasium environment. For AMP, its discriminator gives the reward."""
    opened = Run(Path(run))
    task = opened.task(1, "evaluation", 0)
    learner = opened.trained(task)
    learner.policy_for(task)
    return GymEnv(task, learner.reward)
