"""The push sweep."""

import shutil

import numpy as np
import pytest

import mocaptk
from helpers import (
    replay_error,
)
from mocaptk import InputError
from mocaptk.evaluation.pushes import median_impulse


def test_a_sweep_finds_what_is_survived_and_an_export_replays_its_pushes(walker, tmp_path):
    walker = shutil.copytree(walker, tmp_path / "run")
    metrics = mocaptk.evaluate(walker, episodes=8, pushes=True)
    survival = np.array(metrics["pushes"]["survival"])
    assert (survival[0].min(), survival[-1].max()) == (1, 0)
    assert 5 < metrics["median_impulse"] < 60
    assert (walker / "pushes.png").read_bytes().startswith(b"\x89PNG")
    assert mocaptk.export(walker, tmp_path / "a.npz", push=150)["fell"]
    assert replay_error(np.load(tmp_path / "a.npz")) < 1e-6
    mocaptk.export(walker, tmp_path / "a.npz", seconds=0.5)
    assert len(np.load(tmp_path / "a.npz")["qpos"]) == 15
    assert mocaptk.export_video(walker, tmp_path / "a.png", push=5, seconds=1.2)["seconds"] == 1.2


def test_pushes_are_measured_only_within_a_clip(store, walker, tmp_path):
    with pytest.raises(InputError, match="ends before a push"):
        mocaptk.evaluate(walker, episodes=1, pushes=True, clips="*walk@0:0.8")
    options = {"store": store, "clips": "*walk@0:0.8", "init": walker, "samples": 1}
    metrics = mocaptk.train("track", tmp_path / "run", settings={"push": 1, "kl": 1e-4}, **options)
    assert metrics["pushed_survival"] == metrics["survival"] == 1


def test_the_median_impulse_is_where_survival_falls_through_a_half():
    impulses = np.array([0.0, 10, 20, 30])
    assert median_impulse(impulses, np.array([1, 0.75, 0.25, 0])) == 15
    assert median_impulse(impulses, np.array([1, 0.4, 0.8, 0.1])) == pytest.approx(22)
    assert [median_impulse(impulses, np.full(4, level)) for level in (0.2, 0.9)] == [0, 30]
