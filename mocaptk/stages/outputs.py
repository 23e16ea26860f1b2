"""Writes a performance as motion or as a video, whichever a file's suffix asks for."""

from pathlib import Path

from mocaptk.character.performance import Performance
from mocaptk.errors import InputError
from mocaptk.render.writers import WRITERS
from mocaptk.stages.export import MOTION_SUFFIXES, write_motion
from mocaptk.stages.video import film_of, write_film


def is_video(out: Path) -> bool:
    return out.suffix.lower() in WRITERS


def check_suffix(out: Path) -> None:
    if out.suffix.lower() not in (known := [*MOTION_SUFFIXES, *WRITERS]):
        raise InputError.at(out, f"cannot write this format. Use one of: {', '.join(known)}.")


def write_performance(performance: Performance, out: Path) -> list[str]:
    """Returns the files that hold it."""
    if not is_video(out):
        return write_motion(performance, out)
    write_film(film_of(performance), out)
    return [str(out)]
