"""A video of images that an environment has rendered itself."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageOps

from mocaptk.arrays import Bytes
from mocaptk.render.scene.camera import Size
from mocaptk.render.video.frame_source import digest
from mocaptk.render.video.text import PAPER


class ImageVideo:
    def __init__(self, pictures: Sequence[Bytes], fps: float) -> None:
        """Each image is RGB, RGBA or grey, from 0 to 255."""
        self.fps, self._pictures = fps, pictures
        self.fingerprint = digest(fps, *pictures)

    def __len__(self) -> int:
        return len(self._pictures)

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        """Scale each image to fit, and centre it."""
        for frame in frames:
            image = Image.fromarray(np.asarray(self._pictures[frame], np.uint8)).convert("RGB")
            yield np.asarray(ImageOps.pad(image, size, Image.Resampling.BICUBIC, PAPER))
