"""A character with four feet, at 50 Hz: nothing may assume a humanoid's two feet or its 30 Hz."""

import shutil

import mujoco
import numpy as np
import pytest
import torch
from characters import amp, dataset_of, logged, make, playing, tracking
from quadruped import FPS, SPEED, STRIDE_SECONDS, quadruped, trot, write_store

import mocaptk
from helpers import TINY, replay_error, tiny_settings
from mocaptk.character.reference import loop_of
from mocaptk.runs.run import Run


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return write_store(tmp_path_factory.mktemp("quadruped") / "store")


@pytest.fixture(scope="module")
def motions(store):
    return dataset_of(store).motion_lib(loop=True)


@pytest.fixture(scope="module")
def tracker(store, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "track"
    mocaptk.train("track", path, store=store, samples=1, settings=TINY)
    return path


def test_one_stride_of_a_trot_is_a_loop_without_being_seen_to_repeat():
    loop = loop_of(quadruped(), trot().take(slice(50)))
    assert loop.frames == STRIDE_SECONDS * FPS
    assert loop.forward == pytest.approx(SPEED * STRIDE_SECONDS)


def test_a_perfect_trot_earns_everything(motions):
    env = playing(tracking(motions))
    results = [env.step(torch.zeros(1, 8)) for _ in range(100)]
    assert min(result.reward for result in results) > 0.999
    assert not any(result.terminated for result in results)
    assert env.observation_layout["hands_and_feet"] == 4 * 3


def test_times_in_seconds_are_counted_at_its_own_rate(motions):
    env = playing(tracking(motions, episode_seconds=1))
    assert [bool(env.step(torch.zeros(1, 8)).truncated) for _ in range(FPS)].index(True) == FPS - 1

    env = make(amp(motions, push=2))
    forces = []
    for _ in range(2 * FPS + 9):  # the second push cannot come within 2 s of the first
        forces.append(np.linalg.norm(env.sim.batch.xfrc_applied[0, 1]))
        env.step(torch.zeros(1, 8))
    first = np.flatnonzero(forces)[0]
    assert np.count_nonzero(forces[first : first + 2 * FPS]) == 0.2 * FPS
    assert env.sim.batch.time[0] == pytest.approx(len(forces) / FPS)


def test_an_evaluation_counts_all_four_feet_and_lasts_ten_seconds(tracker):
    metrics = mocaptk.evaluate(tracker, episodes=2)
    assert (metrics["survival"], metrics["episode_seconds"]) == (1, 10)
    assert metrics["reference_speed"] == pytest.approx(SPEED)
    assert metrics["reference_cadence"] == pytest.approx(4 / STRIDE_SECONDS)


def test_it_exports_at_its_own_rate(tracker, tmp_path):
    for suffix in ("npz", "bvh", "glb"):
        mocaptk.export(tracker, tmp_path / f"a.{suffix}", seconds=2, push=1)
    saved = np.load(tmp_path / "a.npz")
    assert (saved["fps"], len(saved["qpos"])) == (FPS, 2 * FPS)
    timestep = mujoco.MjModel.from_xml_string(str(saved["mjcf"])).opt.timestep
    assert timestep * saved["ctrl"].shape[1] == pytest.approx(1 / FPS)
    assert replay_error(saved) < 1e-6
    for suffix in ("bvh", "glb"):
        motion = mocaptk.read_motion(tmp_path / f"a.{suffix}")
        assert (motion.fps, motion.frames) == (pytest.approx(FPS), 2 * FPS)
    assert mocaptk.export_video(tracker, tmp_path / "a.png", seconds=0.2)["seconds"] == 0.2


def test_a_resumed_run_matches_an_unbroken_one(store, tracker, tmp_path):
    resumed, unbroken = shutil.copytree(tracker, tmp_path / "resumed"), tmp_path / "unbroken"
    assert mocaptk.train("track", resumed, samples=320)["new_samples"] == 160
    mocaptk.train("track", unbroken, store=store, samples=320, settings=TINY)
    torch.testing.assert_close(Run(resumed).weights, Run(unbroken).weights, rtol=0, atol=0)


@pytest.mark.parametrize("method", ["amp", "calm", "steer"])
def test_the_other_methods_train_it_too(store, tmp_path, method):
    settings = tiny_settings(method) | ({} if method == "steer" else {"tracker_samples": 1})
    metrics = mocaptk.train(method, tmp_path, store=store, samples=300, settings=settings)
    assert metrics["episode_seconds"] > 1
    assert 0 < logged(tmp_path)["reward"][-1] < 3
