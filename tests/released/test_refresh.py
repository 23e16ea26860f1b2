"""A released store keeps its references until it is refreshed, and a released run for good."""

import shutil

import numpy as np
import pytest
from released import support
from released.support import WALK

import mocaptk


@pytest.fixture
def folder(tmp_path):
    return support.unpack(support.FIRST_FORMAT, tmp_path)


@pytest.fixture
def walk_file(released_runs, folder):
    """The file that the store was made from, in a new place."""
    return shutil.copy(released_runs / f"files/{WALK}.bvh", folder)


def poses(store):
    return mocaptk.open_store(store, character="default").reference(WALK).qpos


def index_state(store):
    return support.result("inspect", store)["index"]


def test_old_references_are_kept_and_pointed_out(folder, walk_file):
    store = folder / "store.zarr"
    before = poses(store)
    for options in ({}, {}, {"mirror": True}):
        (warning,) = mocaptk.ingest(walk_file, store, **options)["warnings"]
        assert f"older retargeter made {WALK}." in warning["message"]
        assert "--refresh" in warning["message"]
        np.testing.assert_array_equal(poses(store), before)
        assert index_state(store) == ("stale" if options else "current")


def test_refreshing_makes_the_index_stale_and_leaves_runs_alone(folder, walk_file):
    store, run = folder / "store.zarr", folder / "track"
    before, observed = poses(store), mocaptk.make_env(run).reset(seed=0)[0].copy()
    report = support.result("ingest", walk_file, "--store", store, "--refresh")
    assert (report["stored"], report["warnings"]) == ([WALK], [])
    assert not np.array_equal(poses(store), before)
    assert index_state(store) == "stale"

    assert mocaptk.train("track", run, store=store, samples=64)["new_samples"] == 32
    np.testing.assert_array_equal(mocaptk.make_env(run).reset(seed=0)[0], observed)

    again = mocaptk.ingest(walk_file, store, refresh=True)
    assert (again["unchanged"], again["warnings"]) == ([WALK], [])
