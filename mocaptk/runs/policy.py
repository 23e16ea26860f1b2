"""A trained run, for use from Python."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from mocaptk.envs.base import Env
from mocaptk.envs.gym.registry import Gym
from mocaptk.envs.gym.task import GymTask
from mocaptk.envs.gym.wrappers import GymEnv, Reward
from mocaptk.errors import InputError
from mocaptk.runs.folder.names import StrPath
from mocaptk.runs.run import Run


class Policy:
    """`observation_layout` and `action_layout` name the parts of each vector, with their sizes."""

    def __init__(self, run: Run) -> None:
        self._policy = run.policy
        self.observation_layout = run.policy.observation_layout
        self.action_layout = run.policy.action_layout
        self._spaces = run.saved_spec.spaces if run.method.is_gym else None

    def __call__(self, observations: Any) -> Any:
        """From one observation or a batch to its actions, without noise."""
        if self._spaces:
            return self._spaces.act(self._policy, observations)
        size, vector = sum(self.observation_layout.values()), np.array(observations, "f4")
        if vector.shape[-1:] != (size,):
            raise InputError(f"Observations must have shape (..., {size}), not {vector.shape}.")
        return self._policy.act(torch.from_numpy(vector)).numpy()


def load_policy(run: StrPath) -> Policy:
    """The run's best policy: a function from `make_env`'s observations to its actions."""
    return Policy(Run(Path(run)))


def make_env(run: StrPath) -> Gym:
    """The run's task, as a Gymnasium environment. Its reward includes any learned one."""
    opened = Run(Path(run))
    return opened.task.copy() if isinstance(opened.task, GymTask) else GymEnv(*env_of(opened, 1))


def env_of(run: Run, num_envs: int) -> tuple[Env, Reward]:
    """A character's environment, and the reward that the run was learning from."""
    if run.method.is_gym:
        raise InputError.at(run.folder, f"its task is {run.plan.env}. Make that one instead.")
    env = run.task.make(run.config(num_envs, "evaluation", 0))
    env.prepare(run.trained_learner.env_networks())
    return env, run.trained_learner.reward
