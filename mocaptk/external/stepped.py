"""An external task behind the environment protocol, for the on-policy loop."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mocaptk.envs.protocol import Outcome
from mocaptk.external.arena import Arena
from mocaptk.external.assignment import Assignment
from mocaptk.external.making import ABSORBED
from mocaptk.external.players import Player, Players


class SteppedEnv(Arena):
    samples_a_step = 1
    action_limit = 1.0

    def __init__(
        self, assignment: Assignment, count: int, seed: int, fixed_horizon: bool, history: int = 0
    ) -> None:
        """With a `history`, its own reward is withheld. `Outcome.style` is then that many of the
        episode's latest observations and actions, oldest first."""
        super().__init__(assignment, count, seed, fixed_horizon)
        self._history = history
        size = sum(self.observation_layout.values()) + len(self.action_scale)
        self._past = torch.zeros(count, history, size)

    @cached_property
    def _running(self) -> Players:
        players = Players(self.assignment, self.count, self.make)
        for player in players:
            self._restart(players, player)
        return players

    def observe(self) -> Tensor:
        return torch.from_numpy(np.stack([each.game.observations[-1] for each in self._running]))

    def step(self, actions: Tensor) -> Outcome:
        players, style = self._running, None
        idle = torch.tensor([ABSORBED in player.game.info for player in players])
        if self._history:
            pairs = torch.cat([self.observe(), self._as_taken(actions)], dim=1)[:, None]
            is_first = torch.tensor([not player.game.actions for player in players])
            # An action that can do nothing must not change the reward either.
            pairs = self._past[:, -1:].where(idle[:, None, None], pairs)
            earlier = self._past[:, 1:].where(~is_first[:, None, None], pairs)
            self._past = torch.cat([earlier, pairs], dim=1)
            style = self._past.flatten(1)
        players.step(players, actions.numpy())
        games = [player.game for player in players]
        reward = torch.tensor([0.0 if g.fault or self._history else g.rewards[-1] for g in games])
        ends = torch.tensor([(g.terminated, g.truncated, g.fault is not None) for g in games])
        return replace(Outcome.of(reward, ends[:, 0], ends[:, 1], ends[:, 2], style), idle=idle)

    def reset(self, ids: Tensor) -> None:
        for number in ids.tolist():
            self._running.count_end(self._running[number].game)
            self._restart(self._running, self._running[number])

    def examples(self, count: int, generator: torch.Generator) -> Tensor:
        """What `Outcome.style` was in the demonstrations."""
        pairs, firsts = self._pairs
        rows = torch.randint(len(pairs), (count, 1), generator=generator)
        return pairs[(rows + torch.arange(1 - self._history, 1)).maximum(firsts[rows])].flatten(1)

    @cached_property
    def _pairs(self) -> tuple[Tensor, Tensor]:
        """Every demonstrated step, and the row at which its episode starts."""
        lengths = torch.tensor([len(demo.actions) for demo in self.demos])
        firsts = (lengths.cumsum(0) - lengths).repeat_interleave(lengths)
        return torch.cat(self._demonstrated, dim=1), firsts

    def _as_taken(self, actions: Tensor) -> Tensor:
        if self.spaces.is_discrete:
            return one_hot(actions.argmax(1), actions.shape[1]).float()
        return torch.from_numpy(self.spaces.inward(self.spaces.outward(actions.numpy())))

    def _restart(self, players: Players, player: Player) -> None:
        player.start(self._seed())
        while player.game.fault:
            players.count_end(player.game)
            player.start(self._seed())

    def state_dict(self) -> dict[str, Any]:
        """An environment cannot be saved, so each episode is kept as its seed and its actions."""
        games = [player.game for player in self._running]
        return {
            "generator": self.generator.get_state(),
            "seeds": [game.seed for game in games],
            "actions": [torch.from_numpy(np.array(game.actions)) for game in games],
            "past": self._past,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        players = self._running
        self.generator.set_state(state["generator"])
        self._past = state["past"]
        for player, seed, actions in zip(players, state["seeds"], state["actions"], strict=True):
            player.start(seed)
            for action in actions.numpy():
                if not player.game.is_over:
                    player.act(action)
            if player.game.is_over:  # it does not repeat itself
                self._restart(players, player)
