"""Each test weakens the tracker until it falls on a plain walk, and then mends that."""

import mujoco
import numpy as np
import pytest
import torch

import mocaptk
from mocaptk.envs.base import EnvConfig
from mocaptk.learn.algorithms.supertrack import tracking_policy
from mocaptk.pretrained import fine_tuning
from mocaptk.pretrained.playback import play_on
from mocaptk.pretrained.search import search
from mocaptk.pretrained.tracker import HIDDEN, tracker_task, tracker_weights


@pytest.fixture(scope="module")
def task(store):
    return tracker_task([mocaptk.open_store(store).reference("synthetic_walk")])


@pytest.fixture(scope="module")
def weak_weights():
    weights = tracker_weights()
    return weights | {"policy.unit": 0.2 * weights["policy.unit"]}


@pytest.fixture(scope="module")
def act(task, weak_weights):
    return tracking_policy(task, task.states.space, HIDDEN, weak_weights).act


@pytest.fixture(scope="module")
def fallen(task, act):
    env = task.make(EnvConfig(1, 0))
    env.start_at(torch.arange(1), task.motions.first)
    (played,) = play_on(env, act)
    assert played.fell
    return played


def assert_is_one_simulation(trajectory):
    model = trajectory.scene.compile()
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, trajectory.states[0], mujoco.mjtState.mjSTATE_INTEGRATION)
    for data.ctrl[:], qpos in zip(trajectory.pd_targets[1:], trajectory.qpos[1:], strict=True):
        mujoco.mj_step(model, data, trajectory.scene.substeps)
        np.testing.assert_allclose(data.qpos, qpos, atol=1e-6)


def test_a_search_gets_further_than_the_policy_alone(task, act, fallen):
    frames, env = range(2, fallen.reference.frames), task.make(EnvConfig(64, 0))
    plain, found = (search(fallen, frames, noise, env, task, act) for noise in (0, 0.3))
    assert (plain.fell, len(plain.qpos)) == (True, pytest.approx(len(fallen.qpos), abs=2))
    assert len(found.qpos) > len(plain.qpos) + 10
    assert_is_one_simulation(found)


@pytest.mark.slow
def test_training_mends_a_fall_with_no_help_from_noise(fallen, weak_weights, monkeypatch):
    monkeypatch.setattr(fine_tuning, "tracker_weights", lambda: weak_weights)
    monkeypatch.setattr(fine_tuning, "_LEAST_NOISE", 0)
    mended, samples = fine_tuning.fine_tune(fallen, 120, EnvConfig(1, 0))
    assert not mended.failure
    assert samples < 40_000
    assert_is_one_simulation(mended)
