"""Writes an animation as motion or as a video, whichever a file's suffix asks for."""

from pathlib import Path

from mocaptk.character.animation import Animation
from mocaptk.errors import InputError
from mocaptk.exports.motion import MOTION_SUFFIXES, write_motion
from mocaptk.exports.video import video_of, write_video
from mocaptk.render.video.writers import WRITERS

SUFFIXES = (*MOTION_SUFFIXES, *WRITERS)


def is_video(out: Path) -> bool:
    return out.suffix.lower() in WRITERS


def check_suffix(out: Path, *others: str) -> None:
    if out.suffix.lower() not in (known := [*SUFFIXES, *others]):
        raise InputError.at(out, f"cannot write this format. Use one of: {', '.join(known)}.")


def write_animation(animation: Animation, out: Path) -> list[str]:
    """Returns the files that hold it."""
    if not is_video(out):
        return write_motion(animation, out)
    write_video(video_of(animation), out)
    return [str(out)]
