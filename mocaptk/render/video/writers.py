"""Writes MP4, GIF and PNG files. A signature and checksum at the end identify an unchanged one."""

import errno
import math
import os
import signal
import struct
import subprocess
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image

from mocaptk.arrays import Bytes
from mocaptk.render.scene.camera import Size

_STRIP = 8  # frames in a PNG


@dataclass(frozen=True)
class Writer:
    size: Size
    """The size of one view."""
    choose: Callable[[int, float], tuple[Sequence[int], float]]
    """Maps a video's length and rate to the frames to draw and the rate to play them at."""
    encode: Callable[[Path, Iterator[Bytes], float], None]
    """Takes the path, the pictures and their rate."""
    comment: Callable[[bytes], bytes]
    """Wraps text in a block that players of the format skip."""
    terminator: bytes = b""
    """The bytes with which a file of this format must end."""

    def write(self, path: Path, pictures: Iterator[Bytes], fps: float, signature: str) -> None:
        self.encode(path, pictures, fps)
        body = path.read_bytes().removesuffix(self.terminator)
        path.write_bytes(body + self._ending(body, signature))

    def wrote(self, content: bytes, signature: str) -> bool:
        """Whether this is a file that `write` gave that signature, whole and undamaged."""
        body = content[: -len(self._ending(b"", signature))]
        return content.endswith(self._ending(body, signature))

    def _ending(self, body: bytes, signature: str) -> bytes:
        return self.comment(f"{signature} {zlib.crc32(body):08x}".encode()) + self.terminator


def _write_mp4(path: Path, pictures: Iterator[Bytes], fps: float) -> None:
    first = next(pictures)
    height, width, _ = first.shape
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-loglevel", "error"]
    command += f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -".split()
    command += ["-c:v", "libx264", "-preset", "superfast", "-crf", "21", "-pix_fmt", "yuv420p"]
    command += ["-movflags", "+faststart", "-f", "mp4"]
    pipe = subprocess.PIPE
    with subprocess.Popen([*command, f"file:{path}"], 0, stdin=pipe, stderr=pipe) as encoder:
        assert encoder.stdin
        with suppress(BrokenPipeError):
            for picture in chain([first], pictures):
                encoder.stdin.write(picture.tobytes())
        stderr = encoder.communicate()[1].decode(errors="replace").strip()
    if encoder.returncode or stderr:
        full = os.strerror(errno.ENOSPC) in stderr or encoder.returncode == -signal.SIGXFSZ
        cause = stderr.splitlines()[0] if stderr else f"status {encoder.returncode}"
        raise OSError(errno.ENOSPC if full else errno.EIO, f"ffmpeg: {cause}")


def _write_gif(path: Path, pictures: Iterator[Bytes], fps: float) -> None:
    images = map(Image.fromarray, pictures)
    first = next(images).quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2)
    rest = [image.quantize(palette=first, dither=Image.Dither.NONE) for image in images]
    # A GIF counts in hundredths of a second, so delays vary to keep the true rate.
    delays = np.diff(np.round(np.arange(len(rest) + 2) * 100 / fps)) * 10
    options = {"duration": delays.tolist(), "loop": 0}
    first.save(path, "GIF", save_all=True, append_images=rest, **options)


def _write_strip(path: Path, pictures: Iterator[Bytes], _: float) -> None:
    stack = np.stack(list(pictures))
    is_wide = stack.shape[2] > 1.5 * stack.shape[1]
    rows = np.split(stack, 4 if is_wide else 2)
    Image.fromarray(np.vstack([np.hstack(list(row)) for row in rows])).save(path, "PNG")


def _mp4_comment(text: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(text), b"free") + text


def _gif_comment(text: bytes) -> bytes:
    return b"!\xfe" + bytes([len(text)]) + text + b"\0"


def _png_comment(text: bytes) -> bytes:
    return _png_chunk(b"tEXt", b"Comment\0" + text)


def _png_chunk(kind: bytes, data: bytes = b"") -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _at_most(limit: float, frames: int, fps: float) -> tuple[Sequence[int], float]:
    step = math.ceil(fps / limit)
    return range(0, frames, step), fps / step


def _spread(frames: int, fps: float) -> tuple[Sequence[int], float]:
    return [round(frame) for frame in np.linspace(0, frames - 1, _STRIP)], fps


WRITERS = {
    ".mp4": Writer((640, 480), partial(_at_most, 60), _write_mp4, _mp4_comment),
    ".gif": Writer((400, 300), partial(_at_most, 25), _write_gif, _gif_comment, b";"),
    ".png": Writer((400, 300), _spread, _write_strip, _png_comment, _png_chunk(b"IEND")),
}
