"""CALM's task: move like whichever window of reference a latent stands for."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mocaptk.character.reference import FPS
from mocaptk.envs.errands import velocity_reward
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.repertoire import Repertoire
from mocaptk.envs.senses import on_floor
from mocaptk.envs.style import SHOWN, StyleEnv, StyleSettings
from mocaptk.settings import table, within
from mocaptk.sim.protocol import Simulator

HOLD_STEPS = (10, 150)
"""How long a simulation keeps a window before it draws another."""
_OWN_STARTS = 0.5
"""The share of episodes whose first window is the one that they start in."""


@dataclass(frozen=True)
class LatentSettings(StyleSettings):
    styles: dict[str, tuple[str, ...]] = table(("",))
    """The patterns of each style's clips."""
    window: float = within(2.0, 0.3, 10)
    """Seconds of reference that one latent stands for."""
    latent_size: int = within(16, 2, 512)
    turning: float = within(1.2, 0, 3)
    """Rad/s. Copies of each clip that travels are bent to turn up to this sharply."""
    pace_reward: float = within(0.4, 0, 10)
    """The weight of keeping the window's mean velocity and turn."""
    guide_reward: float = within(0.0, 0, 10)


class LatentEnv(StyleEnv):
    """An episode's `row` is the window that it was given."""

    def __init__(
        self, sim: Simulator, repertoire: Repertoire, settings: LatentSettings, seed: int
    ) -> None:
        self.windows, self.settings, library = repertoire, settings, repertoire.library
        repertoire.latents = torch.zeros(len(library.clip), settings.latent_size)
        super().__init__(sim, library, repertoire.weights, settings.grip_reward, seed)
        self.observation_layout = library.senses.layout | {"latent": settings.latent_size}

    def observe(self) -> Tensor:
        return torch.cat([self.sensed.features, self.windows.latents[self.row]], dim=1)

    def examples(self, count: int, generator: torch.Generator) -> Tensor:
        windows = self.windows.draw(count, generator)
        rows = self.windows.inside(windows, generator, max(SHOWN))
        shown = self._shown(self._frames[self._past_rows[rows]])
        return torch.cat([shown, self.windows.latents[windows]], dim=1)

    def lessons(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        windows = self.windows.draw(count, generator)
        senses, actions = self._lessons_at(self.windows.inside(windows, generator), generator)
        return torch.cat([senses, self.windows.latents[windows]], dim=1), actions

    def hold(self, windows: Tensor) -> None:
        """Give every episode one of these, to its end."""
        self.row, self.memory["held"] = windows.clone(), torch.full_like(windows, -1)

    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        super()._begin(ids, rows, places)
        self.memory.setdefault("held", torch.zeros_like(self.row))
        self._redraw(ids)
        own = torch.rand(len(ids), generator=self.generator) < _OWN_STARTS
        self.row[ids[own]] = rows[own]

    def _redraw(self, ids: Tensor) -> None:
        low, high = HOLD_STEPS
        self.row[ids] = self.windows.draw(len(ids), self.generator)
        self.memory["held"][ids] = torch.randint(low, high + 1, ids.shape, generator=self.generator)

    def _judge(self, diverged: Tensor) -> Outcome:
        outcome, memory = super()._judge(diverged), self.memory
        window, recent = self.row.clone(), memory["history"].mean(1)
        velocity = on_floor(recent[:, self.library.senses.part["root_velocity"]])
        miss = (velocity - self.windows.velocity[window]).abs()
        miss += 0.3 * (FPS * recent[:, -1] - self.windows.turning[window]).abs()
        earned = self.settings.pace_reward * velocity_reward(miss)
        if self.settings.guide_reward:
            f = self.library.sensed.features[:, :44]
            d = (f[self.windows.rows[window, ::2]] - self.sensed.features[:, None, :44]).square_()
            w = torch.tensor([20.0] + [3.0] * 3 + [0.5] * 28 + [3.0] * 12)
            earned += self.settings.guide_reward * torch.exp(-(d @ w).amin(1))
        assert outcome.style is not None
        style = torch.cat([outcome.style, self.windows.latents[window]], dim=1)
        memory["held"] -= 1
        if len(ids := (memory["held"] == 0).nonzero()[:, 0]):
            self._redraw(ids)
        reward = outcome.reward + earned * ~diverged
        return replace(outcome, reward=reward, style=style, window=window)
