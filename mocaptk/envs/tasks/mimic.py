"""Tracking whole clips where they were recorded, in a form that a world model can predict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.key_points import KeyPoints
from mocaptk.envs import rewards, terminations
from mocaptk.envs.base import Layout
from mocaptk.envs.character import CharacterEnv, Start
from mocaptk.envs.events import Pushes, PushSettings
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.references import TrackingReference
from mocaptk.envs.resets import FailureReplay
from mocaptk.envs.state_space import ReferenceTable, StateSpace
from mocaptk.envs.task import Action, CharacterTask, Observation, Reward, Termination
from mocaptk.envs.tasks.tracking import offset_from_reference
from mocaptk.motion.rotations import about_z, to_matrix
from mocaptk.sim.scene import FINER

REWARDS = {"body": Reward(rewards.body_tracking, 1, tolerance=1)}
"""For the curves and for `make_env`. The policy learns from `StateSpace.cost` instead."""

_SOMERSAULT_BOLDNESS = 6
_AHEAD_SECONDS = (0.1, 0.233, 0.433)
"""How far beyond the next pose the policy sees the reference."""
_BLOCK_ROWS = 20_000
"""Rows are computed in blocks, since that takes several times the memory of the result."""


@dataclass(frozen=True)
class MimicTaskSettings(PushSettings):
    somersault: bool = False
    """Whether the policy may depart from the recorded movement, to gain height and spin."""

    @property
    def boldness(self) -> float:
        return _SOMERSAULT_BOLDNESS if self.somersault else 1


class States:
    """Measures a library's poses, and the simulated ones that aim for them, in a `StateSpace`."""

    def __init__(
        self, motions: MotionLib, boldness: float, insistence: float, conditions: int = 0
    ) -> None:
        self._motions, character = motions, motions.character
        self._points = points = KeyPoints(character)
        limits, gains = character.model.actuator_forcerange, character.model.actuator_gainprm
        saturation = torch.as_tensor(np.abs(limits).max(axis=1) / gains[:, 0]).float()
        self.space = StateSpace(
            len(points), points.on_feet, saturation, character.fps, boldness, insistence, conditions
        )
        own = motions.qpos[:, :2], motions.proprioception.heading[:, None]
        self._frames = torch.cat(own, dim=1).numpy(force=True)
        """The x, y and heading of each row's frame."""

    @property
    def layout(self) -> Layout:
        """That of `ReferenceTable.observe`."""
        space = self.space
        return {f"{name}_error": size for name, size in space.layout.items()} | {
            "contacts": space.points,
            "reference": space.size,
            "reference_ahead": len(_AHEAD_SECONDS) * len(space.pose),
        }

    @cached_property
    def rest(self) -> Floats:
        """The pose from which the policy's view of the reference is measured."""
        return np.asarray(self._motions.character.model.qpos0)

    def observe(self, env: CharacterEnv) -> Tensor:
        return self.table.observe(self.simulated(env), self._motions.next[env.row])

    def simulated(self, env: CharacterEnv) -> Tensor:
        """The simulations' states, in the frames of the rows that they aim for."""
        state, rows = env.sim.state(), self._motions.next[env.row]
        frames = env.part(ServoReference).placed(self._frames[rows.numpy(force=True)])
        poses, velocities = state.qpos.numpy(force=True), state.qvel.numpy(force=True)
        return self._measure(poses, velocities, frames)

    def in_own_frames(self, env: CharacterEnv) -> Tensor:
        """The simulations' states, each from its own place and heading."""
        state = env.sim.state()
        frames = torch.column_stack([state.qpos[:, :2], env.proprioception.heading])
        return self._measure(*(each.numpy(force=True) for each in (state.qpos, state.qvel, frames)))

    def of(self, qpos: Tensor, qvel: Tensor, rows: Tensor) -> Tensor:
        """The states of these poses, in the frames of these rows."""
        poses, velocities = qpos.numpy(force=True), qvel.numpy(force=True)
        return self._measure(poses, velocities, self._frames[rows.numpy(force=True)])

    def _measure(self, qpos: Floats, qvel: Floats, frames: Floats) -> Tensor:
        moving, axes = self._points.motion(qpos, qvel), to_matrix(qpos[:, 3:7]).swapaxes(1, 2)
        moving[:, 0, :-1, 2] += qpos[:, 2:3] - self._points.radii
        root = qpos[:, None, :3] - frames[:, None] * (1, 1, 0)
        parts = root, moving[:, 0], axes[:, ::2], qvel[:, None, :3], moving[:, 1]
        more, numbers = self._more(qpos, qvel)
        vectors = np.concatenate([*parts, qvel[:, None, 3:6] @ axes, *more], 1)
        turned = (vectors @ about_z(frames[:, 2])).swapaxes(1, 2).reshape(len(qpos), -1)
        columns = turned, *numbers, qpos[:, 7:], qvel[:, 6:]
        return torch.as_tensor(np.concatenate(columns, axis=1, dtype="f4"))

    def _more(self, qpos: Floats, qvel: Floats) -> tuple[list[Floats], list[Floats]]:
        """The further vectors along the world's axes, and numbers, that a robot's state has."""
        return [], []

    @cached_property
    def table(self) -> ReferenceTable:
        motions, space, character = self._motions, self.space, self._motions.character
        everything = torch.arange(len(motions.qpos))
        last = (motions.first + motions.lengths - 1)[motions.clip]
        states = torch.empty(len(last), space.size)
        ahead = torch.empty(len(last), len(_AHEAD_SECONDS), len(space.pose))
        for rows in torch.split(everything, _BLOCK_ROWS):
            states[rows] = self.of(motions.qpos[rows], motions.qvel[rows], rows)
        for rows in torch.split(everything, _BLOCK_ROWS):
            for number, seconds in enumerate(_AHEAD_SECONDS):
                later = (rows + round(seconds * character.fps)).minimum(last[rows])
                seen = space.move_(states[later], self._moves(later, rows))
                ahead[rows, number] = (seen - states[rows])[:, space.pose]
        rest = self.rest[None]
        return ReferenceTable(
            space=space,
            fps=character.fps,
            states=states,
            standing=self._measure(rest, 0 * rest[:, 1:], rest[:, :3] * (1, 1, 0))[0],
            ahead=ahead.flatten(1),
            pd_targets=motions.targets.lead(motions.qpos, motions.qvel),
            moves=self._moves(everything, motions.next),
            last=last,
        )

    def _moves(self, sources: Tensor, goals: Tensor) -> Tensor:
        source, goal = (self._frames[rows.numpy(force=True)] for rows in (sources, goals))
        shift = (goal - source)[:, :2] @ (1, 1j) * np.exp(-1j * source[:, 2])
        turn = goal[:, 2] - source[:, 2]
        moves = shift.real, shift.imag, np.cos(turn), np.sin(turn)
        return torch.as_tensor(np.stack(moves, axis=1, dtype="f4"))


class ServoReference(TrackingReference):
    """Plays a clip in the world, from wherever its episode was started.

    It also records what the servos were given, so that a failure can be explained.
    """

    saved = (*TrackingReference.saved, "shift", "yaw")

    def __init__(self, env: CharacterEnv) -> None:
        super().__init__(env)
        self.pd_targets = env.motions.targets.pd_targets(self.targets).clone()
        self.shift = torch.zeros(env.num_envs, dtype=torch.complex128)
        self.yaw = torch.zeros(env.num_envs, dtype=torch.float64)
        """The clip is turned about the origin by `yaw`, and then moved by `shift`."""

    def reset(self, env: CharacterEnv, start: Start) -> None:
        super().reset(env, start)
        yaw = (self.heading[start.ids] - env.motions.proprioception.heading[start.rows]).double()
        now, recorded = (
            torch.complex(*q.double().T[:2]) for q in (start.qpos, env.motions.qpos[start.rows])
        )
        self.yaw[start.ids], self.shift[start.ids] = yaw, now - recorded * torch.exp(1j * yaw)

    def placed(self, frames: Floats) -> Floats:
        """An x, y and heading of each environment's clip, as they are in its world."""
        shift, yaw = self.shift.numpy(force=True), self.yaw.numpy(force=True)
        place = frames[:, :2] @ (1, 1j) * np.exp(1j * yaw) + shift
        return np.column_stack([place.real, place.imag, frames[:, 2] + yaw])

    def record(self, env: CharacterEnv) -> dict[str, Tensor]:
        return {"pd_targets": self.pd_targets}


@dataclass(frozen=True, kw_only=True)
class MimicTask(CharacterTask):
    states: States


def mimic_task(motions: MotionLib, settings: MimicTaskSettings, insistence: float = 1) -> MimicTask:
    states = States(motions, settings.boldness, max(insistence, settings.boldness))
    return task_of(motions, states, settings)


def task_of(motions: MotionLib, states: States, settings: MimicTaskSettings) -> MimicTask:
    """A step's extras are the `row` that it aimed for, and whether it was `pushed`."""
    return MimicTask(
        states=states,
        motions=motions,
        reference=ServoReference,
        action=Action.of_joints(_pd_targets, motions.character),
        observations=[Observation(states.observe, states.layout)],
        rewards=REWARDS,
        terminations={
            "contact": Termination(terminations.illegal_contact, "fall"),
            "lost": Termination(terminations.body_error, "fall", limit=0.5),
            "root": Termination(_root_error, "fall", limit=0.5),
            "time_limit": Termination(terminations.time_limit, "time_out"),
            "clip_end": Termination(terminations.clip_end, "time_out"),
        },
        resets=FailureReplay,
        events=settings.events,
        extras={"row": lambda env: env.row.clone(), "pushed": _was_pushed},
        physics=FINER,
    )


def _pd_targets(env: CharacterEnv, actions: Tensor) -> Tensor:
    env.part(ServoReference).pd_targets = targets = offset_from_reference(env, actions)
    return targets


def _root_error(env: CharacterEnv, limit: float) -> Tensor:
    clip, (x, y, z) = env.part(ServoReference), env.motions.qpos[env.row, :3].double().T
    place = torch.complex(x, y) * torch.exp(1j * clip.yaw) + clip.shift
    wanted = torch.stack([place.real, place.imag, z], dim=1)
    return (env.state.qpos[:, :3] - wanted).square().sum(1) > limit**2


def _was_pushed(env: CharacterEnv) -> Tensor:
    return env.part(Pushes).acted() if env.has(Pushes) else torch.zeros_like(env.fallen)
