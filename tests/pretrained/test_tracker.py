import io
from importlib import resources

import numpy as np
import pytest

import mocaptk
from helpers import ROBOT
from mocaptk.pretrained.tracker import tracker_weights, weights_bytes
from mocaptk.runs.run import Run


def test_its_file_is_small_and_holds_only_numbers():
    content = (resources.files("mocaptk.data") / "tracker.npz").read_bytes()
    assert len(content) <= 5_000_000
    saved, again = (np.load(io.BytesIO(c)) for c in (content, weights_bytes(tracker_weights())))
    assert {name.partition(".")[0] for name in saved} == {"model", "policy"}
    assert all(np.array_equal(saved[name], again[name]) for name in saved)


def test_mimic_starts_from_it_unless_told_not_to(store, tmp_path):
    results = {}
    for pretrained in (True, False):
        settings = {"simulations": 8} | ({} if pretrained else {"pretrained": False})
        run, options = tmp_path / str(pretrained), {"clips": "*walk", "settings": settings}
        results[pretrained] = mocaptk.train("mimic", run, store=store, samples=200, **options)
        assert Run(run).settings.pretrained == pretrained
    assert (results[True]["completed"], results[False]["completed"]) == (1, 0)


def test_another_character_or_other_layers_start_from_scratch(walk_file, store, tmp_path):
    mocaptk.ingest(walk_file, own := tmp_path / "own.zarr", character=ROBOT)
    mocaptk.build_index(own)
    for name, source, settings in (("own", own, {}), ("narrow", store, {"hidden": [256, 128]})):
        options = {"store": source, "samples": 1, "clips": "*walk@0:1"}
        settings |= {"simulations": 4}
        with pytest.raises(mocaptk.InputError, match="for the default humanoid"):
            mocaptk.train(
                "mimic", tmp_path / name, settings=settings | {"pretrained": True}, **options
            )
        mocaptk.train("mimic", tmp_path / name, settings=settings, **options)
        assert not Run(tmp_path / name).settings.pretrained
