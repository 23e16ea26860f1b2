"""Goal environments, whose reward can be computed again for any goal, and waypoints in them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from mocaptk.arrays import Floats, spans
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.goal_env import ACHIEVED, DESIRED, BehaviourPolicy, Timestep, Trajectory
from mocaptk.envs.gym.fetch import FetchBatch, fetch_task
from mocaptk.envs.gym.registry import Gym, users_code
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.vector import GymEpisode, VectorEnv, stacked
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
        """Which achieved goals earn as much as the desired goal itself would."""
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
        cure = "It must work from the two goals alone, since a relabelled step has no info."
        with users_code(f"The compute_reward of {self._name} fails with", cure):
            expected = self._one_by_one(achieved, desired)
        try:
            together = self._batch(achieved, desired)
        except Exception:
            return False
        return together.shape == expected.shape and np.allclose(together, expected)


class GoalRunner(VectorEnv, GoalFunctions):
    """Implements `GoalEnv`. Its observations end in `flags` zeros, for a curriculum to set."""

    def __init__(self, spec: GymSpec, config: EnvConfig, make: Callable[[], Gym], flags: int = 0):
        VectorEnv.__init__(self, spec, config, make)
        GoalFunctions.__init__(self, spec)
        self.horizon, self._padded = spec.horizon, partial(pad, pad=(0, flags))
        self.observation_layout = self.observation_layout | {"curriculum flags": flags}
        self.demos = [replace(d, observations=self._padded(d.observations)) for d in spec.demos]

    def play(self, policy: BehaviourPolicy) -> tuple[list[Trajectory], int]:
        if self._fetch:
            return self._play_together(self._fetch, policy)
        episodes = self.run(lambda t: policy(replace(t, observations=self._padded(t.observations))))
        sound = [self._trajectory(each, n) for n, each in enumerate(episodes) if not each.fault]
        return sound, sum(len(episode.actions) for episode in episodes)

    def expert_batch(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        observations, actions = self.spec.expert_batch(count, generator)
        return self._padded(observations), actions

    @cached_property
    def _fetch(self) -> FetchBatch | None:
        """A quicker stand-in for the copies, if they are of a Fetch task with no wrapper."""
        if fetch_task(self.spec.probe) and fetch_task(env := self._make()):
            return FetchBatch(env, self.num_envs)
        return None

    @torch.inference_mode()
    def _play_together(
        self, fetch: FetchBatch, policy: BehaviourPolicy
    ) -> tuple[list[Trajectory], int]:
        """Fetch's episodes all last until the time limit."""
        spaces, numbers = self.spec.spaces, torch.arange(self.num_envs)

        def seen(fields: dict[str, Floats]) -> Tensor:
            return self._padded(torch.from_numpy(spaces.vector(fields)))

        observations, actions = [seen(fetch.reset([self._seed() for _ in numbers]))], []
        for step in range(self.horizon):
            actions.append(policy(Timestep(observations[-1], numbers, step)))
            observations.append(seen(fetch.step(spaces.outward(actions[-1].numpy()))))
        for diverged in fetch.diverged:
            self._count_end("an unstable simulation." if diverged else None)
        episodes = zip(torch.stack(observations, 1), torch.stack(actions, 1), strict=True)
        sound = [Trajectory(*e, number=n) for n, e in enumerate(episodes) if not fetch.diverged[n]]
        return sound, self.num_envs * self.horizon

    def _trajectory(self, episode: GymEpisode, number: int) -> Trajectory:
        failed = torch.tensor(episode.unsafe) if episode.unsafe else None
        observations, actions = stacked(episode.observations), stacked(episode.actions)
        return Trajectory(self._padded(observations), actions, episode.terminated, failed, number)


class Waypoints(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Shows each point as the desired goal until it is reached. The reward stays as it was."""

    def __init__(self, env: Gym, points: Floats, goals: GoalFunctions) -> None:
        """`points` are (waypoints, goal)."""
        super().__init__(env)
        self._points, self._reached, self._passed = points, goals.reached, 0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._passed = 0
        return super().reset(**options)

    def observation(self, observation: Any) -> Any:
        achieved, goal = (np.asarray(observation[key]) for key in (ACHIEVED, DESIRED))
        for point in self._points[self._passed :]:
            if not self._reached(torch.tensor(achieved).view(1, -1), torch.tensor(point)[None]):
                return {**observation, DESIRED: point.reshape(goal.shape).astype(goal.dtype)}
            self._passed += 1
        return observation
