"""All that a CALM run can do: its windows, sorted into styles."""

from functools import cached_property

import torch
from torch import Tensor

from mocaptk.character.character import Character
from mocaptk.envs.library import Library
from mocaptk.envs.recognition import Recogniser
from mocaptk.envs.styles import Styles
from mocaptk.envs.windows import Windows


class Repertoire(Windows):
    def __init__(
        self,
        character: Character,
        library: Library,
        seconds: float,
        styles: Styles,
        weights: Tensor,
    ) -> None:
        """A clip that has the name of an earlier one is a bent copy of it."""
        self.weights = weights * torch.tensor(styles.shares())
        super().__init__(library, seconds, self.weights)
        self.character, self.library, self.styles = character, library, styles
        self.style = torch.tensor(styles.of_clip)[library.clip]
        """(windows,)."""
        self._recorded = len({clip.name for clip in library.clips})
        self.is_recorded = library.clip < self._recorded
        """(windows,)."""
        self.paces = self.by_style(self.velocity.abs())
        """(styles,) how fast each travels, in m/s."""

    def of_styles(self, styles: Tensor, generator: torch.Generator, other: bool = False) -> Tensor:
        """A random window of each of these or, where there are any, of the `other` styles."""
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
        """(styles,) a window for each."""
        return torch.tensor([self.typical(self.style == n) for n in range(len(self.styles.names))])

    def by_style(self, values: Tensor) -> Tensor:
        """From (windows,) to the mean of each style."""
        return self.style.bincount(self.odds * values) / self.style.bincount(self.odds)

    @cached_property
    def recogniser(self) -> Recogniser:
        recorded = slice(self._recorded)
        return Recogniser(
            self.character, self.library.clips[recorded], self.styles.of_clip[recorded]
        )
