"""An external task that is played in whole episodes."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.protocol import Moment, Pilot, Trajectory
from mocaptk.external.assignment import Assignment
from mocaptk.external.making import Gym, make
from mocaptk.external.players import Game, Players

TOGETHER = 8
"""Copies that `games` plays at once, if it has more to play. Each may take a second to make."""


class Arena:
    def __init__(
        self, assignment: Assignment, count: int, seed: int, fixed_horizon: bool = False
    ) -> None:
        self.assignment, self.count, self.fixed_horizon = assignment, count, fixed_horizon
        self.spaces, self.demos = assignment.spaces, assignment.demos
        self.horizon = assignment.horizon
        self.observation_layout = self.spaces.observation_layout
        self.action_layout = self.spaces.action_layout
        self.action_scale = torch.ones(sum(self.action_layout.values()))
        self.generator = torch.Generator().manual_seed(seed)
        self.wrappers: list[Callable[[Gym], Gym]] = []
        """For every copy of the environment. They leave its spaces as they are."""

    def make(self) -> Gym:
        """A copy of the environment, as it is played here."""
        return self.wrapped(make(self.assignment.name, self.fixed_horizon))

    def wrapped(self, env: Gym) -> Gym:
        for wrapper in self.wrappers:
            env = wrapper(env)
        return env

    @cached_property
    def _players(self) -> Players:
        return Players(self.assignment, self._copies(), self.make)

    def _copies(self) -> int:
        return min(self.count, TOGETHER)

    @torch.inference_mode()
    def games(self, pilot: Pilot) -> list[Game]:
        """`count` new episodes, from start to end."""
        players, games = self._players, list[Game]()
        while len(games) < self.count:
            batch = players[: self.count - len(games)]
            for player in batch:
                player.start(self._seed())
            while numbers := [n for n, player in enumerate(batch) if not player.game.is_over]:
                going = [batch[number] for number in numbers]
                seen = _stacked([player.game.observations[-1] for player in going])
                step = len(going[0].game.actions)
                actions = pilot(Moment(seen, len(games) + torch.tensor(numbers), step))
                players.step(going, actions.numpy())
            for player in batch:
                games.append(player.game)
                players.count_end(player.game)
        return games

    def play(self, pilot: Pilot) -> tuple[list[Trajectory], int]:
        """The episodes that did not break down, and the steps that all of them took."""
        games = self.games(pilot)
        sound = [_trajectory(game, number) for number, game in enumerate(games) if not game.fault]
        return sound, sum(len(game.actions) for game in games)

    def lessons(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Demonstrated observations, and the action that was taken at each."""
        observations, actions = self._demonstrated
        rows = torch.randint(len(actions), (count,), generator=generator)
        return observations[rows], actions[rows]

    @cached_property
    def _demonstrated(self) -> tuple[Tensor, Tensor]:
        seen = [demo.observations[: len(demo.actions)] for demo in self.demos]
        return torch.cat(seen), torch.cat([demo.actions for demo in self.demos])

    def _seed(self) -> int:
        return int(torch.randint(2**31, (), generator=self.generator))


def _trajectory(game: Game, number: int) -> Trajectory:
    failed = torch.tensor(game.unsafe) if game.unsafe else None
    observations, actions = _stacked(game.observations), _stacked(game.actions)
    return Trajectory(observations, actions, game.terminated, failed, number)


def _stacked(rows: list[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(rows))
