"""Widens the recordings, so that the tracker copes with other actors, poor capture and falls."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.flight import slowed
from mocaptk.character.reference import Reference
from mocaptk.envs.dataset import MotionDataset
from mocaptk.matching.controller import MatcherSettings
from mocaptk.matching.database import STANDING, Database
from mocaptk.motion.rotations import length
from mocaptk.pretrained.steering import randomly_steered
from mocaptk.pretrained.tracker import as_reference
from mocaptk.retarget import regrounded
from mocaptk.retarget.edit.get_up import get_up, lying_angles, rejoin, standing
from mocaptk.retarget.edit.splice import spliced, transition_costs
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import FINE, Scene

_WINDOW_SECONDS = (2.5, 5.0)
_FASTEST = 1.25
_RUNNING = 2.0  # m/s


def widened(dataset: MotionDataset) -> list[Reference]:
    made = Variations(dataset, np.random.default_rng(0))
    return [
        *(clip.reference for clip in dataset.clips),
        *made.speeds(1800),
        *made.noisy(900),
        *made.splices(300),
        *made.matched(10, 20),
        *made.floor_starts(300),
    ]


def liveliness(character: Character, reference: Reference) -> Floats:
    """About 1 for each frame of a walk, and several times that for a jump, a kick or a spin."""
    lifts = character.place(reference.qpos).clearance[:, character.feet]
    rising, spin = np.abs(reference.qvel[:, 2]), length(reference.qvel[:, 3:6])
    return np.asarray(0.2 + 3 * rising + 0.4 * spin + 4 * lifts.max(axis=1)).clip(max=8)


class Variations:
    """Most are made from short windows of the recordings, and the lively ones are preferred."""

    def __init__(self, dataset: MotionDataset, random: np.random.Generator) -> None:
        self._dataset, self._character, self._random = dataset, dataset.character, random
        references = [clip.reference for clip in dataset.clips]
        self._places = [(each, frame) for each in references for frame in range(each.frames)]
        self._odds = np.concatenate(
            [liveliness(self._character, each) for each in references]
        ).cumsum()

    def _window(self) -> Reference:
        drawn = np.searchsorted(self._odds, self._random.uniform(0, self._odds[-1]))
        reference, middle = self._places[int(drawn)]
        half = round(self._random.uniform(*_WINDOW_SECONDS) * reference.fps / 2)
        return reference.take(slice(max(middle - half, 0), middle + half))

    def speeds(self, count: int) -> Iterator[Reference]:
        for _ in range(count):
            yield slowed(self._window(), _FASTEST ** self._random.uniform(-1, 1))

    def noisy(self, count: int) -> Iterator[Reference]:
        """As if estimated from a phone's video: joints jitter, and are biased, and the root drifts.

        The feet then slide, and the lowest point stays as high as it was.
        """
        character = self._character
        on_legs = character.moved_by[character.feet].any(axis=0)
        for _ in range(count):
            window, level = self._window(), self._random.uniform(0.2, 1)
            qpos = window.qpos.astype(float)
            hinges = qpos[:, 7:]
            hinges += level * self._noise(hinges, 0.05) * np.where(on_legs, 0.015, 0.04)
            hinges += level * self._noise(hinges, 0.7) * np.where(on_legs, 0.05, 0.15)
            hinges.clip(*character.limits.T, out=hinges)
            qpos[:, :2] += level * 0.04 * self._noise(qpos[:, :2], 0.6)
            tilt = Rotation.from_rotvec(level * 0.035 * self._noise(qpos[:, :3], 0.7))
            root = tilt * Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
            qpos[:, 3:7] = root.as_quat(scalar_first=True)
            old, new = (character.place(q).clearance.min(axis=1) for q in (window.qpos, qpos))
            qpos[:, 2] += gaussian_filter1d(old - new, 1)
            yield Reference.from_poses(window.fps, qpos, window.contacts)

    def _noise(self, like: Floats, seconds: float) -> Floats:
        """Of unit variance, and smooth over about this time."""
        width = seconds * self._character.fps
        smooth = gaussian_filter1d(self._random.normal(size=like.shape), width, axis=0, mode="wrap")
        return np.asarray(smooth * np.sqrt(2 * np.sqrt(np.pi) * width))

    def splices(self, count: int) -> Iterator[Reference]:
        """A window goes on as whichever of a few others comes nearest to it."""
        for _ in range(count):
            first, others = self._window(), [self._window() for _ in range(6)]
            late = first.take(slice(first.frames // 2, None))
            costs = [transition_costs(self._character, late, o)[:, : o.frames // 2] for o in others]
            best = int(np.argmin([each.min() for each in costs]))
            leave, enter = divmod(int(costs[best].argmin()), costs[best].shape[1])
            before = first.take(slice(first.frames // 2 + leave + 1))
            joined = spliced(before, others[best].take(slice(enter, None)))
            yield regrounded(self._character, joined.qpos)

    def matched(self, databases: int, each: int) -> Iterator[Reference]:
        """Motion matching under random commands, over every run and a few of the walks."""
        runs = [clip for clip in self._dataset.clips if clip.speed >= _RUNNING]
        walks = [clip for clip in self._dataset.clips if STANDING < clip.speed < _RUNNING]
        for _ in range(databases):
            chosen = self._random.choice(len(walks), 40, replace=False)
            clips, settings = [*runs, *(walks[number] for number in chosen)], MatcherSettings()
            database = Database(self._character, clips, self._dataset.weights, settings.features)
            yield from randomly_steered(database, each, settings.assist, self._random)[0]

    def floor_starts(self, count: int) -> Iterator[Reference]:
        """From where a shove has left the body, it gets up, stands, and goes into a window."""
        for pose in self._fallen(count):
            up, window = get_up(self._character, pose), self._window()
            pause = standing(self._character, up[-1], self._random.uniform(0.1, 1))
            lead, _ = rejoin(self._character, pause[-1], window, 0)
            yield as_reference(np.vstack([up, pause, lead[1:]]))

    def _fallen(self, count: int) -> Floats:
        character, fps = self._character, self._character.fps
        starts = [self._window() for _ in range(count)]
        qpos, qvel = (np.array([getattr(s, name)[0] for s in starts]) for name in ("qpos", "qvel"))
        qvel[:, :2] += self._random.normal(0, 1.2, (count, 2))
        sim = CpuSimulator(Scene(character, FINE), count)
        sim.reset(torch.arange(count), torch.as_tensor(qpos), torch.as_tensor(qvel))
        poses = []
        for share in np.linspace(-0.5, 2.5, 3 * fps).clip(0, 1):
            sim.step(torch.as_tensor(qpos[:, 7:] + share * (lying_angles(character) - qpos[:, 7:])))
            poses.append(sim.state().qpos.numpy().astype(float))
        # Some have not quite come to rest.
        times = self._random.integers(fps * 3 // 2, len(poses), count)
        fallen = np.array(poses)[times, np.arange(count)]
        return np.asarray(fallen[fallen[:, 2] < 0.3])
