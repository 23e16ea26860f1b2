"""`mimic`'s task for a robot: it sees only what it can measure, and no two robots are alike."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.robot.deployment import action_scale, file_axes, robot_of
from mocaptk.envs.character import CharacterEnv, Part, Start
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.onboard import Onboard, symmetric
from mocaptk.envs.resets import FIRST_SHARE, FailureReplay
from mocaptk.envs.task import Action, Observation
from mocaptk.envs.tasks.mimic import MimicTask, MimicTaskSettings, ServoReference, States, task_of
from mocaptk.retarget.leg_gaps import leg_gaps
from mocaptk.sim.robot import RobotSimulator, Variation
from mocaptk.sim.scene import COARSE, STRICT

_FRICTION = (0.3, 1.2)
_MASS, _GAINS = 0.1, 0.15
"""The most by which they are off, as shares."""
_CENTRE_OF_MASS = 0.05
"""The most by which the trunk's is off along each axis, as a share of the root's height."""
_LEG_MARGIN = 0.06
"""The gap that the legs should keep between them, as a share of that height too."""
_CONDITIONS = 7
"""Friction, mass, kp, kd and the centre of mass. The world model is told them."""
_EPISODE_SECONDS = 3
"""In training. A longer replay of a failure would spend its samples beyond the hard part."""


class RobotStates(States):
    """A robot's state also has what its sensors read, along the axes of its maker's file."""

    def __init__(self, motions: MotionLib, boldness: float) -> None:
        super().__init__(motions, boldness, boldness, _CONDITIONS)
        self._character, self._robot = motions.character, robot_of(motions.character)
        self._anchor = self._character.body_names.index(self._robot.anchor)
        self._anchor_axes = file_axes(self._character)[self._anchor]

    def _more(self, qpos: Floats, qvel: Floats) -> tuple[list[Floats], list[Floats]]:
        anchor = self._character.place(qpos).orientations[:, self._anchor] @ self._anchor_axes
        numbers = np.zeros((len(qpos), _CONDITIONS)), qvel[:, 3:6] @ self._robot.root_axes
        return [anchor.swapaxes(1, 2)], [*numbers]

    @cached_property
    def rest(self) -> Floats:
        pose = np.append(self._character.model.qpos0[:7], self._robot.default_pose)
        pose[2] -= self._character.place(pose).clearance.min()
        return pose

    @cached_property
    def onboard(self) -> Onboard:
        arrays = self._robot.default_pose, action_scale(self._character)
        return Onboard(self.table, *(torch.as_tensor(each).float() for each in arrays))

    def leg_gaps(self) -> tuple[Tensor, Tensor]:
        """`LegGaps` for every row."""
        poses = self._motions.qpos.numpy(force=True)
        spare, slopes = leg_gaps(self._character, poses, self.rest, _LEG_MARGIN * self.rest[2])
        return torch.as_tensor(spare).float(), torch.as_tensor(slopes)

    def privileged(self, env: CharacterEnv) -> Tensor:
        """The whole state, which only the world model sees."""
        states = self.simulated(env)
        if env.has(Randomisation):
            states[:, self.space.span["conditions"]] = env.part(Randomisation).conditions
        return states

    def observe(self, env: CharacterEnv) -> Tensor:
        onboard, motions, rows = self.onboard, env.motions, env.row
        wanted = onboard.anchors(onboard.present(rows))[..., :2]
        readings = onboard.read(self.simulated(env), wanted)
        readings[:, onboard.angles] -= onboard.default_pose + torch.as_tensor(_sim(env).zeros)
        if env.has(Randomisation):
            readings += env.part(Randomisation).noise
        command = motions.qpos[rows, 7:], motions.qvel[rows, 6:]
        parts = *command, readings, env.part(Motors).actions, rows[:, None]
        return torch.cat(parts, dim=1).float()


class Motors(Part):
    """Remembers the last action, and records the joints' peak torques and speeds."""

    saved = ("actions",)

    def __init__(self, env: CharacterEnv) -> None:
        self.actions = torch.zeros(env.num_envs, len(env.action_layout))

    def reset(self, env: CharacterEnv, start: Start) -> None:
        self.actions[start.ids] = 0

    def record(self, env: CharacterEnv) -> dict[str, Tensor]:
        return {"peaks": torch.from_numpy(_sim(env).peaks)}


class Randomisation(Part):
    """Gives each simulation a robot of its own for good, and noise on its sensors at every step."""

    saved = ("noise",)

    def __init__(self, env: CharacterEnv, states: RobotStates) -> None:
        self._onboard, count, generator = states.onboard, env.num_envs, env.generator
        self.conditions = symmetric((count, _CONDITIONS), generator)
        drawn = self.conditions.double().numpy()
        variation = Variation(
            friction=np.interp(drawn[:, 0], (-1, 1), _FRICTION),
            mass=1 + _MASS * drawn[:, 1],
            kp=1 + _GAINS * drawn[:, 2],
            kd=1 + _GAINS * drawn[:, 3],
            centre_of_mass=_CENTRE_OF_MASS * states.rest[2] * drawn[:, 4:],
            zeros=self._onboard.zero_errors(count, generator).numpy(),
            delay=self._onboard.delays(count, generator).numpy(),
        )
        _sim(env).vary(variation)
        self.step(env)

    def step(self, env: CharacterEnv) -> None:
        self.noise = self._onboard.noise((env.num_envs,), env.generator)


@dataclass(frozen=True, kw_only=True)
class RobotTask(MimicTask):
    states: RobotStates

    def for_training(self) -> "RobotTask":
        """With longer steps of the physics, and short episodes all over a long clip."""
        seconds = float(self.motions.lengths.float().mean()) / self.motions.character.fps
        first_share = min(_EPISODE_SECONDS / seconds, FIRST_SHARE)
        resets = partial(FailureReplay, seconds=_EPISODE_SECONDS, first_share=first_share)
        return replace(self, physics=COARSE, resets=resets)


def robot_task(motions: MotionLib, settings: MimicTaskSettings) -> RobotTask:
    """A step's extras also have the mean of the `pd_targets` that the servos truly had."""
    states = RobotStates(motions, settings.boldness)
    task, onboard = RobotTask(**vars(task_of(motions, states, settings))), states.onboard
    action = Action.of_joints(partial(_pd_targets, onboard=onboard), motions.character)
    return replace(
        task,
        action=replace(action, limit=float(2 * torch.pi / onboard.action_scale.min())),
        observations=[Observation(states.observe, onboard.layout | {"time_step": 1})],
        terminations={name: rule for name, rule in task.terminations.items() if name != "root"},
        controller=Motors,
        events={"randomisation": partial(Randomisation, states=states), **task.events},
        extras={**task.extras, "pd_targets": _applied},
        physics=STRICT,
        engine=RobotSimulator,
    )


def _pd_targets(env: CharacterEnv, actions: Tensor, onboard: Onboard) -> Tensor:
    env.part(Motors).actions = actions.clone()
    targets = onboard.default_pose + onboard.action_scale * actions
    env.part(ServoReference).pd_targets = targets
    return targets


def _applied(env: CharacterEnv) -> Tensor:
    return torch.as_tensor(_sim(env).applied.mean(axis=1)).float()


def _sim(env: CharacterEnv) -> RobotSimulator:
    assert isinstance(env.sim, RobotSimulator)
    return env.sim
