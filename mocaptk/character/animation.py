"""Motion on a character, ready to be exported or rendered."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mocaptk.arrays import Complexes, Floats
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip


@dataclass(frozen=True, eq=False)
class Props:
    """Rigid objects of one shape, which are drawn with a character."""

    shape: str
    """A MuJoCo primitive, such as "box"."""
    poses: Floats
    """(frames, objects, 7) positions and quaternions."""
    sizes: Floats
    """(1, objects, 3) MuJoCo geom sizes."""
    colours: Floats
    """(frames or 1, objects, 3) RGB from 0 to 1."""


@dataclass(frozen=True, eq=False)
class Animation:
    character: Character
    label: str
    """The caption, such as "simulated"."""
    qpos: Floats
    qvel: Floats
    reference: Floats | None = None
    """The reference poses that it tracked."""
    clip: Clip | None = None
    """The clip that it imitates, if there is just one."""
    first_frame: int | None = None
    """Where in `clip.play` it starts, if it follows that frame by frame."""
    marks: Complexes = field(default_factory=lambda: np.zeros((1, 0), complex))
    """(frames or 1, points) to draw on the floor."""
    replay: dict[str, Any] = field(default_factory=dict)
    """What is needed to simulate it again: the `mjcf`, `qpos` and `qvel` of its whole scene, and
    `state` and `ctrl`."""
    metrics: dict[str, Any] = field(default_factory=dict)
    """How well it followed its course, and whether it `fell`."""
    signals: dict[str, Floats] = field(default_factory=dict)
    """For each step: the parts of the observation, `action` and `reward`."""
    props: Props | None = None
    activations: Floats | None = None
    """(frames, muscles)."""
    pushes: Complexes | None = None
    """(frames,) newtons on the trunk."""

    @property
    def real_frames(self) -> int:
        """A simulation that diverges is put back to rest at time 0, and ends. That is no frame."""
        frames = len(self.qpos)
        return frames - bool(self.replay and frames > 1 and self.replay["state"][-1, 0] == 0)
