"""A learner takes up all the training state of a checkpoint in run format 1."""

from functools import partial

import pytest
import torch
from released.support import METHODS, unpack

from mocaptk.runs.folder.migration import migrated
from mocaptk.runs.run import Run

same = partial(torch.testing.assert_close, rtol=0, atol=0)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack(METHODS, tmp_path_factory.mktemp("released"))


def leaves(value):
    if isinstance(value, dict | list | tuple):
        members = value.values() if isinstance(value, dict) else value
        return [leaf for member in members for leaf in leaves(member)]
    return [value] if isinstance(value, torch.Tensor) else []


@pytest.mark.parametrize(
    "name", ["track", "track-varied", "amp-heading", "amp-location", "calm", "gail", "her"]
)
def test_nothing_that_training_depends_on_is_lost(released, name):
    run = Run(released / name)
    old, learner = run.latest()["learner"], run.learner()
    learner.load_state_dict(migrated(run.latest())["learner"])
    new = learner.state_dict()

    assert new["samples"] == old["samples"] > 0
    same(new["networks"], old["networks"])
    assert new["optimisers"].keys() == old["optimisers"].keys()
    for key, optimiser in old["optimisers"].items():
        (options,) = new["optimisers"][key]["param_groups"]
        assert (options["lr"], options["step"]) == (optimiser["rate"], optimiser["steps"])
        same(list(new["optimisers"][key]["state"].values()), optimiser["moments"])
    if name == "her":
        same([new["replay"], new["generators"]], [old["replay"], old["generators"]])
        return
    same(new["generator"], old["generator"])
    same({key: new["extensions"][key]["replay"] for key in old["replay"]}, old["replay"])
    kept = leaves(new["env"])
    for key in old["env"].keys() - {"retries"}:  # rewinding takes new snapshots
        for number, tensor in enumerate(leaves(old["env"][key])):
            is_kept = any(each.shape == tensor.shape and each.equal(tensor) for each in kept)
            assert is_kept or not tensor.any(), (key, number)


@pytest.mark.parametrize("name", ["amp", "her"])
def test_migrating_twice_changes_nothing(released, name):
    once = migrated(Run(released / name).latest())
    assert repr(migrated(once)) == repr(once)
