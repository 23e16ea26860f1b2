"""Tracking in which each episode has parameters of its own: a gait, and how hard it is pushed."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from torch import Tensor

from mocaptk.character.reference import FPS
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.pushes import forces
from mocaptk.envs.tracking import TrackingEnv, TrackingSettings
from mocaptk.errors import InputError
from mocaptk.settings import within
from mocaptk.sim.protocol import Simulator

Gait = tuple[float, ...]
"""Stride, speed and crouch."""
RECORDED: Gait = (1.0, 1.0, 0.0)

_LEVELS = 5
"""Gaits are made for so many values of each parameter that has a range."""
_PUSH_GAP = 2 * FPS
"""Steps. The first push comes within this, and others follow after once or twice this."""


@dataclass(frozen=True)
class VariedSettings(TrackingSettings):
    stride: tuple[float, ...] = within((1.0,), 0.4, 1.6)
    """Times the clip's: one value, or the least and the most. So are the next two."""
    speed: tuple[float, ...] = within((1.0,), 0.4, 1.6)
    crouch: tuple[float, ...] = within((0.0,), 0, 0.3)
    """Metres by which the hips are lowered."""
    push: float = within(0.0, 0, 1000)
    """N s. Each episode's pushes have one impulse, from 0 to this."""

    def __post_init__(self) -> None:
        for name in ("stride", "speed", "crouch"):
            if len(values := getattr(self, name)) > 2:
                raise InputError(f"{name} takes one number, or two for a range, not {values}.")

    @property
    def levels(self) -> list[list[float]]:
        """The values that each part of a gait takes."""
        ranges = self.stride, self.speed, self.crouch
        return [np.unique(np.linspace(min(r), max(r), _LEVELS).round(2)).tolist() for r in ranges]

    @property
    def gaits(self) -> tuple[Gait, ...]:
        """Empty if the clip is left as it is. The nearest to the recording comes first."""
        gaits = sorted(product(*self.levels), key=lambda g: np.abs(np.subtract(g, RECORDED)).sum())
        return () if gaits == [RECORDED] else tuple(gaits)

    @property
    def varies(self) -> bool:
        return bool(self.gaits or self.push)


class VariedEnv(TrackingEnv):
    """If there are gaits, the library holds them, in their order."""

    def __init__(
        self, sim: Simulator, library: Library, settings: VariedSettings, seed: int
    ) -> None:
        levels, number = settings.levels, {gait: n for n, gait in enumerate(settings.gaits)}
        sizes = [len(each) for each in levels]
        self._clips = torch.tensor([number.get(gait, 0) for gait in product(*levels)]).view(sizes)
        self._strongest, self._has_gaits = settings.push, bool(number)
        self.ranging = torch.tensor([size > 1 for size in sizes] + [settings.push > 0])
        self.pool: Tensor | None = None
        """(draws, those that are `ranging`) for new episodes, whose parameters are else uniform."""
        self.pushes_trials = False
        super().__init__(sim, library, settings, seed)

    def _prepare(self) -> None:
        self.memory["parameters"] = torch.zeros(self.count, len(self.ranging))
        self.memory["impulse"] = torch.zeros(self.count, dtype=torch.complex64)
        self.memory["since"] = torch.zeros(self.count, dtype=torch.long)

    def reset(self, ids: Tensor) -> None:
        library, random = self.library, self.generator
        drawn = torch.rand(len(ids), len(self.ranging), generator=random)
        if (pool := self.pool) is not None:
            drawn[:, self.ranging] = pool[torch.randint(len(pool), ids.shape, generator=random)]
        if self._has_gaits:
            sizes = torch.tensor(self._clips.shape)
            clips = self._clips[(drawn[:, :3] * sizes).long().minimum(sizes - 1).unbind(1)]
            frames = torch.rand(len(ids), generator=random) * library.lengths[clips]
            self.start_at(ids, library.first[clips] + frames.long())
        else:
            super().reset(ids)
        self.memory["parameters"][ids] = drawn
        self._plan_push(ids)

    def step(self, actions: Tensor) -> Outcome:
        memory = self.memory
        if self._strongest:
            if memory["impulse"].any():  # or else a trial may be giving pushes of its own
                self.sim.push(forces(memory["impulse"], memory["since"]))
            self._plan_push((memory["since"].add_(1) == _PUSH_GAP).nonzero()[:, 0])
        return replace(super().step(actions), parameters=memory["parameters"][:, self.ranging])

    def start_trials(self, clips: Tensor, steps: int) -> Tensor:
        """With `pushes_trials` each gets a push of any strength alike, and otherwise none."""
        strengths = torch.rand(self.count, generator=self.generator)
        self.memory["parameters"][:, -1] = strengths * self.pushes_trials
        self._plan_push(torch.arange(self.count))
        return super().start_trials(clips, steps)

    def _plan_push(self, ids: Tensor) -> None:
        if self._strongest and len(ids):
            angle, wait = torch.rand(2, len(ids), generator=self.generator)
            strength = self._strongest * self.memory["parameters"][ids, -1]
            self.memory["impulse"][ids] = torch.polar(strength, 2 * torch.pi * angle)
            self.memory["since"][ids] = -(wait * _PUSH_GAP).long()
