"""Makes a video of one episode of a run in a Gymnasium environment."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from PIL import Image

from mocaptk.envs.gym.recording import GymRecorder, reporting
from mocaptk.errors import InputError
from mocaptk.evaluation.base import EpisodeRequest
from mocaptk.exports.video import Video
from mocaptk.learn.threads import one_thread
from mocaptk.render.scene.camera import check_cameras
from mocaptk.render.scene.model import Pose
from mocaptk.render.video.image_video import ImageVideo
from mocaptk.render.video.scene_video import SceneVideo, own_cameras
from mocaptk.runs.run import Run

_LARGEST = (640, 480)
"""An environment's own pictures are shrunk to fit in this many pixels."""


def gym_video(run: Run, cameras: Sequence[str], seed: int, seconds: float) -> Video:
    request = EpisodeRequest(run.config(1, "evaluation", seed).seed, seconds, seconds)
    playback = run.evaluator.open(run.policy, request)
    recorder = playback.result()
    assert isinstance(recorder, GymRecorder)
    if physics := recorder.physics:
        check_cameras(cameras, own_cameras(physics[0]))
    elif cameras:
        raise InputError(
            f"{run.plan.env} draws its own pictures, and has no cameras. Leave out --camera."
        )
    with one_thread():
        frames = [frame_of(recorder) for _ in chain([None], playback.frames)]
    fps, episode = recorder.fps, recorder.episode()
    source = SceneVideo(physics[0], frames, cameras, fps) if physics else ImageVideo(frames, fps)
    assert episode.rewards is not None
    signals = episode.observations | {"action": episode.actions, "reward": episode.rewards}
    return Video(source, signals, {"return": float(episode.rewards.sum())})


def frame_of(recorder: GymRecorder) -> Any:
    """The `Pose` of its MuJoCo scene, with the goal in place, or else its own picture."""
    if recorder.physics:
        place_goal_marker = getattr(recorder.env.unwrapped, "_render_callback", lambda: None)
        place_goal_marker()
        return Pose.of(*recorder.physics)
    with reporting():
        image = Image.fromarray(np.asarray(recorder.env.render(), np.uint8)).convert("RGB")
    image.thumbnail(_LARGEST)
    return np.asarray(image)
