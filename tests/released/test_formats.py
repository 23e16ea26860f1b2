"""Stores and runs of every released format version still open, whole, and go on."""

import json

import pytest
from released.support import FIXTURES, WALK, format_versions, held, unpack

import mocaptk


@pytest.fixture(params=sorted(FIXTURES.glob("store-*.tar.xz")), ids=lambda path: path.name)
def folder(request, tmp_path):
    return unpack(request.param, tmp_path)


def test_today_s_versions_have_a_fixture(released_runs, tmp_path):
    store, run = tmp_path / "store.zarr", tmp_path / "run"
    mocaptk.ingest(released_runs / f"files/{WALK}.bvh", store)
    mocaptk.train("ppo", run, env="CartPole-v1", samples=1, settings={"simulations": 2, "steps": 8})
    assert (FIXTURES / f"{format_versions(store, run)}.tar.xz").exists()


def test_they_hold_what_they_did(folder):
    due = json.loads((folder / "held.json").read_text())
    assert held(folder) == {
        key: pytest.approx(value, rel=1e-4, abs=1e-4) for key, value in due.items()
    }


def test_the_store_grows_and_the_runs_resume(folder, released_runs):
    store, new = folder / "store.zarr", released_runs / "files/synthetic_run.bvh"
    assert not mocaptk.build_index(store)["changed"]
    assert mocaptk.ingest(new, store)["stored"] == ["synthetic_run"]
    assert mocaptk.train("track", folder / "track", store=store, samples=64)["new_samples"] == 32
    assert mocaptk.train("her", folder / "her", samples=200)["new_samples"] == 100
