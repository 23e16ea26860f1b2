"""CURIOUS (Colas et al., 2019): one policy has several tasks, and practises those that change.

A task is a subspace of the observation, to be brought to the environment's goal. It is shown in
place of the achieved goal, with a flag. The environment's own task changes nothing and has no flag.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from mocaptk import ranks
from mocaptk.envs.protocol import GoalTask, Moment, Pilot, Policy, Trajectory
from mocaptk.learn.networks import Actor
from mocaptk.learn.parts.part import Part, State, repurposed

OWN = "own"
"""The name of the environment's task."""
_UNIFORM = 0.4
_FORGETTING = (0.1, 0.05)
"""At each test, of a recent and an older mean of success. Progress is the gap between them."""


class Flagged:
    """A task whose observations end in so many flags, all down."""

    def __init__(self, task: GoalTask, flags: int) -> None:
        self._task, self._flags = task, flags
        self.count, self.horizon, self.generator = task.count, task.horizon, task.generator
        self.achieved, self.desired = task.achieved, task.desired
        self.rewards, self.reached = task.rewards, task.reached
        self.observation_layout = task.observation_layout | {"curriculum flags": flags}
        self.action_scale, self.demos = task.action_scale, self._episodes(task.demos)

    def play(self, pilot: Pilot) -> tuple[list[Trajectory], int]:
        episodes, samples = self._task.play(
            lambda moment: pilot(replace(moment, observations=self._wider(moment.observations)))
        )
        return self._episodes(episodes), samples

    def lessons(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        observations, actions = self._task.lessons(count, generator)
        return self._wider(observations), actions

    def _episodes(self, episodes: list[Trajectory]) -> list[Trajectory]:
        return [replace(each, observations=self._wider(each.observations)) for each in episodes]

    def _wider(self, observations: Tensor) -> Tensor:
        return pad(observations, (0, self._flags))


class Curriculum(Part):
    calm_share = 0.2

    def __init__(
        self, task: GoalTask, subspaces: Mapping[str, Sequence[int]], generator: torch.Generator
    ) -> None:
        """`task` has a flag for each subspace, which is a list of columns of the observation."""
        self._task, self._generator = task, generator
        self._names, self._subspaces = [OWN, *subspaces], [list(s) for s in subspaces.values()]
        self._success = torch.zeros(len(_FORGETTING), len(self._names))

    def odds(self) -> Tensor:
        """(tasks,) of being practised."""
        progress = (self._success[0] - self._success[1]).abs() + 1e-9
        return _UNIFORM / len(progress) + (1 - _UNIFORM) * progress / progress.sum()

    def begin(self, samples: int, calm: Tensor) -> None:
        self._calm = calm
        self._chosen = self.odds().multinomial(len(calm), True, generator=self._generator)

    def act(self, moment: Moment, inner: Pilot) -> Tensor:
        views, chosen = self._views(moment.observations), self._chosen[moment.episodes]
        return inner(replace(moment, observations=views[chosen, torch.arange(len(chosen))]))

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        task, tally = self._task, torch.zeros(2, len(self._names))
        for episode in episodes:
            if self._calm[episode.number]:
                chosen = self._chosen[episode.number]
                last = self._views(episode.observations[-1:])[chosen]
                tally[0, chosen] += 1
                tally[1, chosen] += task.reached(last[:, task.achieved], last[:, task.desired])[0]
        tests, successes = ranks.total(tally)
        kept = (1 - torch.tensor(_FORGETTING)[:, None]) ** tests
        self._success.lerp_(successes / tests.clamp(min=1), 1 - kept)
        return {
            f"{name}_{figure}": value
            for figure, values in (("competence", self._success[0]), ("odds", self.odds()))
            for name, value in zip(self._names, values.tolist(), strict=True)
        }

    def retell(self, episode: Trajectory) -> list[Trajectory]:
        """Whichever task it was played for, it has something to teach about all of them."""
        others = self._views(episode.observations)[1:]
        return [episode, *(repurposed(self._task, episode, view) for view in others)]

    def _views(self, observations: Tensor) -> Tensor:
        """From (rows, observations) to (tasks, rows, observations)."""
        task, views = self._task, observations.repeat(len(self._names), 1, 1)
        goal = list(range(task.achieved.start, task.achieved.stop))
        for flag, (view, columns) in enumerate(zip(views[1:], self._subspaces, strict=True)):
            view[:, task.achieved] = view[:, task.desired]  # what it leaves out is always met
            places = columns if set(columns) <= set(goal) else goal[: len(columns)]
            view[:, places] = observations[:, columns]
            view[:, flag - len(self._subspaces)] = 1
        return views

    @torch.no_grad()
    def finish(self, policy: Policy) -> Actor:
        """An ordinary actor for the environment's own task: the flags go into its first biases."""
        assert isinstance(policy, Actor)
        actor, size = copy.deepcopy(policy), -len(self._subspaces)
        normaliser, first = actor.normaliser, actor.network[0]
        assert isinstance(first, torch.nn.Linear)
        first.bias.add_(first.weight[:, size:] @ normaliser(torch.zeros(first.in_features))[size:])
        first.weight.data = first.weight[:, :size].contiguous()
        for name in ("mean", "variance", "scale"):
            setattr(normaliser, name, getattr(normaliser, name)[:size])
        return actor

    def state(self) -> tuple[State, State]:
        return {"success": self._success}, {}

    def restore(self, shared: State, own: State) -> None:
        self._success = shared["success"]
