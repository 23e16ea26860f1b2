"""Fixed subgoals, on the way to an environment's own."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.goal_env import ACHIEVED, DESIRED
from mocaptk.envs.gym.registry import Gym


class Waypoints(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Shows each as the desired goal until it is reached. Reward and success stay as they were."""

    def __init__(
        self, env: Gym, points: Floats, reached: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        """`points` are (waypoints, goal)."""
        super().__init__(env)
        self._points, self._reached, self._passed = points, reached, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._passed = 0
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Any) -> Any:
        achieved, goal = (np.asarray(observation[key]) for key in (ACHIEVED, DESIRED))
        for point in self._points[self._passed :]:
            if not self._reached(torch.tensor(achieved).view(1, -1), torch.tensor(point)[None]):
                return {**observation, DESIRED: point.reshape(goal.shape).astype(goal.dtype)}
            self._passed += 1
        return observation
