"""Motion on a character, ready to be written or filmed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mocaptk.arrays import Complexes, Floats
from mocaptk.character.character import Character


@dataclass(frozen=True, eq=False)
class Props:
    """Things of one shape to draw with a character. An array has a row for each frame, or one."""

    shape: str
    """box or capsule."""
    poses: Floats
    """(frames, things, 7)."""
    sizes: Floats
    """(frames, things, 3) as MuJoCo has them."""
    colours: Floats
    """(frames, things, 3)."""


@dataclass(frozen=True, eq=False)
class Animation:
    character: Character
    label: str
    """The caption, such as "simulated"."""
    qpos: Floats
    qvel: Floats
    reference: Floats | None = None
    """The poses that it was meant to take."""
    marks: Complexes = field(default_factory=lambda: np.zeros((1, 0), complex))
    """(frames or 1, points) to draw on the floor."""
    replay: dict[str, Any] = field(default_factory=dict)
    """What it takes to simulate it again: the `mjcf`, `qpos` and `qvel` of its whole scene, and
    `state` and `ctrl`."""
    metrics: dict[str, Any] = field(default_factory=dict)
    """How well it kept to its course, and whether it `fell`."""
    signals: dict[str, Floats] = field(default_factory=dict)
    """For each step: the parts of the observation, `action` and `reward`."""
    props: Props | None = None
    activations: Floats | None = None
    """(frames, muscles)."""
    pushes: Complexes | None = None
    """(frames,) newtons on the trunk."""
