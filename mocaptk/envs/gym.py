"""One environment of a task, behind Gymnasium's interface."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.protocol import Env, Outcome


class GymEnv(gymnasium.Env[Floats, Floats]):
    """`observation_layout` and `action_layout` name the parts of each vector, with their sizes."""

    def __init__(self, task: Env, reward: Callable[[Outcome], Tensor]) -> None:
        self._task, self._reward = task, reward
        self.observation_layout, self.action_layout = task.observation_layout, task.action_layout
        size = sum(task.observation_layout.values())
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,))
        limit = task.action_limit
        self.action_space = gymnasium.spaces.Box(-limit, limit, task.action_scale.shape)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._task.generator.manual_seed(int(self.np_random.integers(2**63)))
        self._task.reset(torch.arange(1))
        return self._task.observe()[0].numpy(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        outcome = self._task.step(torch.tensor(np.asarray(action), dtype=torch.float32)[None])
        observation = self._task.observe()[0].numpy()
        ended = bool(outcome.terminated), bool(outcome.truncated)
        info = {"diverged": bool(outcome.diverged)}
        return observation, float(self._reward(outcome)), *ended, info
