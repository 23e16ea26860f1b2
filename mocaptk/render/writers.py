"""Picture and video files. Each carries a comment, by which it can be recognised later."""

import errno
import math
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image, PngImagePlugin

from mocaptk.arrays import Bytes
from mocaptk.render.footage import Size

_STRIP = 8  # pictures


@dataclass(frozen=True)
class Writer:
    size: Size
    """Of one view."""
    choose: Callable[[int, float], tuple[Sequence[int], float]]
    """From a film's length and rate: the frames to draw, and the rate to show them at."""
    write: Callable[[Path, Iterator[Bytes], float, str], None]
    """Takes the path, the pictures, their rate and the comment."""


def _write_mp4(path: Path, pictures: Iterator[Bytes], fps: float, comment: str) -> None:
    first = next(pictures)
    height, width, _ = first.shape
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-loglevel", "error"]
    command += f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -".split()
    command += ["-c:v", "libx264", "-preset", "superfast", "-crf", "21", "-pix_fmt", "yuv420p"]
    command += ["-metadata", f"comment={comment}", "-movflags", "+faststart", "-f", "mp4"]
    pipe = subprocess.PIPE
    with subprocess.Popen([*command, f"file:{path}"], 0, stdin=pipe, stderr=pipe) as encoder:
        assert encoder.stdin
        with suppress(BrokenPipeError):
            for picture in chain([first], pictures):
                encoder.stdin.write(picture.tobytes())
        complaint = encoder.communicate()[1].decode(errors="replace").strip()
    if encoder.returncode or complaint:
        full = os.strerror(errno.ENOSPC) in complaint or encoder.returncode == -signal.SIGXFSZ
        cause = complaint.splitlines()[0] if complaint else f"status {encoder.returncode}"
        raise OSError(errno.ENOSPC if full else errno.EIO, f"ffmpeg: {cause}")


def _write_gif(path: Path, pictures: Iterator[Bytes], fps: float, comment: str) -> None:
    images = map(Image.fromarray, pictures)
    first = next(images).quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2)
    rest = [image.quantize(palette=first, dither=Image.Dither.NONE) for image in images]
    # A GIF counts in hundredths of a second, so delays vary to keep the true rate.
    delays = np.diff(np.round(np.arange(len(rest) + 2) * 100 / fps)) * 10
    options = {"duration": delays.tolist(), "loop": 0, "comment": comment}
    first.save(path, "GIF", save_all=True, append_images=rest, **options)


def _write_strip(path: Path, pictures: Iterator[Bytes], _: float, comment: str) -> None:
    stack = np.stack(list(pictures))
    is_wide = stack.shape[2] > 1.5 * stack.shape[1]
    rows = np.split(stack, 4 if is_wide else 2)
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", comment)
    Image.fromarray(np.vstack([np.hstack(list(row)) for row in rows])).save(
        path, "PNG", pnginfo=text
    )


def _at_most(limit: float, frames: int, fps: float) -> tuple[Sequence[int], float]:
    step = math.ceil(fps / limit)
    return range(0, frames, step), fps / step


def _spread(frames: int, fps: float) -> tuple[Sequence[int], float]:
    return [round(frame) for frame in np.linspace(0, frames - 1, _STRIP)], fps


WRITERS = {
    ".mp4": Writer((640, 480), partial(_at_most, 60), _write_mp4),
    ".gif": Writer((400, 300), partial(_at_most, 25), _write_gif),
    ".png": Writer((400, 300), _spread, _write_strip),
}
