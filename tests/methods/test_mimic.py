import csv
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import mocaptk
from helpers import ROBOT
from mocaptk.character.reference import Reference
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.events import Pushes
from mocaptk.learn.runners import model_based
from mocaptk.learn.runners.model_based import ModelBasedRunner
from mocaptk.methods import mimic
from mocaptk.runs.run import Run
from mocaptk.runs.trainer import Trainer

TINY = {"simulations": 8, "hidden": [16], "horizon": 0.1}
"""An iteration is 128 samples."""


def train(store, run, samples=300, settings=None, **options):
    options = {"store": store, "clips": "*walk@0:2", "samples": samples} | options
    return mocaptk.train("mimic", run, settings=TINY | (settings or {}), **options)


def weights(run):
    return Run(run).latest()["learner"]["networks"]


@pytest.fixture(scope="module")
def novice(store, tmp_path_factory):
    """A run that has barely begun, and what `train` returned."""
    run = tmp_path_factory.mktemp("mimic") / "run"
    return run, train(store, run)


def test_it_learns_to_walk_where_the_clip_does(store, tmp_path):
    """With no gradient, or one of the wrong sign, it falls within a second and a half."""
    settings = {"simulations": 64, "hidden": [96, 64], "horizon": 0.4}
    result = train(store, tmp_path / "run", 45_000, settings, clips="*walk@0:3")
    assert result["completed"] == 1
    assert result["pose_error_mm"] < 35  # 12 to 21 by the seed
    assert result["root_error_mm"] < 200  # 24 to 106
    assert not result["warnings"]


def test_a_state_that_is_moved_on_is_the_state_in_the_next_frame(novice):
    task = Run(novice[0]).task
    table, rows = task.states.table, torch.arange(50)
    qpos, qvel = task.motions.qpos[rows + 7], task.motions.qvel[rows + 7]
    moved = table.space.move_(task.states.of(qpos, qvel, rows), table.moves[rows])
    torch.testing.assert_close(moved, task.states.of(qpos, qvel, rows + 1))


def test_a_clip_that_is_not_completed_is_explained_and_marked(novice, tmp_path):
    run, result = novice
    assert "fails at" in result["warnings"][0]
    (row,) = mocaptk.evaluate(run, episodes=1)["clips"]
    assert (row["completed"], row["failed_at"]) == (0, row["episode_seconds"])
    assert row["cause"]
    assert row["root_error_mm"] > 10
    video = mocaptk.export_video(run, tmp_path / "fall.png")
    assert video["failed_at"] == pytest.approx(video["seconds"] - 1 / 30)
    strip = np.asarray(Image.open(tmp_path / "fall.png").convert("RGB")).astype(int)
    first, last = strip[0, 0], strip[-1, -1]
    assert first[0] - first[2] < 50 < last[0] - last[2]  # the border is red only near the fall


def test_straying_half_a_metre_is_a_fall_though_the_pose_is_right(novice):
    env = Run(novice[0]).task.make(EnvConfig(2, 0))
    env.start_at(torch.arange(2), torch.zeros(2, dtype=torch.long))
    qpos, qvel = env.motions.qpos[[0, 0]], env.motions.qvel[[0, 0]]
    qpos[:, 1] += torch.tensor([0.45, 0.55])
    env.sim.reset(torch.arange(2), qpos, qvel)
    env.step(torch.zeros(2, 28))
    assert env.fallen.tolist() == [False, True]


def test_the_model_never_learns_from_a_pushed_step(store, tmp_path, monkeypatch):
    train(store, tmp_path / "run", 1, {"push": 20})
    env, pushes = Run(tmp_path / "run").task.make(EnvConfig(16, 0)), 0
    for _ in range(20):
        acting = env.part(Pushes).record(env)["push"] != 0
        assert torch.equal(env.step(torch.zeros(16, 28)).extras["pushed"], acting)
        pushes += int(acting.sum())
    assert pushes
    learner = Run(tmp_path / "run").learner()
    monkeypatch.setattr(Pushes, "acted", lambda self: torch.arange(8) < 4)
    learner.iterate()
    *_, continues = learner.state_dict()["replay"]["steps"]
    assert continues.any(0).tolist() == [False] * 4 + [True] * 4


def test_the_result_is_the_same_when_its_threads_take_turns(store, novice, tmp_path, monkeypatch):
    monkeypatch.setattr(model_based, "side_by_side", lambda a, b, group: (a(), b()))
    train(store, tmp_path / "run")
    torch.testing.assert_close(weights(tmp_path / "run"), weights(novice[0]), rtol=0, atol=0)


@pytest.mark.parametrize(("height", "is_somersault"), [(0, False), (1, True)])
def test_a_somersault_turns_over_in_the_air_and_a_cartwheel_does_not(novice, height, is_somersault):
    dataset = Run(novice[0]).dataset
    character, (clip,) = dataset.character, dataset.clips
    qpos, turn = np.tile(character.model.qpos0, (20, 1)), np.linspace(0, np.pi, 20)
    qpos[:, 3], qpos[:, 5] = np.cos(turn), np.sin(turn)
    qpos[:, 2] += height - character.place(qpos).clearance.min(axis=1)
    turning = Reference.from_poses(character.fps, qpos, clip.reference.contacts[:20])
    dataset = replace(dataset, clips=[replace(clip, reference=turning)])
    plain, pushed, large = (
        mimic.MIMIC.choose_preset(dataset, mimic.MimicSettings(**asked))
        for asked in ({}, {"push": 10}, {"simulations": 512})
    )
    assert plain.settings.somersault == is_somersault
    assert (pushed.samples, large.samples) == (2 * plain.samples, 4 * plain.samples)


def test_an_interrupted_run_resumes_exactly(store, tmp_path, monkeypatch):
    train(store, tmp_path / "whole", 600, {"push": 10})
    iterate = ModelBasedRunner.iterate

    def interrupted(self):
        if self.samples > 300:
            raise KeyboardInterrupt
        return iterate(self)

    with monkeypatch.context() as patch:
        patch.setattr(ModelBasedRunner, "iterate", interrupted)
        patch.setattr("mocaptk.runs.trainer._Timer.is_due", lambda self: self._least < 60)
        with pytest.raises(KeyboardInterrupt):
            train(store, tmp_path / "broken", 600, {"push": 10})
    assert 0 < mocaptk.train("mimic", tmp_path / "broken")["new_samples"] < 600
    torch.testing.assert_close(
        weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0
    )


def test_minutes_become_samples_that_are_kept(store, tmp_path):
    run = tmp_path / "run"
    result = train(store, run, None, minutes=0.005)
    schedule = Run(run).latest()["learner"]["schedule"]
    assert not schedule["needs_timing"]
    assert 0 <= result["samples"] - schedule["end"] < 128
    assert not mocaptk.train("mimic", run)["new_samples"]


def test_a_run_that_has_converged_ends_early_until_its_budget_grows(store, tmp_path, monkeypatch):
    def evaluate(self):
        metrics = {"completed": 1, "pose_error_mm": 9, "root_error_mm": 9}
        return self._weights() | {"figures": metrics}

    monkeypatch.setattr(Trainer, "_evaluate", evaluate)
    monkeypatch.setattr("mocaptk.runs.trainer._EVALUATION_GAP", (0, 0))
    run = tmp_path / "run"
    assert train(store, run, 100_000)["samples"] < 1000
    assert not mocaptk.train("mimic", run)["new_samples"]
    assert mocaptk.train("mimic", run, samples=200_000)["new_samples"]
    with (run / "metrics.csv").open() as file:
        assert all(float(row["model_error"]) > 0 for row in csv.DictReader(file))


@pytest.mark.parametrize(("completed", "error"), [(0.99, 9), (1, 8)])
def test_a_run_goes_on_while_a_clip_fails_or_the_error_falls(completed, error):
    checks = [
        {"completed": 1, "pose_error_mm": 9},
        {"completed": completed, "pose_error_mm": error},
    ]
    assert not mimic.MIMIC.has_converged(checks)


def test_a_warm_start_takes_over_both_networks(store, novice, tmp_path):
    result = train(store, tmp_path / "run", 1, clips="*run", init=novice[0], seed=1)
    assert result["samples"] < 100
    torch.testing.assert_close(weights(tmp_path / "run"), Run(novice[0]).weights, rtol=0, atol=1e-3)


def test_the_onnx_model_and_the_python_policy_act_alike_in_its_environment(novice, tmp_path):
    run, _ = novice
    mocaptk.export(run, tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    env, policy = mocaptk.make_env(run), mocaptk.load_policy(run)
    observation, _ = env.reset(seed=0)
    for _ in range(3):
        action = policy(observation)
        exported = session.run(None, {"observations": observation[None]})[0][0]
        np.testing.assert_allclose(exported, action, atol=1e-5)
        observation, reward, *_ = env.step(action)
    assert np.abs(action).max() > 1e-4
    assert 0 < reward <= 1


def test_it_trains_another_character(walk_file, tmp_path):
    mocaptk.ingest(walk_file, tmp_path / "store", character=ROBOT)
    mocaptk.build_index(tmp_path / "store")
    result = train(tmp_path / "store", tmp_path / "run")
    assert 0 < result["pose_error_mm"] < 500
