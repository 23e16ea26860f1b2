"""Carrying: track a reference that picks a box up and sets it down, with a free box."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats, spans
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.envs.character import CharacterEnv, Start
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.proprioception import rotate_z
from mocaptk.envs.references import TrackingReference
from mocaptk.envs.resets import ReferenceStateInit
from mocaptk.envs.task import CharacterTask, Observation, Reward, Termination
from mocaptk.envs.tasks.tracking import TrackingSettings, offset_from_reference, tracking_task
from mocaptk.errors import InputError
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import about_z, to_quaternions
from mocaptk.retarget.edit.carry import carry_reference
from mocaptk.retarget.edit.grasp import fit_grasp
from mocaptk.settings import within
from mocaptk.sim.base import matrices
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import FINE, Box

GENTLE = 1.0
"""A box that lands at more m/s than this, as from a drop of 5 cm, has not been set down."""

_SPREADS = (0, -1, 1, -0.5, 0.5)
"""The sizes of box, as shares of `size_spread`. Each needs a reference of its own."""
_CLOCKS = np.array([0.5, 1, 2, 4, 8, 12])
"""Cycles in the whole reference. They stand in for its phase, and tell the policy the time."""
_LAYOUT = {"place_error": 2, "box": 3, "box_error": 3, "box_axes": 6, "box_velocity": 3}
_LAYOUT |= {"hands_by_box_error": 6, "box_spin": 3}
_SPAN = spans(_LAYOUT)


@dataclass(frozen=True)
class CarryTaskSettings(TrackingSettings):
    box_size: tuple[float, ...] = within((0.22, 0.35, 0.25), 0.1, 0.6)
    """Depth, width between the hands, and height, in metres."""
    box_mass: float = within(3.0, 0.1, 30)
    """In kg."""
    box_friction: float = within(1.0, 0.1, 2)
    """Against everything that the box touches."""
    size_spread: float = within(0.15, 0, 0.3)
    """In training, a box's size is up to this share more or less."""
    mass_spread: float = within(0.4, 0, 0.9)
    """In training, a box's mass is up to this share more or less."""
    platform_height: float = within(0.1, 0, 0.25)
    """Metres, of the platform that the box starts on. 0 means none."""
    distance: float = within(2.0, 0, 20)
    """The least metres from the platform to the mark. It grows by whole strides."""
    box_reward: float = within(0.3, 0, 10)
    """The weight of the box tracking its path and vertical speed, and staying upright."""
    hand_reward: float = within(0.2, 0, 10)
    """The weight of the hands tracking their places on the box."""
    place_reward: float = within(0.15, 0, 10)
    """The weight of the root tracking its own path."""

    def __post_init__(self) -> None:
        if len(self.box_size) != 3:
            raise InputError(f"box_size takes depth, width and height, not {self.box_size}.")


class CarryPlan:
    """The references of the character and the box, with a row for each frame of each box size."""

    def __init__(
        self, character: Character, clips: Sequence[Clip], settings: CarryTaskSettings
    ) -> None:
        self.scales, fps = 1 + settings.size_spread * np.array(_SPREADS), character.fps
        sizes = [scale * np.array(settings.box_size) for scale in self.scales]
        whole = carry_reference(character, clips, settings.distance)
        self.grasp = grasp = fit_grasp(character, whole, sizes, settings.platform_height)
        turns = 2 * np.pi * np.linspace(0, 1, len(grasp.base))[:, None] * _CLOCKS
        clock = np.stack([np.cos(turns), np.sin(turns), 0 * turns], axis=2)
        self.motions = MotionLib(
            character, [Clip("carry", r, None, clock) for r in grasp.references]
        )
        facing = to_quaternions(about_z(grasp.yaw))
        poses = [np.hstack([grasp.base + size * (0, 0, 0.5), facing]) for size in sizes]
        velocity = np.column_stack([rate(grasp.base, fps), 0 * facing[:, :2], rate(grasp.yaw, fps)])
        self.poses, self.velocities = _table(poses), _table([velocity] * len(sizes))
        self.squeezes, self.roots = _table(grasp.squeezes), self.motions.qpos[:, :3].float()
        own = self.motions.proprioception
        hands = rotate_z(own.bodies[:, :, character.hands], own.heading)
        self.grips = hands + (self.roots - self.poses[:, :3])[..., None]
        """(rows, 3, 2): where each hand is, from the box."""
        self.objects = [Box("box", sizes[0], poses[0][0], settings.box_mass, settings.box_friction)]
        if settings.platform_height:
            pose = np.append(grasp.base[0] * (1, 1, 0.5), facing[0])
            self.objects.append(Box("platform", grasp.platform, pose))


@dataclass(frozen=True, kw_only=True)
class CarryTask(CharacterTask):
    plan: CarryPlan


def carry_task(
    character: Character, clips: Sequence[Clip], settings: CarryTaskSettings
) -> CarryTask:
    plan = CarryPlan(character, clips, settings)
    task = CarryTask(**vars(tracking_task(plan.motions, settings)), plan=plan)
    box = Observation(_observe_box, _LAYOUT | {"box_size_and_mass": 2})
    return replace(
        task,
        reference=partial(BoxReference, plan=plan, mass_spread=settings.mass_spread),
        action=replace(task.action, function=_squeeze),
        observations=[*task.observations, box],
        rewards={
            **task.rewards,
            "place": Reward(root_on_path, settings.place_reward),
            "box": Reward(box_on_path, settings.box_reward),
            "hand": Reward(hands_on_box, settings.hand_reward),
        },
        terminations={
            **task.terminations,
            "off_path": Termination(off_path, "failure", limit=0.4),
            "tipped": Termination(lambda env: env.part(BoxReference).tilt > 0.5, "failure"),
            # Given the very limit, a policy lands just within it, or just beyond.
            "dropped": Termination(hard_landing, "failure", speed=0.8 * GENTLE),
            "let_go": Termination(hands_off_box, "failure", holding=0.25, otherwise=0.8),
        },
        resets=lambda env: _OwnBoxInit(env, None, **settings.reset_options),
        physics=FINE,  # or else hands sink into the box, and one foot brakes through the other shin
        objects=plan.objects,
    )


class BoxReference(TrackingReference):
    """Box size and mass are randomised per environment, not per episode. The first is nominal."""

    saved = (*TrackingReference.saved, "features")

    def __init__(self, env: CharacterEnv, plan: CarryPlan, mass_spread: float) -> None:
        super().__init__(env)
        assert isinstance(env.sim, CpuSimulator)
        self.plan, self._sim, self._mass_spread = plan, env.sim, mass_spread
        self._hands = torch.tensor(env.character.hands)
        self.features = torch.zeros(env.num_envs, sum(_LAYOUT.values()))
        self.choose_boxes(varied=True)

    def choose_boxes(self, varied: bool) -> None:
        numbers = torch.arange(self._sim.num_envs) * varied
        spreads = 2 * ((0.5 + 0.618034 * numbers) % 1) - 1  # even, whatever their number
        self.clips, masses = numbers % len(self.plan.scales), 1 + self._mass_spread * spreads
        """The reference for each environment's size of box."""
        scales = torch.from_numpy(self.plan.scales)[self.clips]
        self.size_and_mass = torch.stack([scales, masses], dim=1).float()
        self._sim.scale_object("box", scales.numpy(), masses.double().numpy())

    def box(self) -> tuple[Tensor, Tensor]:
        """The pose and the velocity of each box, laid out as a root's."""
        pose, velocity = self._sim.object_state("box")
        return torch.from_numpy(pose.astype("f4")), torch.from_numpy(velocity.astype("f4"))

    def squared(self, name: str) -> Tensor:
        return self.features[:, _SPAN[name]].square()

    @property
    def tilt(self) -> Tensor:
        """One less the cosine of each box's angle from upright."""
        return 1 - self.features[:, _SPAN["box_axes"].stop - 1]

    def reset(self, env: CharacterEnv, start: Start) -> None:
        super().reset(env, start)
        (ids, rows, _), plan = start, self.plan
        pose, velocity = plan.poses[rows], plan.velocities[rows]
        for live, new in zip(self._sim.object_state("box"), (pose, velocity), strict=True):
            live[ids.numpy()] = new.numpy()
        self.features[ids] = self._measure(env, ids, plan.roots[rows], pose, velocity)

    def step(self, env: CharacterEnv) -> None:
        super().step(env)
        self.pose, self.velocity = self.box()
        root = env.state.qpos[:, :3]
        self.features = self._measure(env, slice(None), root, self.pose, self.velocity)

    def record(self, env: CharacterEnv) -> dict[str, Tensor]:
        pose, velocity = self.box()
        return {"box": pose, "box_velocity": velocity[:, :3]}

    def _measure(
        self, env: CharacterEnv, ids: Tensor | slice, root: Tensor, pose: Tensor, velocity: Tensor
    ) -> Tensor:
        plan, own, rows, box = self.plan, env.proprioception, env.row[ids], pose[:, :3]
        vectors = [plan.roots[rows] - root, box - root, plan.poses[rows, :3] - box]
        vectors += [*matrices(pose[:, 3:]).unbind(2)[1:], velocity[:, :3]]
        grips = plan.grips[rows] + (box - root)[..., None]
        local = rotate_z(torch.cat([torch.stack(vectors, dim=2), grips], dim=2), -own.heading[ids])
        local[..., -2:] -= own.bodies[ids].index_select(2, self._hands)
        flat = local.transpose(1, 2).flatten(1)
        return torch.cat([flat[:, :2], flat[:, 3:], velocity[:, 3:]], dim=1)


class _OwnBoxInit(ReferenceStateInit):
    """Starts at the frame that was drawn, but in the reference for the environment's own box."""

    def draw(self, env: CharacterEnv, ids: Tensor) -> Tensor:
        rows, first = super().draw(env, ids), env.motions.first
        return rows - first[env.motions.clip[rows]] + first[env.part(BoxReference).clips[ids]]


def root_on_path(env: CharacterEnv) -> Tensor:
    return torch.exp(-40 * env.part(BoxReference).squared("place_error").sum(1))


def box_on_path(env: CharacterEnv) -> Tensor:
    """For a box that keeps to its path, upright, and rises and sinks as fast as it should."""
    box = env.part(BoxReference)
    climb_error = (box.velocity[:, 2] - box.plan.velocities[env.row, 2]).square()
    return torch.exp(-25 * box.squared("box_error").sum(1) - 10 * box.tilt - 2 * climb_error)


def hands_on_box(env: CharacterEnv) -> Tensor:
    return torch.exp(-60 * _hand_errors(env).mean(1))


def off_path(env: CharacterEnv, limit: float) -> Tensor:
    """The root or the box is more than `limit` metres from its path."""
    box = env.part(BoxReference)
    return box.squared("place_error").sum(1).maximum(box.squared("box_error").sum(1)) > limit**2


def hard_landing(env: CharacterEnv, speed: float) -> Tensor:
    box = env.part(BoxReference)
    height = box.pose[:, 2] - box.size_and_mass[:, 0] * box.plan.objects[0].size[2] / 2
    is_hard: Tensor = (height < 2 * GENTLE / env.character.fps) & (box.velocity[:, 2] < -speed)
    return is_hard


def hands_off_box(env: CharacterEnv, holding: float, otherwise: float) -> Tensor:
    """A hand is too many metres from its place by the box."""
    box = env.part(BoxReference)
    frames, grasp = env.row - env.motions.first[box.clips], box.plan.grasp
    is_held = (frames >= grasp.taken) & (frames <= grasp.released)
    return _hand_errors(env).amax(1) > torch.where(is_held, holding, otherwise) ** 2


def _hand_errors(env: CharacterEnv) -> Tensor:
    return env.part(BoxReference).squared("hands_by_box_error").view(-1, 2, 3).sum(2)


def _observe_box(env: CharacterEnv) -> Tensor:
    box = env.part(BoxReference)
    return torch.cat([box.features, box.size_and_mass], dim=1)


def _squeeze(env: CharacterEnv, actions: Tensor) -> Tensor:
    squeeze = env.part(BoxReference).plan.squeezes[env.motions.next[env.row]]
    return offset_from_reference(env, squeeze + actions)


def _table(parts: Sequence[Floats]) -> Tensor:
    return torch.from_numpy(np.concatenate(parts)).float()
