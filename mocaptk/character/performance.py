"""Motion on a character, ready to be written or filmed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mocaptk.arrays import Complexes, Floats
from mocaptk.character.character import Character


@dataclass(frozen=True, eq=False)
class Performance:
    character: Character
    label: str
    """How it came about, in a word."""
    qpos: Floats
    qvel: Floats
    reference: Floats | None = None
    """The poses that it was meant to take."""
    marks: Complexes = field(default_factory=lambda: np.zeros((1, 0), complex))
    """(frames or 1, points) to draw on the floor."""
    replay: dict[str, Floats] = field(default_factory=dict)
    """What it takes to simulate it again."""
    figures: dict[str, Any] = field(default_factory=dict)
    """How well it kept to its course, and whether it `fell`."""
    signals: dict[str, Floats] = field(default_factory=dict)
    """For each step: the parts of the observation, `action`, `reward`, and what a discriminator
    is shown as `judged`."""
