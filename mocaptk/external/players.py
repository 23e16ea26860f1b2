"""Copies of an environment that step together, and whose faults are caught and counted."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.errors import MocaptkError
from mocaptk.external.assignment import Assignment
from mocaptk.external.making import SUCCESS_FLAGS, UNSAFE, Gym, check_stable, described, physics_of
from mocaptk.external.spaces import Spaces, leaves
from mocaptk.sim.cpu import cores

PATIENCE = 20
"""Episodes in a row that may break before the run stops."""


@dataclass
class Game:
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


class Player:
    def __init__(self, env: Gym, spaces: Spaces) -> None:
        self._env, self._spaces, self.physics = env, spaces, physics_of(env)
        self.game = Game(0, truncated=True)

    def start(self, seed: int) -> None:
        self.game = Game(seed)
        try:
            self._see(self._env.reset(seed=seed)[0], 0.0)
        except Exception as error:  # it runs the user's code
            self.game.fault = described(error)

    def act(self, action: Floats) -> None:
        game = self.game
        try:
            observation, reward, *ended, game.info = self._env.step(self._spaces.outward(action))
            self._see(observation, float(reward))
        except Exception as error:
            game.fault = described(error)
        else:
            game.terminated, game.truncated = map(bool, ended)
            game.actions.append(action)
            game.rewards.append(float(reward))
            if not game.hit and any(np.all(game.info.get(key, False)) for key in SUCCESS_FLAGS):
                game.hit = len(game.actions)
            if UNSAFE in game.info:
                game.unsafe.append(bool(game.info[UNSAFE]))

    def _see(self, observation: Any, reward: float) -> None:
        vector = self._spaces.vector(dict(leaves(observation)))
        if self.physics:
            check_stable(self.physics[1])
        if not np.isfinite(vector.sum() + reward):
            raise FloatingPointError("an observation or a reward is NaN or infinite")
        self.game.observations.append(vector)


class Players(list[Player]):
    def __init__(self, assignment: Assignment, count: int, make: Callable[[], Gym]) -> None:
        super().__init__(Player(make(), assignment.spaces) for _ in range(count))
        self._name, self._faults = assignment.name, 0
        # MuJoCo lets other threads run while it steps. Python code would only queue.
        self._threads = min(cores(), count) if self[0].physics else 1
        self._pool = ThreadPoolExecutor(max(self._threads - 1, 1))

    def step(self, players: Sequence[Player], actions: Floats) -> None:
        def share(first: int) -> None:
            for number in range(first, len(players), self._threads):
                players[number].act(actions[number])

        others = self._pool.map(share, range(1, min(self._threads, len(players))))
        share(0)
        list(others)

    def count_end(self, game: Game) -> None:
        """Raises MocaptkError when too many in a row have broken."""
        self._faults = self._faults + 1 if game.fault else 0
        if self._faults >= PATIENCE:
            raise MocaptkError(
                f"{self._name} broke down in {PATIENCE} episodes in a row, the last with "
                f"{game.fault} Correct the environment, then run the same command to go on."
            )
