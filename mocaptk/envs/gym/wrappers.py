"""A character's task behind Gymnasium's interfaces."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.base import Env, StepResult
from mocaptk.errors import InputError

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
        _restart(self._env, self.np_random, torch.arange(1))
        return self._env.observe()[0].numpy(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        result = self._env.step(torch.tensor(np.asarray(action), dtype=torch.float32)[None])
        observation = self._env.observe()[0].numpy()
        ended = bool(result.terminated), bool(result.truncated)
        info = {"diverged": bool(result.diverged)}
        return observation, float(self._reward(result)), *ended, info


class GymVectorEnv(VectorEnv[Floats, Floats, Any]):
    """The environments are simulated in one batch, and reset on the step after an end."""

    def __init__(self, env: Env, reward: Reward, max_episode_steps: int | None = None) -> None:
        self._env, self._reward, self.num_envs = env, reward, env.num_envs
        is_unlimited = max_episode_steps is None or max_episode_steps == -1  # as in gymnasium.make
        self._limit = np.inf if is_unlimited else max_episode_steps or 0
        if self._limit < 1:
            raise InputError(f"max_episode_steps must be at least 1, not {max_episode_steps}.")
        self._steps = np.zeros(env.num_envs, int)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.observation_layout, self.action_layout = env.observation_layout, env.action_layout
        self.single_observation_space, self.single_action_space = single = _spaces(env)
        self.observation_space, self.action_space = (batch_space(s, env.num_envs) for s in single)
        self._ended = torch.zeros(env.num_envs, dtype=torch.bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Floats, dict[str, Any]]:
        """With a list of seeds, each starts as a single environment does with its own seed.

        `options["reset_mask"]` chooses which to reset. The others go on as they were.
        """
        env, mask = self._env, (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        if np.shape(mask) != (self.num_envs,) or np.asarray(mask).dtype != bool:
            raise InputError(f"reset_mask must be an array of {self.num_envs} booleans.")
        ids, stream = torch.from_numpy(np.flatnonzero(mask)), env.generator.get_state()
        if seed is None or isinstance(seed, int):
            super().reset(seed=seed)
            _restart(env, self.np_random, ids)
        else:
            if len(seed) != self.num_envs:
                raise InputError(f"Give one seed or a list of {self.num_envs}, not {len(seed)}.")
            for number in ids.tolist():
                if seed[number] is not None:
                    self.np_random = seeding.np_random(seed[number])[0]
                _restart(env, self.np_random, torch.tensor([number]))
        if len(ids) < self.num_envs:  # all draw from one generator as their episodes go on
            env.generator.set_state(stream)
        self._ended[ids], self._steps[ids.numpy()] = False, 0
        return env.observe().numpy(), {}

    def step(self, actions: Floats) -> tuple[Floats, Any, Any, Any, dict[str, Any]]:
        result = self._env.step(torch.tensor(np.asarray(actions), dtype=torch.float32))
        if self._ended.any():
            self._env.reset(self._ended.nonzero()[:, 0])
        results = self._reward(result), result.terminated, result.truncated, result.diverged
        reward, terminated, truncated, diverged = ((r * ~self._ended).numpy() for r in results)
        self._steps = np.where(self._ended.numpy(), 0, self._steps + 1)
        truncated |= self._steps >= self._limit
        self._ended = torch.from_numpy(terminated | truncated)
        info = {"diverged": diverged, "_diverged": np.ones_like(diverged)}
        return self._env.observe().numpy(), reward, terminated, truncated, info


def _spaces(env: Env) -> tuple[Any, Any]:
    size, limit = sum(env.observation_layout.values()), env.action_limit
    return Box(-np.inf, np.inf, (size,)), Box(-limit, limit, env.action_scale.shape)


def _restart(env: Env, random: np.random.Generator, ids: Tensor) -> None:
    if len(ids):
        env.generator.manual_seed(int(random.integers(2**63)))
        env.reset(ids)
