"""A goal environment, whose reward can be worked out again for any other goal."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats, spans
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.goal_env import ACHIEVED, DESIRED
from mocaptk.envs.gym.registry import Gym, described
from mocaptk.envs.gym.runner import EpisodeRunner
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import InputError

_NEAR = 1e-3


def is_goal_env(spec: GymSpec) -> bool:
    has_goals = spec.spaces.fields.keys() >= {ACHIEVED, DESIRED}
    return has_goals and spec.probe.has_wrapper_attr("compute_reward")


class GoalFunctions:
    """The environment's reward as a function of goals, and where the goals are observed."""

    def __init__(self, spec: GymSpec) -> None:
        self._name = spec.name
        fields = spec.spaces.fields
        if not is_goal_env(spec) or fields[ACHIEVED].shape != fields[DESIRED].shape:
            raise InputError(
                f"{spec.name} is no goal environment: it needs a compute_reward method, and "
                f"{ACHIEVED} and {DESIRED} of one shape among its observations. Use `ppo` for it."
            )
        if spec.spaces.is_discrete:
            raise InputError(f"{spec.name} has discrete actions, and `her` needs a Box.")
        parts = spans(spec.spaces.observation_layout)
        self.achieved, self.desired = parts[ACHIEVED], parts[DESIRED]
        self._shape = fields[ACHIEVED].shape or ()
        self._compute = spec.probe.get_wrapper_attr("compute_reward")
        self._takes_batches = self._try_batch()

    def rewards(self, achieved: Tensor, desired: Tensor) -> Tensor:
        """From (rows, goal) each to (rows,)."""
        pair = [each.double().numpy().reshape(-1, *self._shape) for each in (achieved, desired)]
        rewards = self._batch(*pair) if self._takes_batches else self._one_by_one(*pair)
        return torch.from_numpy(rewards).float()

    def reached(self, achieved: Tensor, desired: Tensor) -> Tensor:
        """Which of them earn as much as the goal itself would."""
        return self.rewards(achieved, desired) >= self.rewards(desired, desired)

    def is_sparse(self) -> bool:
        """Whether a goal can be reached without being met exactly."""
        goal = torch.full((1, self.desired.stop - self.desired.start), 0.5)
        return bool(self.reached(goal + _NEAR, goal))

    def _batch(self, achieved: Floats, desired: Floats) -> Floats:
        infos: Any = np.full(len(achieved), {}, object)
        return np.array(self._compute(achieved, desired, infos), float)

    def _one_by_one(self, achieved: Floats, desired: Floats) -> Floats:
        pairs = zip(achieved, desired, strict=True)
        return np.array([self._compute(*pair, {}) for pair in pairs], float).reshape(-1)

    def _try_batch(self) -> bool:
        """A function that is written for one pair may take many, and give the wrong answer."""
        achieved = np.random.default_rng(0).normal(size=(7, *self._shape))
        desired = np.concatenate([achieved[:3], -3 * achieved[3:]])
        try:
            expected = self._one_by_one(achieved, desired)
        except Exception as error:  # it runs the user's code
            raise InputError(
                f"The compute_reward of {self._name} fails with {described(error)} It "
                "must work from the two goals alone, since a relabelled step has no info."
            ) from None
        try:
            together = self._batch(achieved, desired)
        except Exception:
            return False
        return together.shape == expected.shape and np.allclose(together, expected)


class GoalRunner(EpisodeRunner):
    """Implements `GoalEnv`."""

    def __init__(self, spec: GymSpec, config: EnvConfig, make: Callable[[], Gym]) -> None:
        super().__init__(spec, config, make)
        goals = GoalFunctions(spec)
        self.achieved, self.desired = goals.achieved, goals.desired
        self.rewards, self.reached = goals.rewards, goals.reached
