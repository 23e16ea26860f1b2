"""Tracking: its defaults, one policy for many clips, and steering that starts from it."""

import numpy as np
import pytest

import mocaptk
from helpers import TINY, saved, somersault, tiny_settings
from mocaptk import InputError
from mocaptk.parallel.distributed import SINGLE
from mocaptk.runs.create import NewRun
from mocaptk.runs.request import Request
from mocaptk.runs.run import Run


@pytest.fixture(scope="module")
def tracker(store, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "tracker"
    quick = {"hidden": [128, 64], "steps": 8, "minibatch": 500, "anneal_samples": 1_000_000}
    mocaptk.train("track", path, store=store, samples=700_000, settings=quick)
    return path


@pytest.mark.slow
def test_one_policy_learns_a_walk_and_a_run(tracker):
    rows = mocaptk.evaluate(tracker, episodes=16)["clips"]
    assert [(row["clip"], row["episodes"], row["seen"]) for row in rows] == [
        ("synthetic_run", 8, True),
        ("synthetic_walk", 8, True),
    ]
    for row in rows:
        assert row["survival"] > 0.8
        assert row["speed"] == pytest.approx(row["reference_speed"], rel=0.15)


@pytest.mark.slow
def test_it_can_be_tried_on_a_clip_from_another_store(tracker, walk_file, tmp_path):
    (tmp_path / "slow.bvh").write_bytes(walk_file.read_bytes())
    mocaptk.ingest(tmp_path / "slow.bvh", tmp_path / "other", fps=55, mirror=True)
    mocaptk.build_index(tmp_path / "other")
    metrics = mocaptk.evaluate(tracker, store=tmp_path / "other", episodes=8)
    assert [row["seen"] for row in metrics["clips"]] == [False, False]
    assert metrics["survival"] > 0.8
    assert mocaptk.evaluate(tracker, clips="*walk@0:1", episodes=1)["clips"][0]["seen"]
    mocaptk.export(tracker, tmp_path / "a.npz", store=tmp_path / "other", clip="slow")
    assert len(np.load(tmp_path / "a.npz")["qpos"]) == 301


@pytest.mark.slow
def test_phases_of_other_clips_are_taken_in_the_run_s_own_basis(tracker, walk_file, tmp_path):
    mocaptk.ingest(walk_file, tmp_path / "other")
    mocaptk.build_index(tmp_path / "other")
    run = Run(tracker)
    own = run.dataset.clips[1].phase
    run.use_clips(tmp_path / "other", [])
    np.testing.assert_allclose(run.dataset.clips[0].phase, own, atol=1e-5)
    other = mocaptk.open_store(tmp_path / "other").index.phase("synthetic_walk")
    assert np.abs(other - own).max() > 0.1


@pytest.mark.slow
def test_steering_learns_to_follow_commands_and_then_a_path(store, tracker, tmp_path):
    run = tmp_path / "run"
    options = {"steps": 8, "minibatch": 500, "noise": 0.08, "anneal_samples": 500_000}
    metrics = mocaptk.train(
        "steer", run, store=store, clips="*walk", init=tracker, samples=300_000, settings=options
    )
    assert metrics["survival"] > 0.8
    assert metrics["velocity_error"] < 0.44  # 0.27 when it learns, and 0.61 before
    result = mocaptk.export(run, tmp_path / "a.npz", path="circle")
    places = np.load(tmp_path / "a.npz")["qpos"][:, :2] @ (1, 1j)
    assert (result["arrived"], result["fell"]) == (True, False)
    assert np.abs(np.abs(places - 3j) - 3).mean() < 0.3


@pytest.mark.parametrize("gravity", [1.0, 4.0])
def test_a_clip_that_falls_too_fast_is_slowed_for_training(character, tmp_path, gravity):
    motion = character.motion(somersault(character, 9.81), 30)
    mocaptk.ingest(saved(motion, tmp_path / "flip.bvh"), tmp_path / "s", fps=30 * gravity**0.5)
    mocaptk.build_index(tmp_path / "s")
    assert mocaptk.open_store(tmp_path / "s").clips.gravity[0] == pytest.approx(gravity, rel=0.2)
    mocaptk.train("track", tmp_path / "run", store=tmp_path / "s", samples=1, settings=TINY)
    assert Run(tmp_path / "run").dataset.clips[0].reference.frames == pytest.approx(60, abs=6)
    assert Run(tmp_path / "run").settings.tolerance == 3


def test_defaults_suit_the_clips(cmu, tmp_path):
    kinds = {"35_01": (1, 0, 0), "49_06": (1, 0.7, 0), "16_0[15]": (1.5, 0.5, 0.4)}
    for number, (clips, expected) in enumerate(kinds.items()):
        (tmp_path / str(number)).mkdir()
        NewRun(Request("track", cmu.path, None, [clips], None, {}, None), SINGLE).write(
            tmp_path / str(number), {}
        )
        settings = Run(tmp_path / str(number)).settings
        assert (settings.tolerance, settings.adaptive_starts, settings.lookahead) == expected


def test_options_that_do_not_fit_the_run_are_refused(store, walker, tmp_path):
    for method in ("amp", "matching"):
        mocaptk.train(
            method, tmp_path / method, store=store, samples=1, settings=tiny_settings(method)
        )
    with pytest.raises(InputError, match="never shown a reference"):
        mocaptk.evaluate(tmp_path / "amp", clips="*run")
    with pytest.raises(InputError, match="`track` cannot use --path"):
        mocaptk.export(walker, tmp_path / "a.bvh", path="eight")
    with pytest.raises(InputError, match=r"cannot use --clip.*It can use --path"):
        mocaptk.export(tmp_path / "matching", tmp_path / "a.bvh", clip="synthetic_run")
    with pytest.raises(InputError, match="`matching` cannot use --strict"):
        mocaptk.evaluate(tmp_path / "matching", strict=True)
    with pytest.raises(InputError, match="whole policy"):
        mocaptk.export(tmp_path / "matching", tmp_path / "a.onnx", path="eight")
    with pytest.raises(InputError, match="Use a run of several clips"):
        mocaptk.train("steer", tmp_path / "steer", store=store, init=walker)
    with pytest.raises(InputError, match="mocaptk match"):
        mocaptk.export_video(store, tmp_path / "a.png", path="eight")
