"""CURIOUS (Colas et al., 2019): one policy has several tasks, drawn by learning progress.

A task is a subspace of the observation, and has a flag. The environment's own task has none.

- A *part* of the achieved goal is to be brought to the same part of the desired goal.
- Anything else, such as a hand, is a *tool*. It is sent through the achieved goal again and again,
  which moves that far more often than random actions do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.goal_env import BehaviourPolicy, GoalEnv, Timestep, Trajectory
from mocaptk.learn.her.option import HerOption, relabelled
from mocaptk.learn.storage.replay import Transitions
from mocaptk.parallel.distributed import SINGLE, ProcessGroup

OWN = "own"
"""The name of the environment's task."""
_UNIFORM = 0.4
"""The share of the probability that is spread evenly over the tasks."""
_FORGETTING = (0.1, 0.05)
"""The rates of a fast and a slow running mean of success. Learning progress is their gap."""
_SPREAD = 0.7
"""Of a tool's aims around the achieved goal, as a share of the way to the desired goal."""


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
        self._names, self._flagged = [OWN, *subspaces], slice(-len(subspaces), None)
        self._success = torch.zeros(len(_FORGETTING), len(self._names))
        self._flags = torch.eye(len(self._names))[:, 1:]
        """A row for each task, of the observation's `_flagged` columns."""
        self._parts: dict[int, list[int]] = {}
        self._tools: dict[int, list[int]] = {}
        for task, columns in enumerate(map(list, subspaces.values()), 1):
            is_part = env.achieved.start <= columns[0] < env.achieved.stop
            (self._parts if is_part else self._tools)[task] = columns

    def probabilities(self) -> Tensor:
        """The probability of each task."""
        progress = (self._success[0] - self._success[1]).abs() + 1e-9
        return _UNIFORM / len(progress) + (1 - _UNIFORM) * progress / progress.sum()

    def begin(self, samples: int, noise_free: Tensor) -> None:
        self._noise_free, self._arrived = noise_free, torch.zeros_like(noise_free)
        goal = self._env.achieved
        self._aims = torch.zeros(len(noise_free), goal.stop - goal.start)
        self._chosen = self.probabilities().multinomial(
            len(noise_free), True, generator=self._generator
        )

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        seen, rows = timestep.observations, timestep.episodes
        shown = self._shown(seen, self._chosen[rows])
        for task in self._tools:
            using = self._chosen[rows] == task
            aims = self._aim(seen[using], rows[using], task, timestep.step)
            shown[using] = self._moved(seen[using], aims, task)
        return inner(replace(timestep, observations=shown))

    def _aim(self, seen: Tensor, rows: Tensor, task: int, step: int) -> Tensor:
        """A tool aims past the achieved goal, and from then on at random places around it.

        One that stopped there would only nudge it, and hindsight learns nothing from a nudge.
        """
        env, tool = self._env, self._tool(seen, task)
        achieved, desired = seen[:, env.achieved], seen[:, env.desired]
        if not step:
            self._aims[rows] = 2 * achieved - tool
        elif len(rows):
            there = env.reached(tool, self._aims[rows])
            spread = _SPREAD * torch.randn(achieved.shape, generator=self._generator)
            self._aims[rows[there]] = achieved.lerp(desired, spread)[there]
            self._arrived[rows[there]] = True
        return self._aims[rows]

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        env, tally = self._env, torch.zeros(2, len(self._names))
        for episode in episodes:
            if self._noise_free[episode.number]:
                task = int(self._chosen[episode.number])
                last = self._shown(episode.observations[-1:], torch.tensor([task]))
                won = env.reached(last[:, env.achieved], last[:, env.desired])[0]
                tally[0, task] += 1
                tally[1, task] += self._arrived[episode.number] if task in self._tools else won
        tests, successes = self._group.sum(tally)
        kept = (1 - torch.tensor(_FORGETTING)[:, None]) ** tests
        self._success.lerp_(successes / tests.clamp(min=1), 1 - kept)
        return {
            f"{name}_{key}": value
            for key, values in (("competence", self._success[0]), ("odds", self.probabilities()))
            for name, value in zip(self._names, values.tolist(), strict=True)
        }

    def augment(self, episode: Trajectory) -> list[Trajectory]:
        """Whichever task it was played for, it has something to teach about every part."""
        seen = episode.observations
        views = (self._shown(seen, torch.full((len(seen),), task)) for task in self._parts)
        return [episode, *(relabelled(self._env, episode, view) for view in views)]

    def vary(self, steps: Transitions) -> None:
        """Turn some steps into those of a tool's task, and fewer as that is mastered.

        Its aim is on the way to the achieved goal, and mostly near, so that it often arrives.
        """
        env, seen, after = self._env, steps.observations, steps.next_observations
        for task in self._tools:
            share = self.probabilities()[task] * (1 - self._success[0, task])
            drawn, nearer = torch.rand(2, len(seen), generator=self._generator)
            rows = (drawn < share) & steps.rewards.isfinite() & ~seen[:, self._flagged].any(1)
            if rows.any():
                achieved = seen[rows, env.achieved]
                aims = self._tool(seen[rows], task).lerp(achieved, nearer[rows, None].square())
                steps.rewards[rows] = env.rewards(self._tool(after[rows], task), aims)
                for observations in (seen, after):
                    observations[rows] = self._moved(observations[rows], aims, task)

    def _moved(self, observations: Tensor, aims: Tensor, task: int) -> Tensor:
        """A tool's task looks like the environment's own, with the achieved goal at its aim."""
        env, moved = self._env, observations.clone()
        moved[:, env.desired] += aims - observations[:, env.achieved]
        moved[:, env.achieved], moved[:, self._flagged] = aims, self._flags[task]
        return moved

    def _tool(self, observations: Tensor, task: int) -> Tensor:
        """Where it is, as a goal. Coordinates that it lacks are the achieved goal's."""
        columns = self._tools[task]
        return torch.hstack(
            [observations[:, columns], observations[:, self._env.achieved][:, len(columns) :]]
        )

    def _shown(self, observations: Tensor, tasks: Tensor) -> Tensor:
        """Each of (rows, observations) as it looks in its own one of (rows,) `tasks`."""
        env, shown = self._env, observations.clone()
        shown[:, self._flagged] = self._flags[tasks]
        for task, columns in self._parts.items():
            rows = (tasks == task).nonzero()
            shown[rows[:, 0], env.achieved] = observations[rows[:, 0], env.desired]
            shown[rows, columns] = observations[rows, columns]  # the rest is always met
        return shown

    def state(self) -> tuple[StateDict, StateDict]:
        return {"success": self._success}, {}

    def restore(self, shared: StateDict, own: StateDict) -> None:
        self._success = shared["success"]
