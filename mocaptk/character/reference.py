"""Motion on a character: what a controller learns to imitate."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.motion.loops import Loop, find_loop
from mocaptk.motion.phase import phases
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import (
    about_z,
    heading,
    steady_heading,
    to_matrix,
    to_quaternions,
    unrotate,
)


@dataclass(frozen=True, eq=False)
class Reference:
    """A clip in a character's own coordinates, laid out as in MuJoCo."""

    fps: float
    qpos: Floats
    """(frames, 7 + hinges): the root's position and quaternion, then the angles."""
    qvel: Floats
    """(frames, 6 + hinges): the root's world velocity and local angular velocity come first."""
    contacts: Bools
    """(frames, feet): whether each of the character's feet is planted."""
    quality: dict[str, float] = field(default_factory=dict)
    """How well the whole clip was retargeted."""
    warnings: tuple[str, ...] = ()
    """What retargeting repaired in the recording, and what it could not."""
    retargeter: int = 1
    """The version of the retargeter that made it."""

    def __post_init__(self) -> None:
        frames, size = self.qpos.shape
        if self.qvel.shape != (frames, size - 1) or self.contacts.shape[:-1] != (frames,):
            raise ValueError("a reference needs a velocity and contacts for every pose")
        if not (np.isfinite(self.qpos).all() and np.isfinite(self.qvel).all()):
            raise ValueError("a reference must be finite")

    @classmethod
    def from_poses(cls, fps: float, qpos: Floats, contacts: Bools) -> "Reference":
        """Build a reference whose velocities are central differences."""
        spin = np.zeros((len(qpos), 3))
        if len(qpos) > 1:
            root = Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
            steps = (root[:-1].inv() * root[1:]).as_rotvec() * fps
            spin = (np.vstack([steps[:1], steps]) + np.vstack([steps, steps[-1:]])) / 2
        qvel = np.hstack([rate(qpos[:, :3], fps), spin, rate(qpos[:, 7:], fps)])
        return cls(fps, qpos, qvel, contacts)

    @property
    def frames(self) -> int:
        return len(self.qpos)

    def take(self, frames: slice) -> "Reference":
        return Reference(self.fps, self.qpos[frames], self.qvel[frames], self.contacts[frames])


def local_positions(character: Character, qpos: Floats) -> Floats:
    """Bodies relative to the root, with its heading removed: (..., bodies, 3)."""
    relative = character.place(qpos).positions - qpos[..., None, :3]
    return relative @ about_z(heading(qpos[..., 3:7]))


def loop_of(character: Character, reference: Reference) -> Loop | None:
    """The clip's cycle, if the clip is one movement repeated."""
    qpos = reference.qpos
    poses = local_positions(character, qpos)
    return find_loop(poses, qpos[:, :3], heading(qpos[:, 3:7]), reference.contacts, reference.fps)


def unroll(reference: Reference, loop: Loop, first: int, count: int) -> Reference:
    """`count` frames of the endless cycle. Frame 0 is the loop's start; `first` may be negative.

    The difference between the cycle's two ends is spread evenly over it, so there is no seam.
    """
    qpos = reference.qpos[loop.start : loop.stop + 1].copy()
    share = np.linspace(-0.5, 0.5, len(qpos))[:, None]
    qpos[:, 7:] += share * (qpos[0, 7:] - qpos[-1, 7:])
    qpos[:, 2:3] += share * (qpos[0, 2] - qpos[-1, 2])
    root = to_matrix(qpos[:, 3:7])
    gap = Rotation.from_matrix(root[-1].T @ about_z(loop.turn) @ root[0]).as_rotvec()
    root = root @ Rotation.from_rotvec(share * gap).as_matrix()

    cycles, frames = np.divmod(np.arange(first - 1, first + count + 1), loop.frames)
    # As complex numbers, each cycle is a rotation by `turn` and a translation by `move`.
    ground = qpos[:, 0] + 1j * qpos[:, 1]
    move = ground[-1] - ground[0]
    turns = np.exp(1j * loop.turn * cycles)
    carried = move * (cycles if loop.turn == 0 else (turns - 1) / (np.exp(1j * loop.turn) - 1))
    ground = ground[0] + carried + turns * (ground[frames] - ground[0])

    qpos = qpos[frames]
    qpos[:, 0], qpos[:, 1] = ground.real, ground.imag
    qpos[:, 3:7] = to_quaternions(about_z(loop.turn * cycles) @ root[frames])
    contacts = reference.contacts[loop.start + frames]
    return Reference.from_poses(reference.fps, qpos, contacts).take(slice(1, -1))


def local_velocities(character: Character, reference: Reference) -> Floats:
    """Body velocities relative to the root, in its heading frame: (frames, 3 x bodies) m/s."""
    qpos = reference.qpos
    relative = character.place(qpos).positions - qpos[:, None, :3]
    facing = about_z(steady_heading(qpos[:, 3:7]))[:, None]
    return unrotate(facing, rate(relative, reference.fps)).reshape(len(qpos), -1)


def phases_of(
    character: Character, reference: Reference, loop: Loop | None, basis: Floats
) -> Floats:
    """(frames, channels, 3): A cos t, A sin t and Hz."""
    velocities = local_velocities(character, reference)
    return phases(velocities, reference.contacts, basis, loop, reference.fps).astype("f4")
