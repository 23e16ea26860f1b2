"""Copies of an environment that step together, and whose faults are caught and counted."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mocaptk.arrays import Floats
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
    """Of the last step."""
    hit: int | None = None
    """How many steps it took until its info first reported success."""
    unsafe: list[bool] = field(default_factory=list)
    """For each step, if there is a force limit."""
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
            self._see(self._env.reset(seed=seed)[0], 0.0)
        except Exception as error:  # it runs the user's code
            self.episode.fault = described(error)

    def step(self, action: Floats) -> None:
        episode = self.episode
        try:
            observation, reward, *ended, episode.info = self._env.step(self._spaces.outward(action))
            self._see(observation, float(reward))
        except Exception as error:
            episode.fault = described(error)
        else:
            episode.terminated, episode.truncated = map(bool, ended)
            episode.actions.append(action)
            episode.rewards.append(float(reward))
            if not episode.hit and any(
                np.all(episode.info.get(key, False)) for key in SUCCESS_FLAGS
            ):
                episode.hit = len(episode.actions)
            if UNSAFE in episode.info:
                episode.unsafe.append(bool(episode.info[UNSAFE]))

    def _see(self, observation: Any, reward: float) -> None:
        vector = self._spaces.vector(dict(leaves(observation)))
        if self.physics:
            check_stable(self.physics[1])
        if not np.isfinite(vector.sum() + reward):
            raise FloatingPointError("an observation or a reward is NaN or infinite")
        self.episode.observations.append(vector)


class VectorEnv(list[EnvCopy]):
    """Unlike Gymnasium's, it steps any subset of its copies, and survives their faults."""

    def __init__(self, spec: GymSpec, count: int, make: Callable[[], Gym]) -> None:
        super().__init__(EnvCopy(make(), spec.spaces) for _ in range(count))
        self._name, self._faults = spec.name, 0
        # MuJoCo lets other threads run while it steps. Python code would only queue.
        self._threads = min(cores(), count) if self[0].physics else 1
        self._pool = ThreadPoolExecutor(max(self._threads - 1, 1))

    def step(self, copies: Sequence[EnvCopy], actions: Floats) -> None:
        def share(first: int) -> None:
            for number in range(first, len(copies), self._threads):
                copies[number].step(actions[number])

        others = self._pool.map(share, range(1, min(self._threads, len(copies))))
        share(0)
        list(others)

    def count_end(self, episode: GymEpisode) -> None:
        """Raises MocaptkError when too many in a row have broken."""
        self._faults = self._faults + 1 if episode.fault else 0
        if self._faults >= PATIENCE:
            raise MocaptkError(
                f"{self._name} broke down in {PATIENCE} episodes in a row, the last with "
                f"{episode.fault} Correct the environment, then run the same command to go on."
            )
