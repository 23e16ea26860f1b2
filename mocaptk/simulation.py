"""The default humanoid playing a recording under the pretrained tracker, stepped from Python."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mocaptk.arrays import Floats
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.events import Pushes
from mocaptk.errors import InputError
from mocaptk.evaluation.mimic import MimicEvaluator
from mocaptk.evaluation.recorder import Recorder
from mocaptk.evaluation.recovery import RecoveringEpisode
from mocaptk.exports.animation import check_suffix, write_animation
from mocaptk.exports.episodes import MAX_PUSH
from mocaptk.exports.overwrite import check_output
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.learn.threads import one_thread
from mocaptk.pretrained.getting_up import get_up_and_rejoin
from mocaptk.pretrained.tracker import tracker_policy, tracker_task
from mocaptk.runs.folder.names import StrPath
from mocaptk.settings import check_seed
from mocaptk.stages.simulate.recordings import Recording, read_recording


class Simulation:
    """After a fall it gets up, and plays the rest of the recording from where it then stands."""

    def __init__(self, recording: Recording, config: EnvConfig) -> None:
        task = replace(tracker_task([recording.reference]), events={"push": Pushes})
        self._source, self._env = recording.path, task.make(config)
        self._env.start_at(first := task.motions.first, first)
        self._recorder = recorder = Recorder(self._env, signals=False)
        self._episode = RecoveringEpisode(
            recorder, get_up_and_rejoin, lambda: MimicEvaluator(task).animation(recorder, 0)
        )
        self._frames = self._episode.play(tracker_policy().act, math.inf, math.inf)

    @property
    def qpos(self) -> Floats:
        """(7 + hinges,): the root's position and w, x, y, z quaternion, then the angles."""
        return self._env.sim.state().qpos[0].numpy()

    @property
    def qvel(self) -> Floats:
        return self._env.sim.state().qvel[0].numpy()

    @property
    def falls(self) -> list[float]:
        """The second at which each fall began."""
        return list(self._episode.falls)

    def push(self, impulse: ArrayLike) -> None:
        """Push the chest with (x, y) N s, spread over 0.2 s that begin after the next step.

        It replaces any push that is under way.
        """
        vector = np.asarray(impulse)
        is_pair = vector.shape == (2,) and vector.dtype.kind in "iuf"
        if not (is_pair and np.hypot(*vector) <= MAX_PUSH):
            raise InputError(f"An impulse is (x, y) in N s, and at most {MAX_PUSH} in all.")
        self._env.part(Pushes).begin(complex(*vector))

    def step(self) -> bool:
        """Simulate one control step. Returns False once the recording ends, or it gives up."""
        with one_thread():
            return next(self._frames, False) is None

    def save(self, out: StrPath) -> None:
        """Write all that it has played, as the character's motion or a video by the suffix."""
        check_suffix(Path(out))
        check_output(Path(out), inputs=[self._source])
        if not self._recorder.steps:
            raise InputError.at(out, "there is nothing to save yet. Call step first.")
        write_animation(self._episode.animation(), Path(out))


def load_simulation(
    path: StrPath,
    *,
    strict: bool = False,
    seed: int = 0,
    unit: str | float | None = None,
    up: str | None = None,
    fps: float | None = None,
    rig: StrPath | None = None,
) -> Simulation:
    """A simulated character at the start of a recording. The options are those of `simulate`."""
    check_seed(seed)
    options = ReadOptions.parse(unit, up, fps, None if rig is None else Path(rig))
    return Simulation(read_recording(Path(path), options), EnvConfig(1, seed, strict))
