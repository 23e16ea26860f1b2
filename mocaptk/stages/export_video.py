"""The `export-video` command: makes a video of a clip or a policy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocaptk.errors import InputError, UsageError, require_extra
from mocaptk.exports.episodes import MAX_SECONDS, EpisodeOptions, check_seconds, open_run, play
from mocaptk.exports.video import Video, video_of, write_video
from mocaptk.names import spelled
from mocaptk.render.scene.camera import check_cameras
from mocaptk.render.scene.figures import character_figure, skeleton_figure
from mocaptk.render.video.character_video import CharacterVideo
from mocaptk.render.video.writers import WRITERS
from mocaptk.runs.folder.names import StrPath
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
    """Make a video of a policy beside its reference, or of a store's clip beside its recording.

    The suffix of `out` chooses `.mp4`, `.gif`, a `.png` strip, or an `.html` page in 3D. A run
    plays `clip`, which may be from another `store`, follows `path` at `speed`, or plays a `script`.
    `push` is the impulse in N s of a push every 3 s. `cameras` go side by side and `plots` beside
    them. `reward` adds a strip underneath, which a Gymnasium task has by default. Returns `out`,
    `seconds`, and `unchanged`: whether the file already held this same video.
    """
    source, out = Path(source), Path(out)
    options = EpisodeOptions(clip, store, path, speed, script, seed, push)
    if is_page := out.suffix.lower() == ".html":
        if cameras or plots or reward:
            raise UsageError(
                "A page has a free camera, and no plots. Leave out --camera, --plot and --reward."
            )
        require_extra("viewer", "viser")
    elif out.suffix.lower() not in WRITERS:
        raise InputError.at(
            out, f"cannot write video in this format. Use one of: {', '.join(WRITERS)}, .html."
        )
    check_seconds(seconds)
    cameras, plots = ([each] if isinstance(each, str) else each for each in (cameras, plots))
    run = open_run(source, out, options, character)
    lengths = seconds or _LOOP_SECONDS, seconds or MAX_SECONDS
    if is_page:
        from mocaptk.viewer import standalone

        if run is None:
            return standalone.write_clip(Store(source, character), clip, lengths[1], out)
        if run.method.is_gym:
            return standalone.write_gym_episode(run, seed, lengths[1], out)
        return standalone.write_animation(play(run, options, *lengths, gets_up=bool(push)), out)
    if run is None:
        video = Video(_of_clip(Store(source, character), clip, seconds, cameras))
    elif run.method.is_gym:
        from mocaptk.exports.gym_video import gym_video  # torch is slow to import

        video = gym_video(run, cameras, seed, seconds or MAX_SECONDS)
        reward = reward is not False
    else:
        check_cameras(cameras)
        played = play(run, options, *lengths, reward=bool(reward or plots), gets_up=bool(push))
        video = Video(video_of(played, cameras), played.signals, played.metrics)
    frames = video.overlaid(bool(reward), plots)
    unchanged = write_video(frames, out)
    return {
        "out": str(out),
        "seconds": len(frames) / frames.fps,
        "unchanged": unchanged,
    } | video.metrics


def _of_clip(
    store: Store, name: str | None, seconds: float | None, cameras: Sequence[str]
) -> CharacterVideo:
    name = spelled(name or store.only_clip(), store.names)
    fps = store.character.fps
    frames = slice(max(round((seconds or MAX_SECONDS) * fps), 2))
    recording = skeleton_figure(store.motion(name), fps, "recorded", frames)
    if name not in store.versions:
        return CharacterVideo(recording, None, fps, cameras=cameras)
    character = character_figure(store.character, store.reference(name).qpos[frames], "retargeted")
    recording = recording._replace(headings=character.headings)  # a skeleton has no forward axis
    return CharacterVideo(character, recording, fps, cameras=cameras)
