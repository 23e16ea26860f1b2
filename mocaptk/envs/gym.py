"""A task behind Gymnasium's interfaces."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.protocol import Env, Outcome

Reward = Callable[[Outcome], Tensor]


def own_reward(outcome: Outcome) -> Tensor:
    return outcome.reward


class GymEnv(gymnasium.Env[Floats, Floats]):
    """`observation_layout` and `action_layout` name the parts of each vector, with their sizes."""

    def __init__(self, task: Env, reward: Reward = own_reward) -> None:
        self._task, self._reward = task, reward
        self.observation_layout, self.action_layout = task.observation_layout, task.action_layout
        self.observation_space, self.action_space = _spaces(task)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        return _restart(self._task, self.np_random)[0], {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        outcome = self._task.step(torch.tensor(np.asarray(action), dtype=torch.float32)[None])
        observation = self._task.observe()[0].numpy()
        ended = bool(outcome.terminated), bool(outcome.truncated)
        info = {"diverged": bool(outcome.diverged)}
        return observation, float(self._reward(outcome)), *ended, info


class GymVectorEnv(VectorEnv[Floats, Floats, Any]):
    """All are simulated in one batch. The step after an episode's last starts the next one."""

    def __init__(self, task: Env, reward: Reward = own_reward) -> None:
        self._task, self._reward, self.num_envs = task, reward, task.count
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.observation_layout, self.action_layout = task.observation_layout, task.action_layout
        self.single_observation_space, self.single_action_space = single = _spaces(task)
        self.observation_space, self.action_space = (batch_space(s, task.count) for s in single)
        self._ended = torch.zeros(task.count, dtype=torch.bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """A list of seeds is made into one."""
        if isinstance(seed, list):
            seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        super().reset(seed=seed)
        self._ended[:] = False
        return _restart(self._task, self.np_random), {}

    def step(self, actions: Floats) -> tuple[Floats, Any, Any, Any, dict[str, Any]]:
        outcome = self._task.step(torch.tensor(np.asarray(actions), dtype=torch.float32))
        if self._ended.any():
            self._task.reset(self._ended.nonzero()[:, 0])
        results = self._reward(outcome), outcome.terminated, outcome.truncated, outcome.diverged
        reward, terminated, truncated, diverged = ((r * ~self._ended).numpy() for r in results)
        self._ended = torch.from_numpy(terminated | truncated)
        info = {"diverged": diverged, "_diverged": np.ones_like(diverged)}
        return self._task.observe().numpy(), reward, terminated, truncated, info


def _spaces(task: Env) -> tuple[Any, Any]:
    size, limit = sum(task.observation_layout.values()), task.action_limit
    return Box(-np.inf, np.inf, (size,)), Box(-limit, limit, task.action_scale.shape)


def _restart(task: Env, random: np.random.Generator) -> Floats:
    task.generator.manual_seed(int(random.integers(2**63)))
    task.reset(torch.arange(task.count))
    return task.observe().numpy()
