import json

import numpy as np
import pytest
import zarr

import mocaptk
from mocaptk import InputError


def test_a_motion_comes_back_as_it_was_read(store, walk):
    motion = mocaptk.open_store(store).motion("synthetic_walk")
    assert (motion.joint_names, motion.fps) == (walk.joint_names, walk.fps)
    np.testing.assert_array_equal(motion.positions, walk.positions)
    np.testing.assert_array_equal(motion.rotations, walk.rotations)


@pytest.mark.filterwarnings("error")
def test_plain_zarr_reads_it_as_the_docs_say(store):
    root = zarr.open(store, mode="r")
    assert len(root.members(max_depth=None)) > 10
    ((name, clips),) = root.attrs["segments"].items()
    entry = root[name].attrs["clips"][clips.index("synthetic_walk")]
    qpos = root[name]["references/default/qpos"][slice(*entry["references"]["default"]["rows"])]
    np.testing.assert_array_equal(qpos, mocaptk.open_store(store).reference("synthetic_walk").qpos)


def test_the_catalogue_and_the_phase(store):
    opened = mocaptk.open_store(store)
    row = opened.clips.set_index("name").loc["synthetic_walk"]
    assert (row.frames, row.fps, row.unit, row.up, row.retargeted) == (198, 60, 0.01, "y", True)
    for name, seconds in (("synthetic_walk", 1.1), ("synthetic_run", 22 / 30)):
        phase = opened.index.phase(name)
        assert phase.shape == (opened.reference(name).frames, 3, 3)
        np.testing.assert_allclose(phase[:, 0, 2], 1 / seconds, rtol=0.05)


def test_a_wrong_name_gets_a_suggestion(store):
    with pytest.raises(InputError, match="Did you mean 'synthetic_walk'"):
        mocaptk.open_store(store).motion("synthetic_wlak")


def test_a_missing_chunk_is_damage_and_not_zeros(own_store):
    next(own_store.glob("segment-*/rotations/c/0/0")).unlink()
    with pytest.raises(InputError, match="damaged"):
        mocaptk.open_store(own_store).motion("synthetic_walk")


def test_a_newer_format_is_refused(own_store):
    document = json.loads((own_store / "zarr.json").read_text())
    document["attributes"]["version"] += 1
    (own_store / "zarr.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="Upgrade mocaptk"):
        mocaptk.open_store(own_store)
