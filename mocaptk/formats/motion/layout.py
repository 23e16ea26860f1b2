"""What reading takes out of a file, so that motion can be written back as the file had it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mocaptk.motion.motion import Motion


@dataclass(frozen=True)
class FileLayout:
    unit: float
    """Metres per unit of the file."""
    axes: list[list[int]]
    """Rows are our X, Y and Z in the file's axes."""
    channels: str = ""
    """A BVH file's, with commas between joints: x, y, z are positions and X, Y, Z rotations.
    A joint's end in + if its positions are added to its OFFSET, and do not replace that."""
    rest_frame: Motion | None = None
    """The rest pose that was dropped from the start, in metres with Z up."""

    def with_rest_frame(self, motion: Motion) -> Motion:
        """The motion with the dropped frame before it again, if there was one."""
        if self.rest_frame is None:
            return motion
        return replace(
            motion,
            translations=np.concatenate([self.rest_frame.translations, motion.translations]),
            rotations=np.concatenate([self.rest_frame.rotations, motion.rotations]),
        )

    def mirrored(self) -> "FileLayout":
        return replace(self, rest_frame=self.rest_frame and self.rest_frame.mirrored())

    def to_json(self) -> dict[str, Any]:
        """The rest frame is only marked. Save it with the motion, by `with_rest_frame`."""
        return vars(self) | {"rest_frame": self.rest_frame is not None}


def split_layout(saved: dict[str, Any] | None, whole: Motion) -> tuple[Motion, FileLayout | None]:
    """The inverse of `to_json` and `with_rest_frame`. Older stores saved no layout."""
    if saved is None:
        return whole, None
    rest_frame = whole.take(slice(1)) if saved["rest_frame"] else None
    motion = whole.take(slice(1, None)) if rest_frame else whole
    return motion, replace(FileLayout(**saved), rest_frame=rest_frame)
