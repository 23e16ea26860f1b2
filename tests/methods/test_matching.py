"""Learned motion matching."""

import pytest

import mocaptk


@pytest.mark.slow
def test_learned_steering_reaches_more_targets_than_the_plain_query(cmu, tmp_path):
    run = tmp_path / "run"
    mocaptk.train("matching", run, store=cmu.path, clips="16_[1-3]?", samples=300_000)
    metrics = mocaptk.evaluate(run)
    assert metrics["success"] >= metrics["plain_success"]
    assert metrics["seconds_a_target"] < 0.95 * metrics["plain_seconds_a_target"]
    assert mocaptk.export(run, tmp_path / "a.bvh", path="circle")["path_error"] < 0.3
