"""Carrying: track a haul, with a free box that must follow its path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats, spans
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.character.reference import FPS
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.senses import turned
from mocaptk.envs.tracking import TrackingEnv, TrackingSettings
from mocaptk.errors import InputError
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import about_z, to_quaternions
from mocaptk.retarget.handling import handle
from mocaptk.retarget.haul import haul
from mocaptk.settings import within
from mocaptk.sim.boxes import BoxSimulator, Furniture
from mocaptk.sim.protocol import matrices

_SPREADS = (0, -1, 1, -0.5, 0.5)
"""The sizes of box, as shares of `size_spread`. Each needs a reference of its own."""
_CLOCKS = np.array([0.5, 1, 2, 4, 8, 12])
"""Cycles in the whole haul. They stand in for its phase, and tell the policy the time."""
GENTLE = 1.0
"""m/s. A box that lands faster, as from a drop of 5 cm, has not been set down."""
_MARGIN = 0.8
"""Of that, in training. Given the very limit, a policy lands just within it, or just beyond."""
_SENSED = {"place_error": 2, "box": 3, "box_error": 3, "box_axes": 6, "box_velocity": 3}
_SENSED |= {"hands_by_box_error": 6, "box_spin": 3}
_PART = spans(_SENSED)
_ASTRAY, _SLIPPED = 0.4, 0.25
"""Metres: of the root or the box from its path, and of a hand from its place by the box."""


@dataclass(frozen=True)
class BoxSettings:
    box_size: tuple[float, ...] = within((0.22, 0.35, 0.25), 0.1, 0.6)
    """Metres: depth, width between the hands, and height."""
    box_mass: float = within(3.0, 0.1, 30)
    box_friction: float = within(1.0, 0.1, 2)
    size_spread: float = within(0.15, 0, 0.3)
    """In training, a box's size is up to this share more or less."""
    mass_spread: float = within(0.4, 0, 0.9)
    platform_height: float = within(0.1, 0, 0.25)
    distance: float = within(2.0, 0, 20)
    """The least metres from the platform to the mark. It grows by whole strides."""

    def __post_init__(self) -> None:
        if len(self.box_size) != 3:
            raise InputError(f"box_size takes depth, width and height, not {self.box_size}.")


@dataclass(frozen=True)
class CarryingSettings(BoxSettings, TrackingSettings):
    box_reward: float = within(0.3, 0, 10)
    """For the box's keeping to its path, upright."""
    hand_reward: float = within(0.2, 0, 10)
    """For the hands' being where they should, by the box."""
    place_reward: float = within(0.15, 0, 10)
    """For the root's keeping to its own path."""


class Job:
    """Tables with a row for each frame of each size of box."""

    def __init__(self, character: Character, clips: Sequence[Clip], settings: BoxSettings) -> None:
        self.scales = 1 + settings.size_spread * np.array(_SPREADS)
        sizes = [scale * np.array(settings.box_size) for scale in self.scales]
        whole = haul(character, clips, settings.distance)
        self.handling = plan = handle(character, whole, sizes, settings.platform_height)
        turns = 2 * np.pi * np.linspace(0, 1, len(plan.base))[:, None] * _CLOCKS
        clock = np.stack([np.cos(turns), np.sin(turns), 0 * turns], axis=2)
        self.library = Library(character, [Clip("haul", r, None, clock) for r in plan.references])
        facing = to_quaternions(about_z(plan.yaw))
        poses = [np.hstack([plan.base + size * (0, 0, 0.5), facing]) for size in sizes]
        velocity = np.column_stack([rate(plan.base, FPS), 0 * facing[:, :2], rate(plan.yaw, FPS)])
        self.poses, self.velocities = _table(poses), _table([velocity] * len(sizes))
        self.squeezes = _table(plan.squeezes)
        place = np.append(plan.base[0] * (1, 1, 0.5), facing[0])
        self.furniture = Furniture(
            sizes[0], settings.box_mass, settings.box_friction, plan.platform, place
        )


def _table(parts: Sequence[Floats]) -> Tensor:
    return torch.from_numpy(np.concatenate(parts)).float()


class CarryingEnv(TrackingEnv):
    """Each simulation keeps one box for good, and the first has the usual one."""

    sim: BoxSimulator
    settings: CarryingSettings

    def __init__(self, sim: BoxSimulator, job: Job, settings: CarryingSettings, seed: int) -> None:
        self.job, self._hands = job, torch.tensor(sim.character.hands)
        super().__init__(sim, job.library, settings, seed)

    def _prepare(self) -> None:
        library = self.library
        self.vary_boxes()
        self.observation_layout |= _SENSED | {"box_size_and_mass": 2}
        hands = turned(library.sensed.bodies.index_select(2, self._hands), library.sensed.heading)
        self._roots = library.qpos[:, :3].float()
        self._grips = hands + (self._roots - self.job.poses[:, :3])[..., None]
        self.memory["box"] = torch.zeros(self.count, sum(_SENSED.values()))

    def _stock(self, sizes: Tensor, masses: Tensor) -> None:
        scales = torch.from_numpy(self.job.scales)[sizes]
        self._sizes, self._boxes = sizes, torch.stack([scales, masses], dim=1).float()
        self.sim.resize(scales.numpy(), masses.double().numpy())

    def vary_boxes(self) -> None:
        numbers = torch.arange(self.count)
        spreads = 2 * ((0.5 + 0.618034 * numbers) % 1) - 1  # evenly, whatever the count
        self._stock(numbers % len(self.job.scales), 1 + self.settings.mass_spread * spreads)

    def use_usual_box(self) -> None:
        self._stock(torch.zeros(self.count, dtype=torch.long), torch.ones(self.count))

    def observe(self) -> Tensor:
        return torch.cat([super().observe(), self.memory["box"], self._boxes], dim=1)

    def start_at(self, ids: Tensor, rows: Tensor, at: tuple[complex, float] | None = None) -> None:
        """At the same frames of the references for their own boxes, and nowhere else."""
        assert at is None
        first, job = self.library.first, self.job
        rows = rows - first[self.library.clip[rows]] + first[self._sizes[ids]]
        super().start_at(ids, rows)
        pose, velocity = job.poses[rows], job.velocities[rows]
        self.sim.put_box(ids, pose, velocity)
        self.memory["box"][ids] = self._sense_box(ids, self._roots[rows], pose, velocity)

    def _base_targets(self) -> Tensor:
        return super()._base_targets() + self.job.squeezes[self.library.next[self.row]]

    def _sense_box(
        self, ids: Tensor | slice, root: Tensor, pose: Tensor, velocity: Tensor
    ) -> Tensor:
        rows, heading, box = self.row[ids], self.sensed.heading[ids], pose[:, :3]
        vectors = [self._roots[rows] - root, box - root, self.job.poses[rows, :3] - box]
        vectors += [*matrices(pose[:, 3:]).unbind(2)[1:], velocity[:, :3]]
        grips = self._grips[rows] + (box - root)[..., None]
        local = turned(torch.cat([torch.stack(vectors, dim=2), grips], dim=2), -heading)
        local[..., -2:] -= self.sensed.bodies[ids].index_select(2, self._hands)
        flat = local.transpose(1, 2).flatten(1)
        return torch.cat([flat[:, :2], flat[:, 3:], velocity[:, 3:]], dim=1)

    def _judge(self, diverged: Tensor) -> Outcome:
        outcome, settings = super()._judge(diverged), self.settings
        pose, velocity = self.sim.box()
        sensed = self._sense_box(slice(None), self.state.qpos[:, :3], pose, velocity)
        climb, height = velocity[:, 2], pose[:, 2] - self._boxes[:, 0] * settings.box_size[2] / 2
        hurry = (climb - self.job.velocities[self.row, 2]).square()
        self.memory["box"], squares = sensed, sensed.square()
        place, box = (squares[:, _PART[name]].sum(1) for name in ("place_error", "box_error"))
        hands = squares[:, _PART["hands_by_box_error"]].view(-1, 2, 3).sum(2)
        tilt = 1 - sensed[:, _PART["box_axes"]][:, -1]
        reward = outcome.reward + settings.place_reward * torch.exp(-40 * place)
        reward += settings.box_reward * torch.exp(-25 * box - 10 * tilt - 2 * hurry)
        reward += settings.hand_reward * torch.exp(-60 * hands.mean(1))
        failed = (place.maximum(box) > _ASTRAY**2) | (tilt > 0.5)
        failed |= (height < 2 * GENTLE / FPS) & (climb < -_MARGIN * GENTLE)
        failed |= hands.amax(1) > torch.where(self._is_held(), _SLIPPED, 2 * _ASTRAY) ** 2
        return Outcome.of(reward, outcome.terminated | failed, outcome.truncated, diverged)

    def _is_held(self) -> Tensor:
        frames, plan = self.row - self.library.first[self._sizes], self.job.handling
        return (frames >= plan.taken) & (frames <= plan.released)

    def notes(self) -> dict[str, Tensor]:
        pose, velocity = self.sim.box()
        return {"box": pose, "box_velocity": velocity[:, :3]}
