"""A user's own method, as docs/extending.md describes it."""

import csv
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest

import mocaptk

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
METHOD = "hand_up:HAND_UP"
TINY = {"simulations": 4, "steps": 4, "minibatch": 8, "hidden": 8}


@pytest.fixture(autouse=True)
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.delenv("MOCAPTK_METHODS", raising=False)


@pytest.fixture
def run(store, tmp_path):
    mocaptk.train(METHOD, tmp_path / "run", store=store, clips="*walk", samples=32, settings=TINY)
    return tmp_path / "run"


def hand_over_head(run, character, out):
    mocaptk.export(run, out)
    heights = character.place(np.load(out)["qpos"]).positions[10:, :, 2]
    hand, head = (character.body_names.index(name) for name in ("right_hand", "head"))
    return np.mean(heights[:, hand] - heights[:, head])


def test_the_example_is_short():
    assert len((EXAMPLES / "hand_up.py").read_text().splitlines()) <= 40


@pytest.mark.slow
def test_the_added_reward_changes_what_is_learned(store, walker, character, tmp_path, monkeypatch):
    monkeypatch.setenv("MOCAPTK_METHODS", "hand_up")
    mocaptk.train(METHOD, tmp_path / "run", store=store, clips="*walk", samples=600_000)
    assert hand_over_head(walker, character, tmp_path / "plain.npz") < -0.4  # it is -0.54
    assert hand_over_head(tmp_path / "run", character, tmp_path / "own.npz") > -0.2


def test_it_resumes_and_logs_its_term(run):
    assert mocaptk.train(METHOD, run, samples=64)["new_samples"] == 32
    with (run / "metrics.csv").open() as file:
        row = next(csv.DictReader(file))
    terms = [float(row[f"reward/{name}"]) for name in ("joint", "velocity", "hand_up")]
    assert sum(terms) == pytest.approx(float(row["reward"]))
    assert "termination/lost" not in row


def test_a_run_s_own_files_never_cause_an_import(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "hand_up")
    for attempt in (mocaptk.evaluate, mocaptk.load_policy, lambda run: mocaptk.train("track", run)):
        with pytest.raises(mocaptk.InputError, match="MOCAPTK_METHODS=hand_up"):
            attempt(run)
    assert "hand_up" not in sys.modules


def test_it_opens_once_its_module_is_in_the_environment(run, tmp_path, monkeypatch):
    monkeypatch.setenv("MOCAPTK_METHODS", "other,hand_up")
    assert mocaptk.evaluate(run, episodes=1)["samples"] == 32
    for suffix in (".bvh", ".onnx"):
        assert Path(mocaptk.export(run, tmp_path / f"a{suffix}")["out"]).stat().st_size > 1000


def test_it_opens_once_its_module_is_an_entry_point(run, monkeypatch):
    entry = EntryPoint("mine", "hand_up", "mocaptk.methods")
    monkeypatch.setattr(
        "mocaptk.methods.entry_points", lambda group: [entry] * (group == entry.group)
    )
    assert "phase" in mocaptk.load_policy(run).observation_layout


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("3", "is not a method"),
        ("1 / 0", "ZeroDivisionError"),
        ("derive('track', rewards={'mine': Reward(lambda env: env.state.qpos, 1)})", "term mine"),
        ("derive('track', rewards={'mine': Reward(lambda env: env.age / 0, 1)})", "term mine"),
        ("derive('track', rewards={'mine': Reward(body_position, 1, 'tail')})", "'tail' is not"),
        ("derive('track', rewards={'jiont': None})", "Did you mean joint"),
        ("derive('track', rewards={'mine': len})", "as Reward"),
        ("derive('track', terminations={'mine': Termination(len, 'timeout')})", "time_out"),
        ("derive('track', terminations={'contact': None})", "defines a fall"),
        ("derive('amp', rewards={'style': Reward(len, 1)})", "a discriminator's"),
        ("derive('matching')", "simulates no character"),
    ],
)
def test_a_faulty_method_is_named(definition, message, store, tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(f"from mocaptk.extend import *\nIT = {definition}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    with pytest.raises(mocaptk.InputError, match=message):
        mocaptk.train("faulty:IT", tmp_path / "run", store=store, samples=32, settings=TINY)
