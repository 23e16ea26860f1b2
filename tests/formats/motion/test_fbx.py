import importlib.util

import numpy as np
import pytest
from formats.fbx_files import ascii_fbx, binary_fbx, scene
from formats.support import refusal, swaying_tree

from mocaptk import ingest, read_motion
from mocaptk.formats.motion.fbx import reader

ENCODINGS = {
    "binary": binary_fbx,
    "ascii": ascii_fbx,
    "utf-16": lambda records: ascii_fbx(records).decode().replace("\n", "\r\n").encode("utf-16"),
}


@pytest.fixture
def write(tmp_path):
    def write(motion, encoding="binary", name="a.fbx", **options):
        takes = motion if isinstance(motion, dict) else {"take": motion}
        (tmp_path / name).write_bytes(ENCODINGS[encoding](scene(takes, **options)))
        return tmp_path / name

    return write


def assert_same_positions(found, expected):
    order = [found.joint_names.index(name) for name in expected.joint_names]
    assert found.fps == expected.fps
    np.testing.assert_allclose(found.positions[:, order], expected.positions, atol=2e-4)


@pytest.mark.parametrize(
    "options",
    [
        *({"encoding": name} for name in ENCODINGS),
        {"z_up": True},
        {"parent_scale": 100.0},
        {"start": 3.0, "span": (0, 0.8)},
    ],
    ids=str,
)
def test_a_take_reads_as_the_motion_that_was_written(write, options):
    motion = swaying_tree(sliding=True)
    found = read_motion(write(motion, **options))
    assert_same_positions(found, motion)
    assert found.warnings == ()


def test_a_take_is_cut_to_a_span_within_its_keys(write):
    motion = swaying_tree()
    assert_same_positions(read_motion(write(motion, span=(0.1, 0.5))), motion.take(slice(3, 16)))


def test_a_wrong_unit_is_corrected_with_a_warning(write, walk):
    found = read_motion(write(walk.take(slice(30)), centimetres=100.0))
    assert_same_positions(found, walk.take(slice(30)))
    assert "--unit" in found.warnings[0]


def test_the_longest_take_is_read_and_the_others_are_listed(write):
    found = read_motion(write({"hop": swaying_tree(4), "sway": swaying_tree(16)}))
    assert found.frames == 16
    assert "'hop' (0.10 s)" in found.warnings[0]
    assert "--all-takes" in found.warnings[0]


@pytest.mark.parametrize("encoding", ["binary", "ascii"])
@pytest.mark.parametrize("end", [30, -3000, -60])
def test_a_cut_file_is_refused(write, encoding, end):
    path = write(swaying_tree(), encoding)
    path.write_bytes(path.read_bytes()[:end])
    refusal(path, "cut short")


def test_keys_days_apart_are_refused(write):
    refusal(write(swaying_tree(3, fps=1e-5)), "the limit is 2 hours")


def test_a_file_that_crashes_the_reader_is_refused_and_the_others_are_stored(
    write, tmp_path, monkeypatch
):
    write(swaying_tree(), name="good.fbx")
    write({"fatal": swaying_tree()}, name="bad.fbx")
    crashing = tmp_path / "crashing.py"
    crash = "    if b'fatal' in content: os.kill(os.getpid(), 9)\n    answer: object\n"
    crashing.write_text(reader._WORKER.read_text().replace("    answer: object\n", crash))
    monkeypatch.setattr(reader, "_WORKER", crashing)
    report = ingest(tmp_path, tmp_path / "store.zarr", workers=1)
    assert report["stored"] == ["good"]
    assert "bad.fbx: the FBX reader crashed" in report["refused"][0]["message"]


def test_without_the_extra_the_cure_is_to_install_it(write, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    refusal(write(swaying_tree()), "pip install ufbx")


def test_fbx_under_another_suffix_is_named_as_fbx(write):
    refusal(write(swaying_tree(), name="a.bvh"), "FBX file. Rename it")


def test_a_real_file_matches_its_bvh_within_a_millimetre(data):
    fbx = read_motion(data / "motion_formats" / "fbx" / "07_01_cmu.fbx")
    bvh = read_motion(data / "cmu" / "07_01.bvh")
    order = [fbx.joint_names.index(name) for name in bvh.joint_names]
    assert np.linalg.norm(fbx.positions[:, order] - bvh.positions, axis=-1).mean() < 1e-3
