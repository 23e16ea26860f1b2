"""The built-in points of view, and the steady path of a camera that follows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mocaptk.arrays import Floats
from mocaptk.errors import InputError


class View(NamedTuple):
    azimuth: float
    """Radians from a character's heading, or from a scene's X axis."""
    elevation: float
    """Radians."""


DEFAULT_VIEW = "angle"
VIEWS = {
    "angle": View(np.radians(-58), np.arctan2(0.55, 2.9)),
    "front": View(0.0, np.radians(8)),
    "side": View(np.radians(-90), np.radians(8)),
    "top": View(np.radians(-90), np.radians(89.9)),
}


def check_cameras(names: Sequence[str], own: Iterable[str] = ()) -> None:
    """Each must be a built-in view, or one of a model's `own` cameras."""
    choices = dict.fromkeys([*VIEWS, *own])
    for name in names:
        if name not in choices:
            raise InputError(f"There is no camera {name!r}. Use one of: {', '.join(choices)}.")


def smooth(values: Floats, frames: float, ends: str) -> Floats:
    """With `ends` "extend", steady travel stays steady right up to the first and last frame."""
    margin = int(4 * frames) + 1 if ends == "extend" else 0
    widths = [(margin, margin)] + [(0, 0)] * (values.ndim - 1)
    padded = np.pad(values, widths, "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, frames, 0, mode="reflect")[margin:][: len(values)])
