"""Things to film: a character, or a recording's bare skeleton."""

from dataclasses import dataclass, replace

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import resample
from mocaptk.motion.rotations import frame, heading, length, to_quaternions

_BLUE = np.array([0.36, 0.6, 0.86])


@dataclass(frozen=True)
class Figure:
    label: str
    model: mujoco.MjModel
    """All of its top-level bodies are on free joints."""
    colours: Floats
    """(geoms, 3) from 0 to 1."""
    qpos: Floats
    """(frames, nq)."""
    centres: Floats
    """(frames, 3) what a camera should follow."""
    headings: Floats
    """(frames,) radians, unwrapped."""
    size: float
    """Metres: about how tall it stands."""

    def take(self, frames: slice) -> "Figure":
        return replace(
            self,
            qpos=self.qpos[frames],
            centres=self.centres[frames],
            headings=self.headings[frames],
        )

    def facing(self, headings: Floats) -> "Figure":
        """A skeleton does not know which way it faces, but its retargeted twin does."""
        return replace(self, headings=headings)

    @property
    def colour(self) -> Floats:
        """The commonest."""
        colours, counts = np.unique(self.colours, axis=0, return_counts=True)
        return np.asarray(colours[np.argmax(counts * (0.1 + colours.max(axis=1)))])


def character_figure(character: Character, qpos: Floats, label: str, blue: bool = False) -> Figure:
    """In its own colours, or in shades of blue to mark it as the one that is imitated."""
    model = character.model
    has_material = model.geom_matid >= 0
    colours = model.geom_rgba[:, :3].astype(float)
    colours[has_material] = model.mat_rgba[model.geom_matid[has_material], :3]
    if blue:
        colours = _BLUE * (0.25 + 0.75 * colours.max(axis=1, keepdims=True))
    size = 1.1 * float(np.ptp(character.rest.positions[:, 2])) + 0.15
    return Figure(label, model, colours, qpos, qpos[:, :3], np.unwrap(heading(qpos[:, 3:7])), size)


def skeleton_figure(motion: Motion, fps: float, label: str) -> Figure:
    """A capsule for each bone. Links that stretch, such as one from a fixed root, are left out."""
    motion = motion.with_tips()
    positions = resample(motion.positions, motion.fps, fps)
    spans = length(motion.translations)
    lengths = spans.mean(axis=0)
    bones = 1 + np.flatnonzero((lengths > 1e-3)[1:] & (np.ptp(spans, axis=0) < 0.3 * lengths)[1:])
    ends = np.stack([positions[:, bones], positions[:, motion.parents[bones]]])
    if not len(bones):
        ends, lengths, bones = np.stack([positions[:, :1]] * 2), np.array([0.1]), np.array([0])
    size = max(float(np.ptp(ends, axis=(0, 2)).max()), 0.2)

    spec, qpos = mujoco.MjSpec(), []
    for number, bone in enumerate(bones):
        body = spec.worldbody.add_body()
        body.add_freejoint()
        radius = np.clip(0.2 * lengths[bone], 0.004 * size, 0.014 * size)
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=(radius, lengths[bone] / 2, 0))
        along = ends[0, :, number] - ends[1, :, number] + 1e-9
        across = np.eye(3)[np.abs(along).argmin(axis=1)]
        qpos += [ends[:, :, number].mean(axis=0), to_quaternions(frame(along, across))]
    centres = ends.mean(axis=(0, 2))
    travel = centres[-1] - centres[0]
    headings = np.full(len(centres), np.arctan2(travel[1], travel[0]))
    colours = np.tile(_BLUE, (len(bones), 1))
    return Figure(label, spec.compile(), colours, np.hstack(qpos), centres, headings, size)
