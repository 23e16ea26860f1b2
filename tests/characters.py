"""What the tests of simulated characters share: made-up clips, stand-ins for physics, and logs."""

import csv
from dataclasses import replace

import numpy as np
import torch

import mocaptk
from mocaptk.character.clip import Clip
from mocaptk.character.reference import Reference
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.tasks.amp import AmpTaskSettings, amp_task
from mocaptk.envs.tasks.tracking import TrackingSettings, tracking_task
from mocaptk.methods import METHODS
from mocaptk.runs.sources.clips import choose
from mocaptk.runs.sources.dataset import gather
from mocaptk.settings import updated
from mocaptk.sim.base import State
from mocaptk.sim.cpu import CpuSimulator


def dataset_of(store, *patterns):
    opened = mocaptk.open_store(store)
    return gather(opened, choose(opened, patterns))


def motions_of(store, pattern):
    return dataset_of(store, pattern).motion_lib(loop=True)


def motions_from(character, qpos):
    contacts = np.zeros((len(qpos), len(character.feet)), bool)
    reference = Reference.from_poses(character.fps, qpos, contacts)
    return MotionLib(character, [Clip("made", reference, None, np.zeros((len(qpos), 3, 3)))])


def tracking(motions, **settings):
    return tracking_task(motions, TrackingSettings(**settings))


def amp(motions, **settings):
    return amp_task(motions, AmpTaskSettings(**settings), rewind_after=0)


def make(task, num_envs=1):
    return task.make(EnvConfig(num_envs, 0))


class Kinematic(CpuSimulator):
    """Plays a clip from its first frame, in place of physics."""

    def __init__(self, scene, clip):
        super().__init__(scene, 1)
        self.reference, self.frame = clip.play(0, 400), 0

    def step(self, targets):
        self.frame += 1
        self._qpos[:] = self.reference.qpos[self.frame]
        self._qvel[:] = self.reference.qvel[self.frame]
        return torch.tensor([False])

    def state(self):
        now = self.reference.take(slice(self.frame, self.frame + 1))
        return State.of(self.scene.character, now.qpos, now.qvel)


def playing(task, clip=None):
    """An environment at its first frame, whose character plays the task's first clip or another."""
    clip = clip or task.motions.clips[0]
    env = make(replace(task, engine=lambda scene, _: Kinematic(scene, clip)))
    env.start_at(torch.arange(1), torch.tensor([0]))
    return env


class Cart(CpuSimulator):
    """Glides forward in its first pose, and turns as its first PD target says."""

    def step(self, targets):
        qpos, qvel = self.batch.qpos, self.batch.qvel
        turn = 0.5 * targets[:, 0].numpy().clip(-0.3, 0.3)
        heading = 2 * np.arctan2(qpos[:, 6], qpos[:, 3]) + turn
        qvel[:] = 0
        qvel[:, 0], qvel[:, 1] = 1.3 * np.cos(heading), 1.3 * np.sin(heading)
        qpos[:, :2] += qvel[:, :2] / 30
        qpos[:, 3], qpos[:, 4:6], qpos[:, 6] = np.cos(heading / 2), 0, np.sin(heading / 2)
        return torch.zeros(self.num_envs, dtype=torch.bool)


def learn_on_a_cart(name, source, num_envs, settings, iterations):
    """A method's metrics before and after it has learned."""
    method = METHODS[name]
    changes = {"hidden": [32], "steps": 8, "minibatch": 256} | settings
    settings = updated(
        method.preset_for(source, updated(method.defaults, changes)).settings, changes
    )
    task = replace(method.task(source, settings), engine=Cart)
    generator = torch.Generator().manual_seed(0)
    learner = method.learner(task, settings, EnvConfig(num_envs, 0), generator)

    def metrics():
        policy = method.policy(task, settings, learner.networks.state_dict())
        return method.evaluator(task).evaluate(policy, EnvConfig(12, 1)).metrics

    before = metrics()
    if name == "direct":
        learner.warm_up()
    for _ in range(iterations):
        learner.iterate()
    return before, metrics()


def logged(run):
    """The columns of a run's metrics.csv. An empty cell is NaN."""
    rows = list(csv.DictReader((run / "metrics.csv").read_text().splitlines()))
    return {name: np.array([float(row[name] or "nan") for row in rows]) for name in rows[0]}
