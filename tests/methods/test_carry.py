"""Training a character to carry a box."""

import numpy as np
import pytest
from characters import logged

import mocaptk
from helpers import replay_error
from mocaptk import InputError


@pytest.fixture(scope="module")
def run(cmu, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "carry"
    quick = {"simulations": 125, "minibatch": 250, "hidden": [64, 32], "adaptive_starts": 0}
    mocaptk.train("carry", path, store=cmu.path, clips="Male1_*", samples=70_000, settings=quick)
    return path


@pytest.mark.slow
def test_it_learns_to_keep_hold_and_to_keep_its_feet(run):
    failures = logged(run)["failures"]
    early, late = failures[4:10].mean(), failures[-6:].mean()
    assert late < 0.85 * early


@pytest.mark.slow
def test_an_export_holds_the_box_and_replays(run, tmp_path):
    mocaptk.export(run, tmp_path / "a.npz")
    saved = np.load(tmp_path / "a.npz")
    assert (saved["qpos"].shape[1], replay_error(saved) < 1e-6) == (35 + 7, True)
    assert not mocaptk.export_video(run, tmp_path / "a.png", seconds=0.2)["success"]


def test_clips_that_lack_a_part_of_the_job_are_refused_by_that_part(cmu, tmp_path):
    with pytest.raises(InputError, match="no clip that puts a box down"):
        mocaptk.train("carry", tmp_path / "run", store=cmu.path, clips=["*B19*", "*B20*"])
    with pytest.raises(InputError, match="nor one that walks straight with a box"):
        mocaptk.train("carry", tmp_path / "run", store=cmu.path, clips=["35_01", "*B3_*"])
