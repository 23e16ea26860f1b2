import csv
import re
from dataclasses import replace

import numpy as np
import pybvh
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from helpers import rerigged, saved
from mocaptk import InputError, read_motion
from mocaptk.formats.motion.bvh.table import read_table
from mocaptk.formats.motion.bvh.writer import write_bvh

ARM = """HIERARCHY
ROOT base
{{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition {0}rotation {1}rotation {2}rotation
  JOINT hand
  {{
    OFFSET 1 2 3
    CHANNELS 0
  }}
}}
MOTION
Frames: 1
Frame Time: 0.5
4 5 6 {3} {4} {5}
"""


def as_file(positions):
    return positions[..., [1, 2, 0]]


@given(st.permutations("XYZ"), st.tuples(*[st.floats(-720, 720)] * 3))
def test_angles_compose_as_scipy_does(tmp_path_factory, order, angles):
    path = tmp_path_factory.getbasetemp() / "arm.bvh"
    path.write_text(ARM.format(*order, *angles))
    turned = Rotation.from_euler("".join(order), angles, degrees=True).apply([1, 2, 3])
    hand = as_file(read_motion(path, unit="m", up="y").positions[0, 1])
    np.testing.assert_allclose(hand, np.add(turned, (4, 5, 6)), atol=1e-4)


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1), st.sampled_from(["%r", "%.6f", "%+.3E", "%.25f"])
)
def test_numbers_parse_as_python_parses_them(values, style):
    words = [style % value for value in values]
    table = read_table(" ".join(words).encode(), 0)
    np.testing.assert_allclose(table.values, list(map(float, words)), rtol=1e-7, atol=1e-37)


@given(st.data())
def test_a_damaged_file_is_read_or_refused(walk, tmp_path_factory, data):
    path = saved(walk.take(slice(3)), tmp_path_factory.getbasetemp() / "damaged.bvh")
    content = path.read_bytes()
    at = data.draw(st.integers(0, len(content)))
    gone, new = data.draw(st.integers(0, 200)), data.draw(st.binary(max_size=4))
    path.write_bytes(content[:at] + new + content[at + gone :])
    try:
        outcome = np.isfinite(read_motion(path).positions).all()
    except InputError as error:
        outcome = str(path) in str(error)
    assert outcome


def rows(text, change):
    head, table = re.split(r"(?<=Frame Time: 0.01666667\n)", text)
    return head + change(table)


SAME = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "lower case": lambda text: text.lower().encode(),
    "decimal commas": lambda text: text.replace(".", ",").encode(),
    "commas between values": lambda text: rows(text, lambda t: t.replace(" ", ", ")).encode(),
    "a value a line": lambda text: rows(text, lambda t: t.replace(" ", "\n")).encode(),
    "one line": lambda text: " ".join(text.split()).encode(),
    "comments": lambda text: ("# MOTION\n" + rows(text, lambda t: "# 1 2\n" + t)).encode(),
    "slash comments": lambda text: (
        rows(text, lambda t: t.replace("\n", "\n// 1.5 2\n"))
        .replace("\nFrames", "\n// by hand\nFrames")
        .encode()
    ),
    "typeset minus": lambda text: text.replace("-", "\N{MINUS SIGN}").encode(),
    "padding": lambda text: text.encode() + b"\0\0\x1a",
}


@pytest.mark.parametrize("how", SAME)
def test_however_it_was_saved_it_reads_the_same(walk, walk_file, tmp_path, how):
    (tmp_path / "a.bvh").write_bytes(SAME[how](walk_file.read_text()))
    motion = read_motion(tmp_path / "a.bvh")
    assert (motion.fps, motion.warnings) == (60, ())
    np.testing.assert_array_equal(motion.positions, walk.positions)


@pytest.mark.parametrize("encoding", ["cp932", "utf-8", "utf-16"])
def test_japanese_joint_names_are_read(walk, tmp_path, encoding):
    """In Shift-JIS, the second bytes of two of these characters are braces."""
    names = ["センター", "上半身", "左ボーン", "マント", "右ひざ", *walk.joint_names[5:]]
    text = write_bvh(replace(walk, skeleton=replace(walk.skeleton, names=tuple(names)))).decode()
    (tmp_path / "a.bvh").write_text(text, encoding)
    motion = read_motion(tmp_path / "a.bvh")
    assert motion.joint_names == names
    np.testing.assert_allclose(motion.positions, walk.positions, atol=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("30\n", "nan\n", r"line 15: base Zrotation in frame 0 is 'nan'"),
        ("30\n", "30\n1 2 3\n4 5 6 7 8 9\n", r"line 16: frame 1 has 3 values for 6"),
        ("30\n", "1e99\n", r"line 15: .* not a usable number"),
        ("0.5", "0", r"line 14: Frame Time 0 .* --fps"),
        ("CHANNELS 0", "CHANNELS 1 Wrotation", r"line 9: hand has the unknown channel"),
        ("OFFSET 1 2 3", "OFFSET 1 2", r"line 8: the OFFSET of hand"),
        ("}\nMOTION", "MOTION", r"base is never closed"),
        ("HIERARCHY", "<html>", r"web page"),
        ("  JOINT", "JOINT a {" * 2001 + "JOINT", r"limit of 2000 joints"),
    ],
)
def test_refusals_name_the_line_and_the_cause(tmp_path, old, new, message):
    (tmp_path / "bad.bvh").write_text(ARM.format(*"XYZ", 10, 20, 30).replace(old, new))
    with pytest.raises(InputError, match=r"bad\.bvh.*" + message):
        read_motion(tmp_path / "bad.bvh")


def test_a_cut_file_keeps_its_whole_frames(walk, walk_file, tmp_path):
    (tmp_path / "cut.bvh").write_bytes(walk_file.read_bytes()[:-100])
    motion = read_motion(tmp_path / "cut.bvh")
    np.testing.assert_array_equal(motion.positions, walk.positions[:-1])
    assert re.match(r"line \d+: The file stops inside frame 197", motion.warnings[0])


def test_relative_position_channels_are_added_to_the_offset(walk, walk_file, tmp_path):
    text = walk_file.read_text().replace("OFFSET 0.0000 0.0000 0.0000", "OFFSET 0 94 0", 1)
    table = np.loadtxt(text.splitlines()[-walk.frames :])
    table[:, 1] -= 94
    (tmp_path / "a.bvh").write_text(rows(text, lambda _: " ".join(map(str, table.flat))))
    motion = read_motion(tmp_path / "a.bvh")
    np.testing.assert_allclose(motion.positions, walk.positions, atol=1e-5)
    assert re.match(r"line 2: .* root OFFSET was added", motion.warnings[0])


def test_a_leading_rest_pose_is_dropped(walk, walk_file, tmp_path):
    text = rows(walk_file.read_text(), lambda table: "0 94" + " 0" * 46 + "\n" + table)
    (tmp_path / "a.bvh").write_text(text.replace("Frames: 198", "Frames: 199"))
    motion = read_motion(tmp_path / "a.bvh")
    np.testing.assert_array_equal(motion.positions, walk.positions)
    assert "rest pose" in motion.warnings[0]


def test_pybvh_reads_what_is_written(walk, tmp_path):
    motion = rerigged(walk, seed=1)
    theirs = pybvh.read_bvh_file(saved(motion, tmp_path / "a.bvh")).joint_positions()
    np.testing.assert_allclose(theirs / 100, as_file(walk.positions), atol=1e-4)


def test_real_files_match_pybvh(data):
    for path in [data / "cmu" / "35_01.bvh", data / "accad" / "Male1_B3_Walk.bvh"]:
        ours = as_file(read_motion(path, unit=1).positions)
        theirs = pybvh.read_bvh_file(path).joint_positions()
        np.testing.assert_allclose(ours, theirs[-len(ours) :], atol=1e-3)
        assert len(theirs) - len(ours) == ("cmu" in path.parts)


def test_every_awkward_file_does_what_its_table_says(data):
    folder = data / "bvh_cases"
    truth = np.loadtxt(folder / "clean_positions.csv", delimiter=",", skiprows=1, usecols=(2, 3, 4))
    truth = truth.reshape(12, 17, 3) / 100
    for case in csv.DictReader((folder / "cases.csv").read_text().splitlines()):
        if case["expect"] == "refuse":
            with pytest.raises(InputError, match=case["file"]):
                read_motion(folder / case["file"])
            continue
        motion = read_motion(folder / case["file"])
        assert bool(motion.warnings) == (case["expect"] == "warn"), case
        assert all(
            re.fullmatch(r"line \d+: [A-Z].+\. [A-Z].+\.", warning) for warning in motion.warnings
        )
        positions = as_file(motion.positions[:, -17:])
        np.testing.assert_allclose(
            positions, truth[: int(case["frames"])], atol=1e-4, err_msg=case["file"]
        )
