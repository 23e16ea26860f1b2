"""Films a clip or a policy."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mocaptk import files
from mocaptk.arrays import Bytes
from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.errors import InputError
from mocaptk.names import spelled
from mocaptk.render.figures import character_figure, skeleton_figure
from mocaptk.render.film import Film
from mocaptk.render.footage import Footage
from mocaptk.render.props import staged
from mocaptk.render.views import check_cameras
from mocaptk.render.writers import WRITERS
from mocaptk.stages import progress
from mocaptk.stages.kinds import StrPath, is_run
from mocaptk.stages.overwrite import check_output
from mocaptk.stages.perform import MAX_SECONDS, Choices, check_seconds, open_run, perform
from mocaptk.stages.takes import Take
from mocaptk.store.store import Store

_LOOP_SECONDS = 6.0


def export_video(
    source: StrPath,
    out: StrPath,
    *,
    clip: str | None = None,
    store: StrPath | None = None,
    path: StrPath | None = None,
    speed: float | None = None,
    script: StrPath | None = None,
    push: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    cameras: str | Sequence[str] = (),
    plots: str | Sequence[str] = (),
    reward: bool | None = None,
    character: str | None = None,
) -> dict[str, Any]:
    """Film a run's policy beside its reference, or a store's clip beside its recording.

    The suffix of `out` chooses `.mp4`, `.gif` or a `.png` strip. A run plays `clip`, which may be
    from another `store`, follows `path` at `speed`, or plays a `script`. It may get a `push` of so
    many N s every 3 s. `cameras` go side by side, `plots` beside them, and a `reward` strip
    underneath: by default, for an external task. Returns `out`, `seconds`, and `unchanged`:
    whether the file was this very film already.
    """
    source, out, choices = (
        Path(source),
        Path(out),
        Choices(clip, store, path, speed, script, seed, push),
    )
    if out.suffix.lower() not in WRITERS:
        raise InputError.at(out, f"cannot film to this format. Use one of: {', '.join(WRITERS)}.")
    check_seconds(seconds)
    cameras, plots = ([each] if isinstance(each, str) else each for each in (cameras, plots))
    run = open_run(source, choices) if is_run(source, character) else None
    check_output(out, run=run, store=store if run else source, inputs=[path, script])
    if run is None:
        choices.check_for_store(source)
        take = Take(_of_clip(Store(source, character), clip, seconds, cameras))
    elif run.method.is_external:
        from mocaptk.stages.external_video import film_external  # torch is slow to import

        take = film_external(run, cameras, seed, seconds or MAX_SECONDS)
        reward = reward is not False
    else:
        check_cameras(cameras)
        played = perform(run, choices, seconds or _LOOP_SECONDS, seconds or MAX_SECONDS)
        take = Take(film_of(played, cameras), played.signals, played.figures)
    film = take.overlaid(bool(reward), plots)
    about = {"out": str(out), "seconds": len(film) / film.fps, "unchanged": write_film(film, out)}
    return about | take.figures


def write_film(film: Footage, out: Path) -> bool:
    """Returns whether the file was this film already, and undamaged."""
    writer = WRITERS[out.suffix.lower()]
    signature = f"mocaptk {version('mocaptk')} {film.fingerprint.hex()[:24]}"
    if out.is_file() and writer.wrote(out.read_bytes(), signature):
        return True
    frames, fps = writer.choose(len(film), film.fps)
    with files.replacing(out) as partial:
        writer.write(
            partial, _shown(film.pictures(frames, writer.size), len(frames)), fps, signature
        )
    return False


def film_of(performance: Performance, cameras: Sequence[str] = ()) -> Film:
    character, reference = performance.character, performance.reference
    lead = staged(performance)
    other = None if reference is None else character_figure(character, reference, "reference", True)
    return Film(lead, other, FPS, performance.marks, cameras)


def _of_clip(store: Store, name: str | None, seconds: float | None, cameras: Sequence[str]) -> Film:
    name = spelled(name or store.only_clip(), store.names)
    frames = slice(max(round((seconds or MAX_SECONDS) * FPS), 2))
    recording = skeleton_figure(store.motion(name), FPS, "recorded").take(frames)
    if name not in store.versions:
        return Film(recording, None, FPS, cameras=cameras)
    character = character_figure(store.character, store.reference(name).qpos[frames], "retargeted")
    return Film(character, recording.facing(character.headings), FPS, cameras=cameras)


def _shown(pictures: Iterator[Bytes], count: int) -> Iterator[Bytes]:
    with progress.bar("video") as show:
        for done, picture in enumerate(pictures, 1):
            yield picture
            show(done / count, f"{done} of {count} frames")
