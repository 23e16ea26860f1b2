"""A character's task behind Gymnasium's interfaces."""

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
from mocaptk.envs.base import Env, StepResult

Reward = Callable[[StepResult], Tensor]


class GymEnv(gymnasium.Env[Floats, Floats]):
    """`observation_layout` and `action_layout` name the parts of each vector, with their sizes."""

    def __init__(self, env: Env, reward: Reward) -> None:
        self._env, self._reward = env, reward
        self.observation_layout, self.action_layout = env.observation_layout, env.action_layout
        self.observation_space, self.action_space = _spaces(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        return _restart(self._env, self.np_random)[0], {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        result = self._env.step(torch.tensor(np.asarray(action), dtype=torch.float32)[None])
        observation = self._env.observe()[0].numpy()
        ended = bool(result.terminated), bool(result.truncated)
        info = {"diverged": bool(result.diverged)}
        return observation, float(self._reward(result)), *ended, info


class GymVectorEnv(VectorEnv[Floats, Floats, Any]):
    """The environments are simulated in one batch, and reset on the step after an end."""

    def __init__(self, env: Env, reward: Reward) -> None:
        self._env, self._reward, self.num_envs = env, reward, env.num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.observation_layout, self.action_layout = env.observation_layout, env.action_layout
        self.single_observation_space, self.single_action_space = single = _spaces(env)
        self.observation_space, self.action_space = (batch_space(s, env.num_envs) for s in single)
        self._ended = torch.zeros(env.num_envs, dtype=torch.bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """A list of seeds is made into one."""
        if isinstance(seed, list):
            seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        super().reset(seed=seed)
        self._ended[:] = False
        return _restart(self._env, self.np_random), {}

    def step(self, actions: Floats) -> tuple[Floats, Any, Any, Any, dict[str, Any]]:
        result = self._env.step(torch.tensor(np.asarray(actions), dtype=torch.float32))
        if self._ended.any():
            self._env.reset(self._ended.nonzero()[:, 0])
        results = self._reward(result), result.terminated, result.truncated, result.diverged
        reward, terminated, truncated, diverged = ((r * ~self._ended).numpy() for r in results)
        self._ended = torch.from_numpy(terminated | truncated)
        info = {"diverged": diverged, "_diverged": np.ones_like(diverged)}
        return self._env.observe().numpy(), reward, terminated, truncated, info


def _spaces(env: Env) -> tuple[Any, Any]:
    size, limit = sum(env.observation_layout.values()), env.action_limit
    return Box(-np.inf, np.inf, (size,)), Box(-limit, limit, env.action_scale.shape)


def _restart(env: Env, random: np.random.Generator) -> Floats:
    env.generator.manual_seed(int(random.integers(2**63)))
    env.reset(torch.arange(env.num_envs))
    return env.observe().numpy()
