"""An external task that is played in whole episodes."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.protocol import Policy, Trajectory
from mocaptk.external.assignment import Assignment
from mocaptk.external.players import Game, Players

TOGETHER = 8
"""Copies that `games` plays at once, if it has more to play. Each may take a second to make."""


class Arena:
    def __init__(
        self, assignment: Assignment, count: int, seed: int, fixed_horizon: bool = False
    ) -> None:
        self.assignment, self.count, self.fixed_horizon = assignment, count, fixed_horizon
        self.spaces, self.demos = assignment.spaces, assignment.demos
        self.observation_layout = self.spaces.observation_layout
        self.action_layout = self.spaces.action_layout
        self.action_scale = torch.ones(sum(self.action_layout.values()))
        self.generator = torch.Generator().manual_seed(seed)

    @cached_property
    def _players(self) -> Players:
        return Players(self.assignment, self._copies(), self.fixed_horizon)

    def _copies(self) -> int:
        return min(self.count, TOGETHER)

    @torch.inference_mode()
    def games(self, policy: Policy) -> list[Game]:
        """`count` new episodes, from start to end."""
        players, games = self._players, list[Game]()
        while len(games) < self.count:
            batch = players[: self.count - len(games)]
            for player in batch:
                player.start(self._seed())
            while going := [player for player in batch if not player.game.is_over]:
                observations = np.stack([player.game.observations[-1] for player in going])
                players.step(going, policy(torch.from_numpy(observations)).numpy())
            for player in batch:
                games.append(player.game)
                players.count_end(player.game)
        return games

    def play(self, policy: Policy) -> tuple[list[Trajectory], int]:
        """The episodes that did not break down, and the steps that all of them took."""
        games = self.games(policy)
        sound = [
            Trajectory(_stacked(game.observations), _stacked(game.actions), game.terminated)
            for game in games
            if not game.fault
        ]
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


def _stacked(rows: list[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(rows))
