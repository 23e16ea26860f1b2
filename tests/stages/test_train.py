import csv
import shutil

import pytest
import torch
from runs.support import cheapen

import mocaptk
from helpers import ROBOT, TINY, contents, saved, tiny_settings
from mocaptk import InputError

TIMES = {"seconds": 0, "samples_per_second": 0}


def tiny(run, store, method="track", **options):
    options = {"samples": 320, "settings": tiny_settings(method)} | options
    return mocaptk.train(method, run, store=store, **options)


def test_tracking_learns_a_walk(walker):
    figures = mocaptk.evaluate(walker)
    assert (figures["samples"], figures["learned"]) == (300_000, True)
    assert figures["pose_error_mm"] < 30
    assert mocaptk.evaluate(walker, episodes=8, strict=True)["survival"] == 1


@pytest.mark.slow
def test_tracking_learns_on_a_user_s_character(walk_file, tmp_path):
    mocaptk.ingest(walk_file, tmp_path / "s", character=ROBOT)
    mocaptk.build_index(tmp_path / "s")
    figures = mocaptk.train("track", tmp_path / "run", store=tmp_path / "s", samples=120_000)
    assert figures["episode_seconds"] > 3  # untrained, it falls within one


@pytest.mark.slow
def test_amp_learns_to_walk_from_the_discriminator_alone(store, tmp_path):
    options = {"clips": "*walk", "settings": {"cloning_samples": 0, "physics": "fast"}}
    figures = mocaptk.train("amp", tmp_path / "run", store=store, samples=400_000, **options)
    assert figures["survival"] > 0.9
    assert figures["speed"] == pytest.approx(figures["reference_speed"], rel=0.25)
    assert figures["coverage_error_mm"] < 30


@pytest.mark.parametrize(
    "method",
    [
        "track",
        "varied",
        "carry",
        "amp",
        "calm",
        "matching",
        "steer",
        pytest.param("muscle", marks=pytest.mark.slow),
    ],
)
def test_a_resumed_run_matches_an_unbroken_one(request, tmp_path, method, monkeypatch):
    cheapen(monkeypatch, episodes=2, gap=0.6)
    monkeypatch.setattr("mocaptk.runs.logger.plot_curves", lambda rows, units: b"")
    monkeypatch.setattr("mocaptk.envs.resets._UPDATE_SAMPLES", 300)
    monkeypatch.setattr("mocaptk.evaluation.matching._TARGETS", 1)
    store = request.getfixturevalue(
        {"muscle": "muscle_store", "carry": "box_store"}.get(method, "store")
    )
    options = {}
    if method == "varied":
        settings = TINY | {"speed": [0.9, 1.1], "push": 30, "adaptive_sampling": 3}
        method, options = "track", {"clips": "*walk", "settings": settings}
    for samples in (480, 1120):
        tiny(tmp_path / "broken", store, method, samples=samples, seed=3, **options)
    tiny(tmp_path / "whole", store, method, samples=1120, seed=3, **options)

    def state(name):
        rows = csv.DictReader((tmp_path / name / "metrics.csv").read_text().splitlines())
        latest, best = (torch.load(tmp_path / name / file) for file in ("checkpoint.pt", "best.pt"))
        return [row | TIMES for row in rows], (latest["learner"], best["networks"])

    assert state("broken")[0] == state("whole")[0]
    torch.testing.assert_close(state("broken")[1], state("whole")[1], rtol=0, atol=0)


def test_the_seed_makes_a_difference(store, tmp_path):
    first, second = (tiny(tmp_path / str(n), store, clips="*walk", seed=n) for n in range(2))
    assert first["pose_error_mm"] != second["pose_error_mm"]


def test_a_finished_run_is_left_alone_even_when_its_store_has_gone(own_store, tmp_path):
    tiny(tmp_path / "run", own_store)
    before = contents(tmp_path / "run")
    assert tiny(tmp_path / "run", own_store)["new_samples"] == 0
    assert mocaptk.train("track", tmp_path / "run")["new_samples"] == 0
    assert contents(tmp_path / "run") == before
    shutil.rmtree(own_store)
    assert tiny(tmp_path / "run", own_store, samples=480)["new_samples"] == 160


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"method": "amp", "settings": {}}, "method was track"),
        ({"settings": {"noise": "0.3"}}, "noise was 0.12 and is now 0.3"),
        ({"clips": "*run"}, "synthetic_walk is no longer chosen"),
    ],
)
def test_a_changed_command_is_refused_by_name(store, tmp_path, change, message):
    tiny(tmp_path / "run", store)
    with pytest.raises(InputError, match=message):
        tiny(tmp_path / "run", store, **change)


def test_a_store_may_grow_but_a_clip_may_not_change(own_store, walk, walk_file, tmp_path):
    tiny(tmp_path / "run", own_store)
    mocaptk.ingest(saved(walk, tmp_path / "new.bvh"), own_store)
    assert tiny(tmp_path / "run", own_store, samples=480)["samples"] == 480
    mocaptk.ingest(walk_file, own_store, fps=50)
    with pytest.raises(InputError, match="clip synthetic_walk has changed"):
        tiny(tmp_path / "run", own_store)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"nois": 1}}, "Did you mean noise"),
        ({"settings": {"steps": "2.5"}}, "steps must be a whole number"),
        ({"settings": {"hidden": "64,x"}}, "list of whole numbers"),
        ({"settings": {"kl": "nan"}}, "kl must be a number"),
        ({"clips": "dance"}, "no clip named 'dance'"),
        ({"clips": "*walk@9:10"}, "lasts 3.27 s"),
        ({"minutes": -1}, "above 0"),
        ({"method": "trak"}, "Did you mean track"),
    ],
)
def test_a_mistake_leaves_no_folder(store, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        tiny(tmp_path / "run", store, **options)
    assert not (tmp_path / "run").exists()


def test_a_store_with_no_index_says_what_to_run(walk_file, tmp_path):
    mocaptk.ingest(walk_file, tmp_path / "my store")
    with pytest.raises(InputError, match=r"Run: mocaptk build-index '.*my store'"):
        tiny(tmp_path / "run", tmp_path / "my store")


def test_minutes_numbered_checkpoints_and_events(store, tmp_path):
    run = tmp_path / "run"
    result = tiny(run, store, samples=None, minutes=0.01, checkpoint_every=320, tensorboard=True)
    assert result["train_seconds"] >= 0.6
    assert len(list(run.glob("checkpoints/*.pt"))) == result["samples"] // 320
    assert (
        mocaptk.evaluate(run / "checkpoints" / "000000320.pt", episodes=1)["checkpoint_samples"]
        == 320
    )
    events = next(run.glob("tensorboard/events*")).read_bytes()
    assert (b"reward" in events, b"samples_per_second" in events) == (True, True)
    *_, last = csv.DictReader((run / "metrics.csv").read_text().splitlines())
    speed = result["samples"] / result["train_seconds"]
    assert float(last["samples_per_second"]) == pytest.approx(speed)
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_init_starts_where_another_run_got_to(store, walker, tmp_path):
    options = {"store": store, "clips": "*walk", "samples": 2000, "init": walker}
    assert mocaptk.train("track", tmp_path / "run", **options)["learned"]
    assert mocaptk.evaluate(tmp_path / "run", episodes=1)["init_samples"] > 100_000
    with pytest.raises(InputError, match="same hidden"):
        mocaptk.train("track", tmp_path / "other", settings=TINY, **options)


def test_a_checkpoint_is_never_unpickled_freely(walker, tmp_path):
    class Call:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    run = shutil.copytree(walker, tmp_path / "run")
    torch.save({"networks": Call()}, run / "best.pt")
    with pytest.raises(InputError, match=r"best\.pt is missing or damaged"):
        mocaptk.evaluate(run)
    assert not (tmp_path / "ran").exists()


def test_a_run_without_its_checkpoint_works_and_is_never_trained_over(walker, tmp_path):
    run = shutil.copytree(walker, tmp_path / "run")
    (run / "checkpoint.spare.pt").unlink()
    (run / "checkpoint.pt").rename(tmp_path / "kept.pt")
    with pytest.raises(InputError, match="--init"):
        mocaptk.train("track", run, samples=400_000)
    assert mocaptk.evaluate(run, episodes=4)["learned"]
    (tmp_path / "kept.pt").rename(run / "checkpoint.pt")
    (run / "best.pt").unlink()
    assert mocaptk.train("track", run)["new_samples"] == 0
    assert mocaptk.evaluate(run, episodes=4)["learned"]
