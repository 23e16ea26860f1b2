"""The skill library of a CALM run: its windows of reference, their styles and their latents."""

import copy
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.references import MotionPrior
from mocaptk.envs.skills.classifier import StyleClassifier
from mocaptk.envs.skills.styles import Styles
from mocaptk.envs.skills.windows import Windows


class SkillLibrary(Windows):
    def __init__(
        self,
        motions: MotionLib,
        seconds: float,
        styles: Styles,
        weights: Tensor,
        centred: bool = True,
    ) -> None:
        """A clip that has the name of an earlier one is a bent copy of it."""
        self.prior = MotionPrior(motions, weights * torch.tensor(styles.shares()))
        super().__init__(motions, seconds, self.prior.weights, centred)
        self.motions, self.styles = motions, styles
        self.style = torch.tensor(styles.of_clip)[motions.clip]
        """The style of each window."""
        self._recorded = len({clip.name for clip in motions.clips})
        self.is_recorded = motions.clip < self._recorded
        """Marks the windows that are not of a bent copy."""
        self.speeds = self.by_style(self.velocity.abs())
        """How fast each style travels, in m/s."""
        self.latents = torch.zeros(len(motions.clip), 0)
        """The latent of each window, once the library is `encoded`."""

    @torch.no_grad()
    def encoded(self, encoder: Callable[[Windows], Tensor]) -> "SkillLibrary":
        """A copy that has this encoder's latents."""
        library = copy.copy(self)
        library.latents = encoder(self)
        return library

    def of_styles(self, styles: Tensor, generator: torch.Generator, other: bool = False) -> Tensor:
        """A random window of each of these styles or, where there are any, of the `other` ones."""
        allowed = styles[:, None] == self.style
        if other and len(self.styles.names) > 1:
            allowed = ~allowed
        return torch.multinomial(self.odds * allowed, 1, generator=generator)[:, 0]

    def typical(self, among: Tensor) -> int:
        """Of the recorded windows in a mask, the one whose latent is nearest to their mean."""
        windows = (among & self.is_recorded).nonzero()[:, 0]
        latents = self.latents[windows]
        return int(windows[(latents @ (self.odds[windows] @ latents)).argmax()])

    def typicals(self) -> Tensor:
        """The typical window of each style."""
        return torch.tensor([self.typical(self.style == n) for n in range(len(self.styles.names))])

    def by_style(self, values: Tensor) -> Tensor:
        """From a value for each window to the mean of each style."""
        return self.style.bincount(self.odds * values) / self.style.bincount(self.odds)

    @cached_property
    def classifier(self) -> StyleClassifier:
        clips, styles = self.motions.clips[: self._recorded], self.styles.of_clip[: self._recorded]
        return StyleClassifier(self.motions.character, clips, styles)
