"""`match --physics`, and the tracker as the teacher of `steer`."""

import json

import mujoco
import numpy as np
import pytest
import torch
from characters import dataset_of, logged, make
from released import support

import mocaptk
from helpers import ROBOT, TINY
from mocaptk.errors import UsageError
from mocaptk.methods.matching import STEER
from mocaptk.pretrained.steering import randomly_steered
from mocaptk.pretrained.teachers.steering import SteeringTeacher
from mocaptk.pretrained.tracker import tracker_policy, tracker_task
from mocaptk.runs.run import Run
from mocaptk.stages.match import match


@pytest.fixture(scope="module")
def robot_store(walk_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("robot") / "store.zarr"
    mocaptk.ingest(walk_file, path, character=ROBOT)
    mocaptk.build_index(path)
    return path


@pytest.mark.parametrize(("strict", "rate"), [(False, 180), (True, 480)])
def test_the_result_is_a_simulation_that_follows_the_course(store, tmp_path, strict, rate):
    (course := tmp_path / "go.csv").write_text("time,vx,vy\n0,0,1.3\n1,0.4,1.2\n")
    result = match(store, course, tmp_path / "a.npz", physics=True, strict=strict)
    saved = np.load(tmp_path / "a.npz")
    assert (result["fell"], result["failed_at"], result["cause"]) == (False, None, None)
    velocities = np.diff(saved["qpos"][:, :2] @ (1, 1j)) * 30
    errors = np.abs(velocities - np.repeat([1.3j, 0.4 + 1.2j], [30, 60]))
    assert result["velocity_error"] == pytest.approx(errors.mean())
    assert errors.mean() < 0.35

    model = mujoco.MjModel.from_xml_string(str(saved["mjcf"]))
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, saved["state"][0], mujoco.mjtState.mjSTATE_INTEGRATION)
    for data.ctrl[:] in saved["ctrl"][:30].reshape(rate, -1):
        mujoco.mj_step(model, data)
    np.testing.assert_allclose(data.qpos, saved["qpos"][30], atol=1e-6)


def test_a_fall_is_written_that_far_and_explained(store, tmp_path):
    """The matched motion glides at nearly twice the speed of its legs."""
    words = "--path", "square", "--speed", 15, "--set", "assist=0.9", "--out", tmp_path / "a.npz"
    status, out, said = support.command("match", store, *words, "--physics", "--json")
    result, frames = json.loads(out), len(np.load(tmp_path / "a.npz")["qpos"])
    assert (status, result["fell"], result["arrived"]) == (1, True, False)
    assert result["failed_at"] == pytest.approx((frames - 1) / 30)
    assert f"it fell at {result['failed_at']:.2f} s. {result['cause']}" in said
    assert "less speed" in said


def test_physics_is_refused_for_another_character(robot_store, store, tmp_path):
    with pytest.raises(mocaptk.InputError, match=r"store.zarr.*--character default"):
        match(robot_store, "line", tmp_path / "a.bvh", physics=True)
    with pytest.raises(UsageError, match="Give --physics"):
        match(store, "line", tmp_path / "a.bvh", strict=True)
    assert not (tmp_path / "a.bvh").exists()


def test_randomly_steered_motion_follows_the_commands_that_are_returned(store):
    database = dataset_of(store, "*walk").database("pose")
    references, commands = randomly_steered(database, 2, 0.9, np.random.default_rng(0))
    velocities = np.diff([each.qpos[:, :2] @ (1, 1j) for each in references]) * 30
    assert [len(np.unique(each)) >= 2 for each in commands] == [True, True]
    assert np.abs(velocities - commands).mean() < 0.5 * np.abs(velocities - commands[::-1]).mean()


def test_the_teacher_does_what_the_tracker_does_on_the_same_clip_anywhere(store):
    dataset, rows = dataset_of(store, "*walk"), torch.arange(5, 61, 7)
    steering = STEER.task(dataset, STEER.defaults)
    tracking = tracker_task([clip.reference for clip in dataset.clips])
    envs = make(steering, 8), make(tracking, 8)
    for env, place in zip(envs, [(3 - 2j, 2.0), None], strict=True):
        env.generator.manual_seed(0)
        env.start_at(torch.arange(8), rows, place)
    due = tracker_policy().act(envs[1].observe())
    torch.testing.assert_close(SteeringTeacher(envs[0])(), due, atol=0.05 * due.std(), rtol=0)


def test_steer_clones_the_tracker(store, tmp_path):
    settings = {"simulations": 50, "steps": 8, "minibatch": 400, "hidden": [64, 64]}
    options = {"store": store, "clips": "*walk", "samples": 16_000}
    cloned = mocaptk.train("steer", tmp_path / "a", settings=settings, **options)
    settings |= {"pretrained": False}
    scratch = mocaptk.train("steer", tmp_path / "b", settings=settings, **options)
    assert cloned["episode_seconds"] > 2 * scratch["episode_seconds"]
    assert logged(tmp_path / "a")["explained_variance"][-5:].mean() > 0.3


def test_steer_clones_only_on_the_default_humanoid(robot_store, tmp_path):
    options = {"store": robot_store, "samples": 1}
    with pytest.raises(mocaptk.InputError, match="for the default humanoid"):
        mocaptk.train("steer", tmp_path, settings=TINY | {"pretrained": True}, **options)
    mocaptk.train("steer", tmp_path, settings=TINY, **options)
    assert not Run(tmp_path).settings.pretrained
    assert "cloning_loss" not in logged(tmp_path)
