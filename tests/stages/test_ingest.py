import shutil

import numpy as np
import pytest

import mocaptk
from helpers import ROBOT, contents, on_all_fours, saved
from mocaptk import InputError, MocaptkError, files
from mocaptk.stages.remove import remove


def test_repeating_does_nothing(own_store, walk_file):
    before = contents(own_store)
    report = mocaptk.ingest(walk_file.parent, own_store)
    assert (report["stored"], len(report["unchanged"])) == ([], 2)
    assert mocaptk.build_index(own_store)["changed"] == []
    assert contents(own_store) == before


def test_changes_are_named_and_make_the_index_stale(walk, tmp_path):
    path, store = saved(walk, tmp_path / "a.bvh"), tmp_path / "s"
    mocaptk.ingest(path, store)
    mocaptk.build_index(store)
    assert (
        "fps was detected and is now 50"
        in mocaptk.ingest(path, store, fps=50)["warnings"][0]["message"]
    )
    report = mocaptk.ingest(saved(walk.take(slice(90)), path), store, fps=50)
    assert (report["stored"], "content" in report["warnings"][0]["message"]) == (["a"], True)
    assert mocaptk.open_store(store).clips.frames.tolist() == [90]
    assert len(list(store.glob("segment-*"))) == 1
    with pytest.raises(InputError, match=r"stale: a changed.*mocaptk build-index"):
        mocaptk.train("track", tmp_path / "run", store=store)
    assert mocaptk.build_index(store)["changed"] == ["a"]


def test_a_file_that_goes_bad_keeps_its_clip_and_stops_no_other(walk, tmp_path):
    first, store = saved(walk, tmp_path / "in" / "a.bvh"), tmp_path / "s"
    mocaptk.ingest(first, store)
    first.write_text("")
    saved(walk, tmp_path / "in" / "b.BVH")
    (tmp_path / "in" / "._b.bvh").write_text("resource fork")
    (tmp_path / "in" / "README.txt").write_text("notes")
    report = mocaptk.ingest([tmp_path / "in", tmp_path / "missing.bvh"], store)
    assert sorted(each["path"] for each in report["refused"]) == [
        str(first),
        str(tmp_path / "missing.bvh"),
    ]
    assert mocaptk.open_store(store).names == ["a", "b"]


def test_equal_stems_are_kept_apart_and_names_never_change(walk, tmp_path):
    for folder in ("x", "y/x", "z"):
        saved(walk, tmp_path / "in" / folder / "é [1].bvh")
    report = mocaptk.ingest(tmp_path / "in", tmp_path / "s")
    assert report["stored"] == ["é [1]", "x_é [1]", "z_é [1]"]
    assert mocaptk.ingest(tmp_path / "in" / "z", tmp_path / "s")["unchanged"] == ["z_é [1]"]


def test_a_moved_folder_is_recognised(walk, tmp_path):
    mocaptk.ingest(saved(walk, tmp_path / "old" / "a.bvh"), tmp_path / "s")
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert mocaptk.ingest(tmp_path / "new", tmp_path / "s")["unchanged"] == ["a"]
    report = mocaptk.ingest(saved(walk.take(slice(50)), tmp_path / "new" / "a.bvh"), tmp_path / "s")
    assert report["stored"] == ["a"]


def test_workers_write_the_same_store(walk, tmp_path, monkeypatch):
    monkeypatch.setattr("mocaptk.stages.ingest._SEGMENT_FILES", 2)
    monkeypatch.setattr("mocaptk.stages.build_index._JOB_CLIPS", 2)
    for n in range(5):
        saved(walk.take(slice(n, 60)), tmp_path / "in" / f"{n}.bvh")
    steps = np.arange(8.0).reshape(1, 4, 2)
    np.savez(tmp_path / "in" / "expert.npz", obs=steps, acs=-steps)
    for workers in (1, 2):
        mocaptk.ingest(tmp_path / "in", tmp_path / f"s{workers}", workers=workers)
        mocaptk.build_index(tmp_path / f"s{workers}", workers=workers)
    one, two = (mocaptk.open_store(tmp_path / name) for name in ("s1", "s2"))
    assert one.clips.equals(two.clips)
    np.testing.assert_array_equal(one.reference("4").qpos, two.reference("4").qpos)
    assert one.index.clips == two.index.clips
    np.testing.assert_array_equal(one.index.array("phase"), two.index.array("phase"))
    assert one.demonstrations.equals(two.demonstrations)
    np.testing.assert_array_equal(two.episodes("expert")[0].actions, -steps[0])


def test_a_mirror_swaps_the_sides(own_store, walk_file, character):
    assert "synthetic_walk_mirror" in mocaptk.ingest(walk_file, own_store, mirror=True)["stored"]
    opened = mocaptk.open_store(own_store)
    plain, mirror = (opened.reference(f"synthetic_walk{suffix}") for suffix in ("", "_mirror"))
    np.testing.assert_array_equal(mirror.contacts, plain.contacts[:, ::-1])
    feet = [character.place(each.qpos).positions[:, character.feet] for each in (plain, mirror)]
    np.testing.assert_allclose(feet[1], feet[0][:, ::-1] * (1, -1, 1), atol=1e-4)
    assert not mocaptk.ingest(walk_file, own_store, mirror=True)["stored"]


def test_a_second_character_leaves_the_first(store, own_store, walk_file):
    mocaptk.ingest(walk_file, own_store, character=ROBOT)
    robot, default = (mocaptk.open_store(own_store, character=name) for name in (None, "default"))
    assert robot.reference("synthetic_walk").qpos.shape == (99, 28)
    before = mocaptk.open_store(store).reference("synthetic_walk").qpos
    np.testing.assert_array_equal(default.reference("synthetic_walk").qpos, before)
    with pytest.raises(InputError, match="--character default"):
        robot.reference("synthetic_run")


def test_a_rig_file_overrides_detection(character, tmp_path):
    path, rig = saved(on_all_fours(character), tmp_path / "dog.bvh"), tmp_path / "rig.toml"
    report = mocaptk.ingest(path, tmp_path / "s")
    assert "not retargeted, because its trunk" in report["warnings"][-1]["message"]
    parts = character.anatomy.describe(character.body_names)
    rig.write_text("\n".join(f"{key} = {value!r}" for key, value in parts.items()))
    mocaptk.ingest(path, tmp_path / "s", rig=rig)
    assert mocaptk.open_store(tmp_path / "s").clips.retargeted.all()
    assert mocaptk.ingest(path, tmp_path / "s", rig=rig)["unchanged"] == ["dog"]
    rig.write_text("head = 'skull'")
    assert (
        "dog.bvh: it has no 'skull'"
        in mocaptk.ingest(path, tmp_path / "s", rig=rig)["refused"][0]["message"]
    )


def test_removing(own_store):
    with pytest.raises(InputError, match="no clip named"):
        remove(own_store, ["*run", "nothing*"])
    assert remove(own_store, ["*run"]) == {"removed": ["synthetic_run"]}
    assert mocaptk.build_index(own_store)["changed"] == ["synthetic_run"]
    assert mocaptk.open_store(own_store).motion("synthetic_walk").frames == 198


def test_a_second_writer_is_refused(own_store, walk_file):
    with files.sole_writer(own_store), pytest.raises(MocaptkError, match="another mocaptk command"):
        mocaptk.ingest(walk_file, own_store)


def test_a_folder_of_other_files_is_left_alone(walk_file, tmp_path):
    (tmp_path / "segment-notes").mkdir()
    with pytest.raises(InputError, match="holds other files"):
        mocaptk.ingest(walk_file, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["segment-notes"]
