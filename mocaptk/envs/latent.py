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
_FOREIGN_STARTS = 0.5
"""The share of episodes whose first window is not the one that they start in."""
_TURN_RADIUS = 0.3  # metres: turns an error in rad/s into one in m/s
_GUIDED = {"root_height": 20.0, "up_in_root": 3.0, "joint_angles": 0.5, "hands_and_feet": 3.0}
"""The cost of a squared error in each of the first senses."""


@dataclass(frozen=True)
class LatentSettings(StyleSettings):
    styles: dict[str, tuple[str, ...]] = table(("",))
    """The patterns of each style's clips."""
    window: float = within(2.0, 0.3, 10)
    """Seconds of reference that one latent stands for."""
    latent_size: int = within(16, 4, 512)
    turning: float = within(1.2, 0, 3)
    """Rad/s. Copies of each clip that travels are bent to turn up to this sharply."""
    pace_reward: float = within(0.4, 0, 10)
    """The weight of keeping the window's mean velocity and turn."""
    guide_reward: float = within(0.4, 0, 10)
    """The weight, at first, of being near any one pose of the window."""
    aid_samples: int = within(5_000_000, 0, 1e12)
    """Over these that guide fades out, and changes of window fade in."""


class LatentEnv(StyleEnv):
    """An episode's `row` is the window that it was given."""

    def __init__(
        self, sim: Simulator, repertoire: Repertoire, settings: LatentSettings, seed: int
    ) -> None:
        self.windows, self.settings, library = repertoire, settings, repertoire.library
        self.aid = 0.0
        layout = library.senses.layout
        self._guided = torch.cat([torch.full((layout[k],), cost) for k, cost in _GUIDED.items()])
        repertoire.latents = torch.zeros(len(library.clip), settings.latent_size)
        super().__init__(sim, library, repertoire.weights, settings, seed)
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

    def ease(self, samples: int) -> None:
        """Give as much aid as is due so far into training. Until told, it gives none."""
        self.aid = (
            max(1 - samples / self.settings.aid_samples, 0) if self.settings.aid_samples else 0
        )

    def give(self, windows: Tensor, for_good: bool) -> None:
        """Give every episode one of these: to its end, or until it is due to draw another."""
        self.row = windows.clone()
        if for_good:
            self.memory["held"].fill_(-1)

    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        super()._begin(ids, rows, places)
        self.memory.setdefault("held", torch.zeros_like(self.row))
        self._redraw(ids, _FOREIGN_STARTS)

    def _redraw(self, ids: Tensor, share: float = 1) -> None:
        (low, high), random = HOLD_STEPS, self.generator
        changes = torch.rand(len(ids), generator=random) < share * (1 - self.aid)
        self.row[ids] = self.windows.draw(len(ids), random).where(changes, self.row[ids])
        self.memory["held"][ids] = torch.randint(low, high + 1, ids.shape, generator=random)

    def _judge(self, diverged: Tensor) -> Outcome:
        outcome, window, settings = super()._judge(diverged), self.row.clone(), self.settings
        earned = settings.pace_reward * self._pace()
        if self.aid:
            earned += self.aid * settings.guide_reward * self._nearness()
        assert outcome.style is not None
        style = torch.cat([outcome.style, self.windows.latents[window]], dim=1)
        if len(ids := (self.memory["held"].sub_(1) == 0).nonzero()[:, 0]):
            self._redraw(ids)
        reward, switched = outcome.reward + earned * ~diverged, self.row != window
        return replace(outcome, reward=reward, style=style, window=window, switched=switched)

    def _pace(self) -> Tensor:
        velocity = on_floor(self.sensed.features[:, self.library.senses.part["root_velocity"]])
        turning = FPS * self.memory["history"][..., -1].mean(1)
        miss = (velocity - self.windows.velocity[self.row]).abs()
        return velocity_reward(
            miss + _TURN_RADIUS * (turning - self.windows.turning[self.row]).abs()
        )

    def _nearness(self) -> Tensor:
        size = len(self._guided)
        poses = self.library.sensed.features[:, :size][self.windows.rows[self.row, ::2]]
        costs = poses.sub_(self.sensed.features[:, None, :size]).square_() @ self._guided
        return torch.exp(-costs.amin(1))
