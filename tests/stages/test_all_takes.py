import numpy as np
import pytest
from formats.support import smpl_walk

import mocaptk
from helpers import command, contents, saved
from mocaptk.stages.remove import remove

LENGTHS = {"rig|Run 2": 10, "../idle": 30, "walk": 20}
NAMES = ["a_rig_Run_2", "a_idle", "a_walk"]


@pytest.fixture
def write(tmp_path):
    def write(lengths=LENGTHS, broken=None):
        walk, takes = smpl_walk(), {}
        for name, frames in lengths.items():
            trans = walk["trans"][:frames] * (np.nan if name == broken else 1)
            takes[name] = walk | {"poses": walk["poses"][:frames], "trans": trans}
        np.save(tmp_path / "a.npy", takes)
        return tmp_path / "a.npy", tmp_path / "s.zarr"

    return write


def frames(store):
    clips = mocaptk.open_store(store).clips
    return dict(zip(clips.name, clips.frames, strict=True))


def test_each_take_becomes_a_clip_and_repeating_does_nothing(write):
    path, store = write()
    assert command("ingest", path, "--store", store, "--all-takes").returncode == 0
    assert frames(store) == dict(zip(NAMES, LENGTHS.values(), strict=True))
    before = contents(store)
    for all_takes in (True, False):
        assert mocaptk.ingest(path, store, all_takes=all_takes)["unchanged"] == NAMES
    assert contents(store) == before


def test_the_longest_take_keeps_its_name_when_the_others_are_added(write):
    path, store = write()
    assert "--all-takes" in str(mocaptk.ingest(path, store)["warnings"])
    assert frames(store) == {"a": 30}
    assert "--all-takes" not in str(mocaptk.ingest(path, store, all_takes=True)["warnings"])
    assert frames(store) == {"a": 30, "a_rig_Run_2": 10, "a_walk": 20}
    assert not mocaptk.ingest(path, store, all_takes=True)["stored"]


def test_warnings_name_their_take_and_do_not_ask_for_takes_that_are_stored(write):
    path, store = write()
    mocaptk.ingest(path, store)
    assert "take 'walk': " in str(mocaptk.ingest(path, store, all_takes=True)["warnings"])
    report = mocaptk.ingest(*write(LENGTHS | {"walk": 15}))
    assert len(report["stored"]) == 3
    assert "--all-takes" not in str(report["warnings"])


def test_takes_and_their_mirrors_follow_the_file(write):
    path, store = write()
    mocaptk.ingest(path, store, all_takes=True, mirror=True)
    mocaptk.ingest(*write(LENGTHS | {"walk": 15}))
    found = frames(store)
    assert (len(found), found["a_walk"], found["a_walk_mirror"]) == (6, 15, 15)


def test_a_removed_take_comes_back_only_when_all_are_asked_for(write):
    path, store = write()
    mocaptk.ingest(path, store, all_takes=True)
    remove(store, ["a_walk"])
    assert not mocaptk.ingest(path, store)["stored"]
    assert "a_walk" in mocaptk.ingest(path, store, all_takes=True)["stored"]


@pytest.mark.parametrize("change", [{"broken": "walk"}, {"lengths": {"../idle": 30}}])
def test_a_take_that_is_spoilt_or_gone_is_named_and_its_clip_is_kept(write, change):
    path, store = write()
    mocaptk.ingest(path, store, all_takes=True)
    report = mocaptk.ingest(*write(**change), all_takes=True)
    assert "take 'walk'" in report["refused"][-1]["message"]
    assert "a_idle" in report["stored"]
    assert frames(store)["a_walk"] == 20


def test_a_file_of_one_take_is_named_as_usual(walk, tmp_path):
    report = mocaptk.ingest(saved(walk, tmp_path / "a.bvh"), tmp_path / "s", all_takes=True)
    assert report["stored"] == ["a"]


@pytest.mark.parametrize("name", ["b.c3d", "b.TRC", "b.dae"])
def test_a_motion_file_that_is_not_read_gets_a_way_to_convert_it(walk, tmp_path, name):
    folder = saved(walk, tmp_path / "in" / "a.bvh").parent
    (folder / name).write_bytes(b"\x02\x50")
    (warning,) = mocaptk.ingest(folder, tmp_path / "s")["warnings"]
    assert (warning["path"], "export" in warning["message"]) == (str(folder / name), True)
    (refusal,) = mocaptk.ingest(folder / name, tmp_path / "s")["refused"]
    assert warning["message"] in refusal["message"]
