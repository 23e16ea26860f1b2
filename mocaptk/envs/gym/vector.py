"""Copies of an environment that step together, and whose faults are caught and counted."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.goal_env import BehaviourPolicy, Timestep
from mocaptk.envs.gym.registry import (
    SUCCESS_FLAGS,
    UNSAFE,
    Gym,
    check_stable,
    described,
    physics_of,
)
from mocaptk.envs.gym.spaces import Spaces, leaves
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import MocaptkError
from mocaptk.sim.cpu import cores

PATIENCE = 20
"""Episodes in a row that may break before the run stops."""


@dataclass
class GymEpisode:
    """One episode so far."""

    seed: int
    observations: list[Floats] = field(default_factory=list)
    actions: list[Floats] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    truncated: bool = False
    info: dict[str, Any] = field(default_factory=dict)
    """The last step's."""
    hit: int | None = None
    """How many steps it took until its info first reported success."""
    unsafe: list[bool] = field(default_factory=list)
    """Whether each step was over the force limit, if there is one."""
    fault: str | None = None

    @property
    def is_over(self) -> bool:
        return self.terminated or self.truncated or self.fault is not None


class EnvCopy:
    def __init__(self, env: Gym, spaces: Spaces) -> None:
        self._env, self._spaces, self.physics = env, spaces, physics_of(env)
        self.episode = GymEpisode(0, truncated=True)

    def reset(self, seed: int) -> None:
        self.episode = GymEpisode(seed)
        try:
            self._observe(self._env.reset(seed=seed)[0], 0.0)
        except Exception as error:  # it runs the user's code
            self.episode.fault = described(error)

    def step(self, action: Floats) -> None:
        episode = self.episode
        try:
            observation, reward, *ended, episode.info = self._env.step(self._spaces.outward(action))
            self._observe(observation, float(reward))
        except Exception as error:
            episode.fault = described(error)
        else:
            episode.terminated, episode.truncated = map(bool, ended)
            episode.actions.append(action)
            episode.rewards.append(float(reward))
            flags = (np.all(episode.info.get(key, False)) for key in SUCCESS_FLAGS)
            if not episode.hit and any(flags):
                episode.hit = len(episode.actions)
            if UNSAFE in episode.info:
                episode.unsafe.append(bool(episode.info[UNSAFE]))

    def _observe(self, observation: Any, reward: float) -> None:
        vector = self._spaces.vector(dict(leaves(observation)))
        if self.physics:
            check_stable(self.physics[1])
        if not np.isfinite(vector.sum() + reward):
            raise FloatingPointError("an observation or a reward is NaN or infinite")
        self.episode.observations.append(vector)


class VectorEnv:
    """Unlike Gymnasium's, it steps any subset of its copies, and survives their faults."""

    most_copies: int | None = 8
    """More episodes than this are played in turns, since each copy may take a second to make."""

    def __init__(self, spec: GymSpec, config: EnvConfig, make: Callable[[], Gym]) -> None:
        self.spec, self.num_envs, self._make, self._faults = spec, config.num_envs, make, 0
        self.observation_layout = spec.spaces.observation_layout
        self.action_layout = spec.spaces.action_layout
        self.action_scale = torch.ones(spec.spaces.action_size)
        self.generator = torch.Generator().manual_seed(config.seed)
        self._pool = ThreadPoolExecutor(cores())

    @cached_property
    def _copies(self) -> list[EnvCopy]:
        count = min(self.num_envs, self.most_copies or self.num_envs)
        return [EnvCopy(self._make(), self.spec.spaces) for _ in range(count)]

    @torch.inference_mode()
    def run(self, policy: BehaviourPolicy) -> list[GymEpisode]:
        """Play `num_envs` new episodes from start to end."""
        episodes: list[GymEpisode] = []
        while batch := self._copies[: self.num_envs - len(episodes)]:
            for copy in batch:
                copy.reset(self._seed())
            while numbers := [n for n, copy in enumerate(batch) if not copy.episode.is_over]:
                running = [batch[number] for number in numbers]
                observations = stacked([copy.episode.observations[-1] for copy in running])
                ids, step = len(episodes) + torch.tensor(numbers), len(running[0].episode.actions)
                self._step(running, policy(Timestep(observations, ids, step)).numpy())
            for copy in batch:
                episodes.append(copy.episode)
                self._count_end(copy.episode.fault)
        return episodes

    def _seed(self) -> int:
        return int(torch.randint(2**31, (), generator=self.generator))

    def _step(self, copies: Sequence[EnvCopy], actions: Floats) -> None:
        # MuJoCo lets other threads run while it steps. Python code would only queue.
        threads = min(cores(), len(copies)) if copies[0].physics else 1

        def step_share(first: int) -> None:
            for number in range(first, len(copies), threads):
                copies[number].step(actions[number])

        others = self._pool.map(step_share, range(1, threads))
        step_share(0)
        list(others)

    def _count_end(self, fault: str | None) -> None:
        """Raises MocaptkError when too many episodes in a row have broken down."""
        self._faults = self._faults + 1 if fault else 0
        if self._faults >= PATIENCE:
            raise MocaptkError(
                f"{self.spec.name} broke down in {PATIENCE} episodes in a row, the last with "
                f"{fault} Correct the environment, then run the same command to go on."
            )


def stacked(rows: list[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(rows))
