"""Stores and runs of every released format version still open, whole, and go on."""

import json
import tarfile
from pathlib import Path

import pytest
from fixtures.make import held

import mocaptk
from helpers import saved
from mocaptk.stages import runs
from mocaptk.store import root

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(params=sorted(FIXTURES.glob("*.tar.xz")), ids=lambda path: path.name)
def folder(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_today_s_versions_have_a_fixture():
    assert (FIXTURES / f"store-{root.VERSION}-run-{runs.VERSION}.tar.xz").exists()


def test_they_hold_what_they_did(folder):
    due = json.loads((folder / "held.json").read_text())
    assert held(folder) == {key: pytest.approx(value, rel=1e-4) for key, value in due.items()}


def test_the_store_grows_and_the_runs_resume(folder, walk, monkeypatch):
    monkeypatch.setattr("mocaptk.stages.trainer._CHECK_EPISODES", (1, 1, 1))
    store = folder / "store.zarr"
    assert not mocaptk.build_index(store)["changed"]
    assert mocaptk.ingest(saved(walk.mirrored(), folder / "new.bvh"), store)["stored"] == ["new"]
    assert mocaptk.train("track", folder / "track", store=store, samples=64)["new_samples"] == 32
    assert mocaptk.train("her", folder / "her", samples=200)["new_samples"] == 100
