"""What a character video shows: characters and their props, skeletons, and marks on the floor."""

from typing import NamedTuple

import mujoco
import numpy as np

from mocaptk.arrays import Complexes, Floats
from mocaptk.character.animation import Animation
from mocaptk.character.character import Character
from mocaptk.character.robot.appearance import unpack_mesh
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import resampler
from mocaptk.motion.rotations import frame, length, steady_heading, to_matrix
from mocaptk.render.scene.mesh_renderer import Parts
from mocaptk.render.scene.meshes import Mesh, disc_mesh, geom_mesh, primitive_mesh, smooth_mesh
from mocaptk.render.scene.model import visible_colours

BLUE, GREEN = np.array([0.36, 0.6, 0.86]), np.array([0.17, 0.6, 0.37])
_SLACK, _TENSE = np.array([0.5, 0.56, 0.72]), np.array([1.0, 0.05, 0.03])
_REDDEST = 0.5  # the activation that is drawn fully red: walking seldom needs more
_ARROW = 0.8  # metres
_UNDERGROUND = np.array([0.0, 0.0, -50.0])
_GIANT = 5.0  # metres: a taller skeleton is scaled down, or the fog would hide the floor
_BODY_SEGMENTS, _ROD_SEGMENTS = 20, 8  # enough for the few pixels that they cover


class Figure(NamedTuple):
    label: str
    parts: list[Parts]
    """Its body, and then any props."""
    centres: Floats
    """(frames, 3) the point that the camera follows."""
    headings: Floats
    """(frames,) radians, unwrapped."""
    size: float
    """Its approximate standing height in metres, or more for a body that is long and low."""


def character_figure(character: Character, qpos: Floats, label: str, blue: bool = False) -> Figure:
    """Draw a character in its own colours, or in blue to mark it as the reference."""
    model, data = character.model, mujoco.MjData(character.model)
    geoms, colours = visible_colours(model, sites=False)
    if blue:
        colours[:, :3] = BLUE * (0.25 + 0.75 * colours[:, :3].max(axis=1, keepdims=True))
    positions, rotations = [], []
    for data.qpos in qpos:
        mujoco.mj_kinematics(model, data)
        positions.append(data.geom_xpos[geoms])
        rotations.append(data.geom_xmat[geoms].reshape(-1, 3, 3))
    meshes = [_body_mesh(character, geom) for geom in geoms.tolist()]
    body = Parts(meshes, np.array(positions), np.array(rotations), _opaque(colours[None, :, :3]))
    size = height_of(character)
    if not character.is_humanoid:
        size = max(size, 2.2 * float(np.ptp(character.rest.positions[:, :2], axis=0).max()))
    return Figure(label, [body], qpos[:, :3], steady_heading(qpos[:, 3:7]), size)


def height_of(character: Character) -> float:
    tree, rest = character.tree, character.rest
    tops = rest.positions[tree.hull_bodies, 2] + tree.hull_centres[:, 2] + tree.hull_radii
    return float(tops.max() - rest.clearance.min())


def _body_mesh(character: Character, geom: int) -> Mesh:
    """A robot keeps its maker's meshes. MuJoCo has moved each hull's frame to its centre."""
    model, asset = character.model, character.model.geom_dataid[geom]
    kept = character.robot.meshes if character.robot else {}
    if asset < 0 or (name := model.mesh(asset).name) not in kept:
        return geom_mesh(model, geom, _BODY_SEGMENTS)
    vertices, faces = unpack_mesh(kept[name])
    return smooth_mesh(
        (vertices - model.mesh_pos[asset]) @ to_matrix(model.mesh_quat[asset]), faces
    )


def animation_figure(animation: Animation) -> Figure:
    """Draw a character with its boxes, its muscles and an arrow for each push."""
    character, qpos = animation.character, animation.qpos
    figure = character_figure(character, qpos, animation.label)
    if props := animation.props:
        kind = getattr(mujoco.mjtGeom, f"mjGEOM_{props.shape.upper()}")
        meshes = [primitive_mesh(kind, size) for size in props.sizes[0]]
        poses = props.poses[..., :3], to_matrix(props.poses[..., 3:])
        figure.parts.append(Parts(meshes, *poses, _opaque(props.colours)))
    if animation.activations is not None:
        figure.parts.append(_muscles(character, qpos, animation.activations))
    if animation.pushes is not None:
        figure.parts.append(_arrow(character, qpos, animation.pushes))
    return figure


def skeleton_figure(motion: Motion, fps: float, label: str, frames: slice) -> Figure:
    """Draw a capsule for each bone."""
    ends, radii, size = bones_of(motion, fps)
    rods = _rods(ends[0, frames], ends[1, frames], radii, np.tile(BLUE, (1, len(radii), 1)))
    centres = ends.mean(axis=(0, 2))
    travel = centres[-1] - centres[0]
    headings = np.full(len(centres), np.arctan2(travel[1], travel[0]))
    return Figure(label, [rods], centres[frames], headings[frames], size)


def bones_of(motion: Motion, fps: float) -> tuple[Floats, Floats, float]:
    """The (2, frames, bones, 3) ends of a skeleton's bones, their radii, and its height.

    It stands on the floor, whatever height its file's floor has.
    Links from a fixed root to the body, and end bones far longer than any other, are left out.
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
    ends, lengths = np.stack([positions[:, bones], positions[:, parents[bones]]]), lengths[bones]
    if not len(bones):  # a lone joint is drawn as a short upright rod
        ends, lengths = (
            np.stack([positions[:, :1], positions[:, :1] + (0, 0, 0.1)]),
            np.full(1, 0.1),
        )
    ends[..., 2] += 0.02 - np.quantile(ends[..., 2].min(axis=(0, 2)), 0.1)
    size = max(float(np.median(np.ptp(ends, axis=(0, 2)).max(axis=1))), 0.2)
    if size > _GIANT:
        ends, lengths, size = ends / size, lengths / size, 1.0
    return ends, np.clip(0.2 * lengths, 0.004 * size, 0.014 * size), size


def muscle_rods(
    model: mujoco.MjModel, data: mujoco.MjData, activations: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Starts, ends, radii and colours of three rods along each tendon, after `mj_kinematics`.

    A stronger muscle is thicker, and a more active one is redder.
    """
    mujoco.mj_comPos(model, data)
    mujoco.mj_tendon(model, data)
    picks = np.linspace(0, data.ten_wrapnum - 1, 4, axis=1).round().astype(int)
    points = data.wrap_xpos.reshape(-1, 3)[data.ten_wrapadr[:, None] + picks]
    radii = 2.4e-4 * np.sqrt(model.actuator_gainprm[:, 2]).repeat(3)
    tension = np.sqrt((activations / _REDDEST).clip(0, 1)).repeat(3)[:, None]
    colours = _SLACK + tension * (_TENSE - _SLACK)
    return points[:, :-1].reshape(-1, 3), points[:, 1:].reshape(-1, 3), radii, colours


def floor_marks(points: Complexes) -> Parts:
    """Draw a dot on the floor at each of (frames or 1, count) points."""
    if (points == points[:1]).all():  # a long path would take gigabytes if it had every frame
        points = points[:1]
    count = points.shape[1]
    positions = np.stack([points.real, points.imag, np.full(points.shape, 1e-3)], axis=-1)
    rotations, colours = np.tile(np.eye(3), (1, count, 1, 1)), np.tile(GREEN, (1, count, 1))
    return Parts([disc_mesh(0.035)] * count, positions, rotations, _opaque(colours), is_plane=True)


def _opaque(rgb: Floats) -> Floats:
    return np.insert(rgb.astype(float), 3, 1, axis=-1)


def _rods(starts: Floats, ends: Floats, radii: Floats, colours: Floats) -> Parts:
    """Capsules that stretch between (frames, rods, 3) points."""
    along = ends - starts + 1e-6
    halves = length(along) / 2
    longest = np.fmax.reduce(halves)
    rotations = frame(along, np.eye(3)[np.abs(along).argmin(axis=2)])
    rotations[..., 2] *= (halves / longest)[..., None]
    sizes, capsule = np.column_stack([radii, longest]), mujoco.mjtGeom.mjGEOM_CAPSULE
    meshes = [primitive_mesh(capsule, size, _ROD_SEGMENTS) for size in sizes]
    return Parts(meshes, (starts + ends) / 2, rotations, _opaque(colours))


def _muscles(character: Character, qpos: Floats, activations: Floats) -> Parts:
    model, data, frames = character.model, mujoco.MjData(character.model), []
    for data.qpos, active in zip(qpos, activations, strict=True):
        mujoco.mj_kinematics(model, data)
        frames.append(muscle_rods(model, data, active))
    starts, ends, radii, colours = map(np.array, zip(*frames, strict=True))
    return _rods(starts, ends, radii[0], colours)


def _arrow(character: Character, qpos: Floats, pushes: Complexes) -> Parts:
    """A shaft and two barbs that point at the trunk, hidden while there is no push."""
    bodies, trunk = character.place(qpos), character.trunk
    centre = character.model.body_ipos[1 + trunk]
    tip = bodies.positions[:, trunk] + bodies.orientations[:, trunk] @ centre
    lines = np.exp(1j * (np.angle(pushes)[:, None] + (0, 0.5, -0.5))) * (_ARROW, 0.2, 0.2)
    back = np.dstack([lines.real, lines.imag, 0 * lines.real])
    tip = np.where(pushes[:, None] == 0, _UNDERGROUND, tip - 0.2 * back[:, 0])[:, None]
    return _rods(tip - back, tip, np.full(3, 0.018), np.tile(_TENSE, (1, 3, 1)))
