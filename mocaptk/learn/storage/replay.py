"""HER's replay buffer: whole episodes, whose steps are drawn with relabelled goals."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.goal_env import GoalEnv, Trajectory

STRATEGIES = ("future", "final", "episode")
"""Where a new goal is taken from: a later step, the last, or any step of the episode."""

_IDLE = 0.1
"""The sampling weight of an episode whose achieved goal never moved, relative to the others.
Relabelled, all that it teaches is to keep still."""
_MOVED = 1e-3


@dataclass(frozen=True)
class Transitions:
    observations: Tensor
    actions: Tensor
    rewards: Tensor
    """Minus infinity for a step that failed."""
    next_observations: Tensor
    not_done: Tensor
    """Whether the return is bootstrapped from the next observation."""

    def in_batches(self, count: int) -> "Transitions":
        """From (count * rows, ...) to (count, rows, ...)."""
        return Transitions(*(column.unflatten(0, (count, -1)) for column in vars(self).values()))


def has_moved(achieved: Tensor) -> bool:
    """Whether an episode's (steps, goal) achieved goals ever change."""
    return bool((achieved - achieved[0]).abs().max() > _MOVED)


class ReplayBuffer:
    def __init__(self, env: GoalEnv, capacity: int, actions: int | None = None) -> None:
        """It has a row for each observation. When it is full, the oldest are written over.

        `before` and `after` count a row's neighbours in its episode, and `odds` is its sampling
        weight. `actions` is the size of an action, if it is not the environment's.
        """
        self._env, self._size, self._cursor = env, 0, 0
        # Memory is only taken as these are filled.
        self._columns = {
            "observations": torch.empty(capacity, sum(env.observation_layout.values())),
            "actions": torch.empty(capacity, actions or len(env.action_scale)),
            "before": torch.empty(capacity, dtype=torch.int32),
            "after": torch.empty(capacity, dtype=torch.int32),
            "odds": torch.empty(capacity),
            "terminated": torch.empty(capacity, dtype=torch.bool),
            "failed": torch.zeros(capacity, dtype=torch.bool),
        }

    def __bool__(self) -> bool:
        return self._size > 0

    def add(self, episode: Trajectory) -> None:
        columns = self._columns
        observations = episode.observations[-len(columns["odds"]) :]
        count, skipped = len(observations), len(episode.observations) - len(observations)
        if count < 2:
            return
        if self._cursor + count > len(columns["odds"]):
            self._size, self._cursor = self._cursor, 0
        places, moved = torch.arange(count), has_moved(observations[:, self._env.achieved])
        steps = (skipped + places).clamp(max=len(episode.actions) - 1)
        values = {
            "observations": observations,
            "actions": episode.actions[steps],
            "before": places,
            "after": places.flip(0),
            "odds": (places < count - 1) * (1.0 if moved else _IDLE),
            "terminated": (places == count - 2) & episode.terminated,
            "failed": torch.tensor(False) if episode.failed is None else episode.failed[steps],
        }
        start, self._cursor = self._cursor, self._cursor + count
        for key, value in values.items():
            columns[key][start : self._cursor] = value
        self._size = max(self._size, self._cursor)
        if self._cursor < self._size:  # the next episode has lost its start
            left = int(columns["after"][self._cursor]) + 1
            columns["before"][self._cursor :][:left] = torch.arange(left)

    def draw(
        self, count: int, relabel: float, strategy: str, generator: torch.Generator
    ) -> Transitions:
        """`relabel` is the share of steps that get a goal which their episode achieved."""
        env, columns = self._env, self._columns
        where, when, whether = torch.rand(3, count, generator=generator, dtype=torch.float64)
        cumulative = columns["odds"][: self._size].cumsum(0, dtype=torch.float64)
        rows = torch.searchsorted(cumulative, where * cumulative[-1], right=True)
        last = rows + columns["after"][rows]
        first = {"future": rows + 1, "final": last, "episode": rows - columns["before"][rows] + 1}
        sources = first[strategy] + (when * (last - first[strategy] + 1)).long()
        observations = columns["observations"][rows]
        next_observations = columns["observations"][rows + 1]
        own, new = observations[:, env.desired], columns["observations"][sources, env.achieved]
        relabelled, ended = whether < relabel, columns["terminated"][rows]
        if ended.any():  # reaching its own goal would not have ended an episode with another
            ended = ended & ~(relabelled & env.reached(next_observations[:, env.achieved], own))
        goals = new.where(relabelled[:, None], own)
        observations[:, env.desired] = next_observations[:, env.desired] = goals
        rewards = env.rewards(next_observations[:, env.achieved], goals)
        rewards = rewards.masked_fill(columns["failed"][rows], -torch.inf)
        return Transitions(
            observations, columns["actions"][rows], rewards, next_observations, ~ended
        )

    def state_dict(self) -> StateDict:
        columns = {key: column[: self._size].clone() for key, column in self._columns.items()}
        return {"cursor": self._cursor, "columns": columns}

    def pooled(self, states: list[StateDict]) -> StateDict:
        """Merge several ranks' states into one, with as many of their rows as fit."""
        columns = {
            key: torch.cat([state["columns"][key] for state in states])[-len(column) :]
            for key, column in self._columns.items()
        }
        rows = len(columns["odds"])
        columns["before"] = columns["before"].minimum(torch.arange(rows, dtype=torch.int32))
        return {"cursor": rows, "columns": columns}

    def load_state_dict(self, state: StateDict) -> None:
        self._cursor, self._size = state["cursor"], len(state["columns"]["odds"])
        for key, column in state["columns"].items():
            self._columns[key][: self._size] = column
