"""Writes a page that holds its own motion and plays by itself, with no server."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import viser

from mocaptk import files
from mocaptk.character.animation import Animation
from mocaptk.names import spelled
from mocaptk.store.store import Store
from mocaptk.viewer.figures import CharacterFigure
from mocaptk.viewer.scene import Scene
from mocaptk.viewer.server import listening
from mocaptk.viewer.store import clip_tracks
from mocaptk.viewer.tracks import Track, animation_track, character_track, show

if TYPE_CHECKING:
    from mocaptk.runs.run import Run

_NO_FADE = "<style>canvas{opacity:1!important}</style>"
"""Viser fades its canvas out whenever it rewinds, which would flash white at every loop."""
_Frame = TypeVar("_Frame")


def write_clip(store: Store, name: str | None, seconds: float, out: Path) -> dict[str, Any]:
    name = spelled(name or store.only_clip(), store.names)
    with listening() as server:
        tracks = clip_tracks(scene := Scene(server), store, name)
        return _write_tracks(server, scene, tracks, min(seconds, tracks[-1].seconds), out)


def write_animation(animation: Animation, out: Path) -> dict[str, Any]:
    with listening() as server:
        scene, character = Scene(server), animation.character
        tracks = [lead := animation_track(scene, animation)]
        if animation.reference is not None:
            figure = CharacterFigure(scene, "reference", character, blue=True)
            tracks.insert(0, character_track(figure, animation.reference, character.fps))
        scene.aim([lead.figure], lead.heading)
        return _write_tracks(server, scene, tracks, lead.seconds, out) | animation.metrics


def write_gym_episode(run: "Run", seed: int, seconds: float, out: Path) -> dict[str, Any]:
    from mocaptk.learn.threads import one_thread  # torch is slow to import
    from mocaptk.viewer.gym import GymLive

    with listening() as server, one_thread():
        live = GymLive(Scene(server), run)
        steps = live.start(run.policy, seed, max(round(seconds * live.fps) - 1, 1))
        result = _write(server, chain([None], steps), lambda _: live.show(), live.fps, out)
        return result | {"return": live.earned}


def _write_tracks(
    server: viser.ViserServer, scene: Scene, tracks: Sequence[Track], seconds: float, out: Path
) -> dict[str, Any]:
    fps = tracks[-1].fps
    frames = range(round(seconds * fps) + 1)
    return _write(server, frames, lambda frame: show(scene, tracks, frame / fps), fps, out)


def _write(
    server: viser.ViserServer,
    frames: Iterable[_Frame],
    draw: Callable[[_Frame], None],
    fps: float,
    out: Path,
) -> dict[str, Any]:
    """Returns the result of `export_video`."""
    recording, count = server.get_scene_serializer(), 0
    for frame in frames:
        draw(frame)
        recording.insert_sleep(1 / fps)
        count += 1
    content = recording.as_html().replace("<head>", f"<head>{_NO_FADE}", 1).encode()
    if not (unchanged := out.is_file() and out.read_bytes() == content):
        files.write(out, content)
    return {"out": str(out), "seconds": count / fps, "unchanged": unchanged}
