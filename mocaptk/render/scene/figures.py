"""Things to film: a character, or a recording's bare skeleton."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.animation import Props
from mocaptk.character.character import Character, colour_of
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import resampler
from mocaptk.motion.rotations import frame, length, steady_heading, to_quaternions
from mocaptk.render.video.frame_source import digest

_GIANT = 5.0  # metres: a larger skeleton is shown smaller, or the floor would be lost in the haze
_BLUE = np.array([0.36, 0.6, 0.86])
_BUILD = ("body_pos", "body_quat", "jnt_pos", "jnt_axis", "qpos0")
_SHAPE = ("geom_type", "geom_group", "geom_size", "geom_pos", "geom_quat", "mesh_vert")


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
    props: Sequence[Props] = ()
    """They are the model's last bodies, a geom each, and change in size and colour."""

    def at(self, frame: int) -> tuple[mujoco.MjModel, Floats]:
        """Its model and its colours at one moment."""
        if not self.props:
            return self.model, self.colours
        model = copy.copy(self.model)
        sizes = np.concatenate([each.sizes[frame % len(each.sizes)] for each in self.props])
        model.geom_size[-len(sizes) :] = sizes
        colours = [each.colours[frame % len(each.colours)] for each in self.props]
        return model, np.concatenate([self.colours, *colours])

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

    @property
    def fingerprint(self) -> bytes:
        model = (getattr(self.model, field) for field in _BUILD + _SHAPE)
        props = (part for each in self.props for part in (each.sizes, each.colours))
        arrays = self.colours, self.qpos, self.centres, self.headings, *model, *props
        return digest(self.label, self.size, *arrays)


def character_figure(character: Character, qpos: Floats, label: str, blue: bool = False) -> Figure:
    """In its own colours, or in shades of blue to mark it as the one that is imitated."""
    model = character.model
    colours = np.array([colour_of(model, geom)[:3] for geom in range(model.ngeom)], float)
    if blue:
        colours = _BLUE * (0.25 + 0.75 * colours.max(axis=1, keepdims=True))
    tree, rest = character.tree, character.rest
    tops = rest.positions[tree.hull_bodies, 2] + tree.hull_centres[:, 2] + tree.hull_radii
    size = float(tops.max() - rest.clearance.min())
    return Figure(label, model, colours, qpos, qpos[:, :3], steady_heading(qpos[:, 3:7]), size)


def skeleton_figure(motion: Motion, fps: float, label: str) -> Figure:
    """A capsule for each bone, standing on the floor wherever its file's floor is.

    Links from a fixed root to the body, and last bones far longer than any other, are left out.
    """
    motion = motion.with_tips()
    positions = resampler(motion.frames, motion.fps, fps)(motion.positions)
    spans, parents = length(motion.translations), motion.parents
    lengths = spans.mean(axis=0)
    children = np.bincount(parents[1:], minlength=len(parents))
    is_bone = (lengths > 1e-3) & (np.ptp(spans, axis=0) < 0.3 * lengths) & (parents >= 0)
    if (children > 1).any():
        is_bone[: np.argmax(children > 1) + 1] = False
    is_bone &= lengths <= 1.2 * lengths[is_bone & (children > 0)].max(initial=0.3)
    bones = np.flatnonzero(is_bone)
    ends = np.stack([positions[:, bones], positions[:, parents[bones]]])
    if not len(bones):
        ends, lengths, bones = np.stack([positions[:, :1]] * 2), np.array([0.1]), np.array([0])
    ends[..., 2] += 0.02 - np.quantile(ends[..., 2].min(axis=(0, 2)), 0.1)
    size = max(float(np.median(np.ptp(ends, axis=(0, 2)).max(axis=1))), 0.2)
    if size > _GIANT:
        ends, lengths, size = ends / size, lengths / size, 1.0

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
