"""A trained run, for use from Python."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from mocaptk.arrays import Floats
from mocaptk.envs.gym import GymEnv, Reward
from mocaptk.errors import InputError
from mocaptk.external.making import Gym
from mocaptk.external.spaces import leaves
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.stages.kinds import StrPath
from mocaptk.stages.runs import Run


class Policy:
    """`observation_layout` and `action_layout` name the parts of each vector, with their sizes."""

    def __init__(self, run: Run) -> None:
        env = run.task(1, "evaluation", 0)
        self.observation_layout, self.action_layout = env.observation_layout, env.action_layout
        self._actor = run.policy(env)
        self._spaces = run.assignment.spaces if run.method.is_external else None

    def __call__(self, observations: Any) -> Any:
        """From one observation or a batch to its actions, without noise."""
        inputs = torch.from_numpy(self._vector(observations))
        with torch.no_grad():
            actions = self._actor(inputs).numpy()
        return self._spaces.outward(actions) if self._spaces else actions

    def _vector(self, observations: Any) -> Floats:
        if self._spaces is None:
            size, vector = sum(self.observation_layout.values()), np.array(observations, "f4")
            if vector.shape[-1:] != (size,):
                raise InputError(f"Observations must have shape (..., {size}), not {vector.shape}.")
            return vector
        fields = dict(leaves(observations))
        try:
            return self._spaces.vector(fields)
        except (KeyError, ValueError):
            due = {key: space.shape for key, space in self._spaces.fields.items()}
            given = {key: np.shape(value) for key, value in fields.items()}
            raise InputError(f"Observations must have the shapes {due}, not {given}.") from None


def load_policy(run: StrPath) -> Policy:
    """The run's best policy: a function from `make_env`'s observations to its actions."""
    return Policy(Run(Path(run)))


def make_env(run: StrPath) -> Gym:
    """The run's task, as a Gymnasium environment. A character's has its learned reward too."""
    opened = Run(Path(run))
    if opened.method.is_external:
        env: Gym = opened.task(1, "evaluation", 0).make()
        return env
    return GymEnv(*rewarded_task(opened, 1))


def rewarded_task(run: Run, count: int, seed: int = 0) -> tuple[Any, Reward]:
    """A character's task, and the reward that the run was learning from."""
    if run.method.is_external:
        raise InputError.at(run.folder, f"its task is {run.plan.env}. Make that one instead.")
    task = run.task(count, "evaluation", seed)
    learner = run.trained(task)
    assert isinstance(learner, OnPolicy)
    learner.policy_for(task)
    return task, learner.reward
