"""The `match` command: moves a character along a path by motion matching."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mocaptk.character.character import Character
from mocaptk.errors import InputError, UsageError
from mocaptk.exports import courses, episodes
from mocaptk.exports.animation import check_suffix, is_video, write_animation
from mocaptk.exports.overwrite import check_output
from mocaptk.matching.controller import Matcher, MatcherSettings
from mocaptk.matching.database import Database
from mocaptk.matching.features import Weights
from mocaptk.matching.playback import follow
from mocaptk.runs.folder.names import StrPath
from mocaptk.runs.sources.clips import choose, current_index, fetch, weights_of
from mocaptk.settings import updated
from mocaptk.store.store import Store


def match(
    store: StrPath,
    path: StrPath,
    out: StrPath,
    *,
    clips: Sequence[str] = (),
    speed: float | None = None,
    settings: Mapping[str, Any] | None = None,
    character: str | None = None,
    physics: bool = False,
    strict: bool = False,
) -> dict[str, Any]:
    """Follow a built-in path or a CSV, and write the motion or a video by the suffix of `out`.

    Returns `out`, `files`, `seconds`, `jumps`, and how closely the path was followed.
    With `physics`, the pretrained tracker plays the matched motion, and the result is that
    simulation, up to any fall. It adds `fell`, `failed_at`, `cause` and the tracking errors.
    """
    if strict and not physics:
        raise UsageError("--strict chooses the physics. Give --physics too, or leave it out.")
    out = Path(out)
    check_suffix(out)
    check_output(out, store=store, inputs=[path])
    if misplaced := sorted(vars(Weights()).keys() & (settings or {}).keys()):
        raise InputError(f"{misplaced[0]} weights the index. Give it to `build-index --set`.")
    chosen = updated(MatcherSettings(), settings or {})
    courses.read_course(str(path), speed, pace=1)  # a mistake in it is found before the slow part

    opened = Store(Path(store), character)
    if physics:
        _check_tracker_fits(opened.character, Path(store))
    played = fetch(opened, choose(opened, clips))
    weights = weights_of(current_index(opened))
    database = Database(opened.character, played, weights, chosen.features)
    course = courses.read_course(str(path), speed, database.pace)
    most_seconds = episodes.MAX_SECONDS if is_video(out) else 2 * courses.MAX_SECONDS
    animation = follow(Matcher(database, 1, chosen.assist), course, most_seconds)
    if physics:
        from mocaptk.pretrained.steering import simulated  # torch is slow to import

        animation = simulated(animation, course, strict)
    courses.warn_if_astray(animation.metrics)
    written = write_animation(animation, out)
    seconds = len(animation.qpos) / opened.character.fps
    return {"out": str(out), "files": written, "seconds": seconds} | animation.metrics


def _check_tracker_fits(character: Character, store: Path) -> None:
    from mocaptk.pretrained.tracker import fits

    if not fits(character):
        raise InputError.at(
            store,
            f"--physics needs the default humanoid, and these clips are on {character.name}. Give "
            "--character default, both to `ingest` and here, or use `train steer`.",
        )
