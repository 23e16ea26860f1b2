"""CURIOUS (Colas et al., 2019): one policy has several tasks, drawn by learning progress.

A task is a subspace of the observation, to be brought to the environment's goal. It is shown in
place of the achieved goal, with a flag. The environment's own task changes nothing and has no flag.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.goal_env import BehaviourPolicy, GoalEnv, Timestep, Trajectory
from mocaptk.learn.her.option import HerOption, relabelled
from mocaptk.parallel.distributed import SINGLE, ProcessGroup

OWN = "own"
"""The name of the environment's task."""
_UNIFORM = 0.4
"""The share of the probability that is spread evenly over the tasks."""
_FORGETTING = (0.1, 0.05)
"""The rates of a fast and a slow running mean of success. Learning progress is their gap."""


class Curriculum(HerOption):
    noise_free_share = 0.2

    def __init__(
        self,
        env: GoalEnv,
        subspaces: Mapping[str, Sequence[int]],
        generator: torch.Generator,
        group: ProcessGroup = SINGLE,
    ) -> None:
        """`env` has a flag for each subspace, which is a list of columns of the observation."""
        self._env, self._generator, self._group = env, generator, group
        self._names, self._subspaces = [OWN, *subspaces], [list(s) for s in subspaces.values()]
        self._success = torch.zeros(len(_FORGETTING), len(self._names))

    def probabilities(self) -> Tensor:
        """The probability of each task."""
        progress = (self._success[0] - self._success[1]).abs() + 1e-9
        return _UNIFORM / len(progress) + (1 - _UNIFORM) * progress / progress.sum()

    def begin(self, samples: int, noise_free: Tensor) -> None:
        self._noise_free = noise_free
        self._chosen = self.probabilities().multinomial(
            len(noise_free), True, generator=self._generator
        )

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        views, chosen = self._views(timestep.observations), self._chosen[timestep.episodes]
        return inner(replace(timestep, observations=views[chosen, torch.arange(len(chosen))]))

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        env, tally = self._env, torch.zeros(2, len(self._names))
        for episode in episodes:
            if self._noise_free[episode.number]:
                chosen = self._chosen[episode.number]
                last = self._views(episode.observations[-1:])[chosen]
                tally[0, chosen] += 1
                tally[1, chosen] += env.reached(last[:, env.achieved], last[:, env.desired])[0]
        tests, successes = self._group.sum(tally)
        kept = (1 - torch.tensor(_FORGETTING)[:, None]) ** tests
        self._success.lerp_(successes / tests.clamp(min=1), 1 - kept)
        return {
            f"{name}_{key}": value
            for key, values in (("competence", self._success[0]), ("odds", self.probabilities()))
            for name, value in zip(self._names, values.tolist(), strict=True)
        }

    def augment(self, episode: Trajectory) -> list[Trajectory]:
        """Whichever task it was played for, it has something to teach about all of them."""
        others = self._views(episode.observations)[1:]
        return [episode, *(relabelled(self._env, episode, view) for view in others)]

    def _views(self, observations: Tensor) -> Tensor:
        """From (rows, observations) to (tasks, rows, observations)."""
        env, views = self._env, observations.repeat(len(self._names), 1, 1)
        goal = list(range(env.achieved.start, env.achieved.stop))
        for flag, (view, columns) in enumerate(zip(views[1:], self._subspaces, strict=True)):
            view[:, env.achieved] = view[:, env.desired]  # what it leaves out is always met
            places = columns if set(columns) <= set(goal) else goal[: len(columns)]
            view[:, places] = observations[:, columns]
            view[:, flag - len(self._subspaces)] = 1
        return views

    def state(self) -> tuple[StateDict, StateDict]:
        return {"success": self._success}, {}

    def restore(self, shared: StateDict, own: StateDict) -> None:
        self._success = shared["success"]
