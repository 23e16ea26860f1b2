"""Records one episode of any Gymnasium environment, in its own observations and actions."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from mocaptk.envs.gym.registry import Gym, check_stable, physics_of, users_code
from mocaptk.envs.gym.spaces import leaves
from mocaptk.errors import MocaptkError
from mocaptk.motion.episode import Episode


class BreakdownError(MocaptkError):
    """The environment raised an error, or gave a number that is not finite."""


class GymRecorder:
    def __init__(self, env: Gym, seed: int) -> None:
        """Starts the episode."""
        self.env, self.physics = env, physics_of(env)
        self.fps = env.metadata.get("render_fps") or 30
        self._observations: list[dict[str, Any]] = []
        self._steps: list[tuple[Any, float, dict[str, Any]]] = []
        self._terminated = False
        with reporting():
            self._observe(env.reset(seed=seed)[0])

    def play(self, policy: Callable[[Any], Any], most_steps: float = np.inf) -> Iterator[None]:
        """Play a step for each item that is taken, until the episode ends."""
        truncated = False
        while not (self._terminated or truncated or len(self._steps) >= most_steps):
            with reporting():
                action = policy(self._latest)
                observation, reward, self._terminated, truncated, info = self.env.step(action)
                numbers = {key: np.array(value) for key, value in info.items() if _is_number(value)}
                self._steps.append((action, float(reward), numbers))
                self._observe(observation)
            yield

    def episode(self) -> Episode:
        seen, (actions, rewards, infos) = self._observations, zip(*self._steps, strict=True)
        taken = np.stack(actions)
        is_discrete = taken.dtype.kind in "iu" and taken.ndim == 1
        shared = [key for key in infos[0] if all(key in info for info in infos)]
        return Episode(
            {key: np.stack([each[key] for each in seen]) for key in seen[0]},
            taken if is_discrete else taken.reshape(len(taken), -1) + 0.0,
            np.array(rewards),
            bool(self._terminated),
            not self._terminated,
            {key: np.stack([info[key] for info in infos]) for key in shared},
        )

    def _observe(self, observation: Any) -> None:
        if self.physics:
            check_stable(self.physics[1])
        self._latest = observation
        self._observations.append({key: np.array(value) for key, value in leaves(observation)})


def record_episode(env: Gym, policy: Callable[[Any], Any], seed: int) -> Episode:
    recorder = GymRecorder(env, seed)
    list(recorder.play(policy))
    with reporting():
        return recorder.episode()


def reporting() -> AbstractContextManager[None]:
    cure = "Correct it, or try another --seed."
    return users_code("The environment broke down with", cure, BreakdownError)


def _is_number(value: Any) -> bool:
    return isinstance(value, bool | int | float | np.number | np.bool_)
