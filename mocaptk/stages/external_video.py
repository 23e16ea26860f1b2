"""Films one episode of a run in an external environment."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from mocaptk.arrays import Bytes
from mocaptk.errors import InputError, require_extra
from mocaptk.external.making import Gym, make, physics_of
from mocaptk.external.recording import record_episode
from mocaptk.learn.threads import one_thread
from mocaptk.render.picture_film import PictureFilm
from mocaptk.render.scene_film import SceneFilm, own_cameras
from mocaptk.render.scenery import Pose
from mocaptk.render.views import check_cameras
from mocaptk.stages.policy import Policy
from mocaptk.stages.runs import Run, stream_seed
from mocaptk.stages.takes import Take

_USUAL_FPS = 30
_LARGEST = (640, 480)
"""Pixels of a picture that is kept."""


def film_external(run: Run, cameras: Sequence[str], seed: int, seconds: float) -> Take:
    """A MuJoCo scene is drawn here. Any other environment is asked to draw itself."""
    arena, physics = run.task(1, "evaluation", seed), physics_of(run.assignment.probe)
    if physics:
        check_cameras(cameras, own_cameras(physics[0]))
    env = arena.wrapped(run.assignment.probe if physics else _drawing(run, cameras))
    frames: list[Any] = []

    def watch() -> None:
        if physics:
            getattr(env.unwrapped, "_render_callback", lambda: None)()  # it places a goal's marker
        frames.append(Pose.of(*physics) if physics else _picture(env))

    fps = env.metadata.get("render_fps") or _USUAL_FPS
    with one_thread():
        steps, start = max(round(seconds * fps) - 1, 1), stream_seed("evaluation", seed)
        episode = record_episode(env, Policy(run), start, watch, steps)
    film = SceneFilm(physics[0], frames, cameras, fps) if physics else PictureFilm(frames, fps)
    assert episode.rewards is not None
    signals = episode.observations | {"action": episode.actions, "reward": episode.rewards}
    return Take(film, signals, {"return": float(episode.rewards.sum())})


def _drawing(run: Run, cameras: Sequence[str]) -> Gym:
    name, probe = run.plan.env, run.assignment.probe
    if cameras:
        raise InputError(f"{name} draws its own pictures, and has no cameras. Leave out --camera.")
    if "rgb_array" not in probe.metadata.get("render_modes", ()):
        raise InputError(f"{name} cannot be filmed. Give it the render mode rgb_array.")
    if type(probe.unwrapped).__module__.startswith("gymnasium."):
        require_extra("robotics", "pygame-ce", "pygame")
    for key, value in (
        ("SDL_VIDEODRIVER", "dummy"),
        ("SDL_AUDIODRIVER", "dummy"),
        ("PYGAME_HIDE_SUPPORT_PROMPT", "1"),
    ):
        os.environ.setdefault(key, value)
    return make(name, render_mode="rgb_array")


def _picture(env: Gym) -> Bytes:
    image = Image.fromarray(np.asarray(env.render(), np.uint8)).convert("RGB")
    image.thumbnail(_LARGEST)
    return np.asarray(image)
