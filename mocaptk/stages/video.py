"""Films a clip or a policy."""

import hashlib
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mocaptk import files
from mocaptk.arrays import Bytes
from mocaptk.character.reference import FPS
from mocaptk.errors import InputError, UsageError
from mocaptk.render.figures import character_figure, skeleton_figure
from mocaptk.render.film import Film
from mocaptk.render.writers import WRITERS
from mocaptk.stages import progress
from mocaptk.stages.kinds import StrPath, check_output, is_run
from mocaptk.store.store import Store

MAX_SECONDS = 600
_LOOP_SECONDS = 6.0


def export_video(
    source: StrPath,
    out: StrPath,
    *,
    clip: str | None = None,
    seconds: float | None = None,
    character: str | None = None,
) -> dict[str, Any]:
    """Film a run's policy beside its reference, or a store's clip beside its recording.

    The suffix of `out` chooses `.mp4`, `.gif` or a `.png` strip. Returns `out`, `seconds`, and
    `unchanged`: whether the file was this very film already.
    """
    path, out = Path(source), Path(out)
    writer = WRITERS.get(out.suffix.lower())
    if writer is None:
        raise InputError.at(out, f"cannot film to this format. Use one of: {', '.join(WRITERS)}.")
    check_seconds(seconds)
    check_output(out)
    if is_run(path, character):
        film = _of_run(path, clip, seconds)
    else:
        film = _of_clip(Store(path, character), clip, seconds)

    digest = hashlib.sha256(b"".join(figure.qpos.tobytes() for figure in film.figures))
    signature = f"mocaptk {version('mocaptk')} {digest.hexdigest()[:24]}"
    unchanged = out.is_file() and signature.encode() in out.read_bytes()
    if not unchanged:
        frames = writer.choose(len(film))
        with files.replacing(out) as partial:
            writer.write(
                partial, _shown(film.pictures(frames, writer.size), len(frames)), FPS, signature
            )
    return {"out": str(out), "seconds": len(film) / FPS, "unchanged": unchanged}


def check_seconds(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds <= MAX_SECONDS:
        raise UsageError(f"seconds must be above 0 and at most {MAX_SECONDS}, not {seconds}.")


def _frames(seconds: float) -> int:
    return max(round(seconds * FPS), 2)


def _of_run(path: Path, name: str | None, seconds: float | None) -> Film:
    from mocaptk.stages.evaluate import one_episode  # torch is slow to import
    from mocaptk.stages.runs import Run

    run = Run(path)
    episode, clip = one_episode(run, name, 0, _frames(seconds or _LOOP_SECONDS) - 1)
    qpos = episode.qpos[0, : _frames(seconds or MAX_SECONDS)]
    reference = clip.play(episode.first_frames[0], len(qpos))
    imitated = character_figure(run.character, reference.qpos, "reference", blue=True)
    return Film(character_figure(run.character, qpos, "simulated"), imitated, FPS)


def _of_clip(store: Store, name: str | None, seconds: float | None) -> Film:
    name = name or store.only_clip()
    frames = slice(_frames(seconds or MAX_SECONDS))
    recording = skeleton_figure(store.motion(name), FPS, "recorded").take(frames)
    if name not in store.versions:
        return Film(recording, None, FPS)
    character = character_figure(store.character, store.reference(name).qpos[frames], "retargeted")
    return Film(character, recording.facing(character.headings), FPS)


def _shown(pictures: Iterator[Bytes], count: int) -> Iterator[Bytes]:
    with progress.bar("video") as show:
        for done, picture in enumerate(pictures, 1):
            yield picture
            show(done / count, f"{done} of {count} frames")
