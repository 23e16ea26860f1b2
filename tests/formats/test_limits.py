import json

import numpy as np
import pytest
from formats.support import refusal, swaying_tree

from mocaptk.errors import InputError
from mocaptk.formats import read_motion
from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.formats.motion.gltf.writer import write_glb
from mocaptk.formats.motion.poselib_writer import write_poselib
from mocaptk.formats.waypoints import read_waypoints

HOUR = 3600


@pytest.mark.parametrize(
    ("name", "writer"), [("a.bvh", write_bvh), ("a.glb", write_glb), ("a.npy", write_poselib)]
)
def test_two_hours_are_read_and_more_is_refused(tmp_path, name, writer):
    path = tmp_path / name
    path.write_bytes(writer(swaying_tree(2 * HOUR + 1, fps=1.0)))
    assert read_motion(path).frames == 2 * HOUR + 1
    path.write_bytes(writer(swaying_tree(3 * HOUR + 1, fps=1.0)))
    refusal(path, "it lasts 3 hours, and the limit is 2 hours")


def test_keys_days_apart_are_refused_before_they_are_sampled(tmp_path):
    rows = [[seconds, *[1] * 43] for seconds in (0.1, 240 * HOUR, 0)]
    (tmp_path / "a.txt").write_text(json.dumps({"Frames": rows}))
    refusal(tmp_path / "a.txt", "it lasts 240 hours")


def test_a_few_keys_cannot_stand_for_millions_of_poses(tmp_path):
    rows = [[seconds, *[1] * 43] for seconds in (0.013, 1.9 * HOUR, 0)]
    (tmp_path / "a.txt").write_text(json.dumps({"Frames": rows}))
    refusal(tmp_path / "a.txt", "3 keys would be interpolated")


@pytest.mark.parametrize("depth", [900, 200_000])
@pytest.mark.parametrize("name", ["a.txt", "a.gltf"])
def test_deeply_nested_json_is_refused_by_name(tmp_path, name, depth):
    nest = "[" * depth + "]" * depth
    (tmp_path / name).write_text(f'{{"Frames": {nest}, "asset": {{"version": {nest}}}}}')
    refusal(tmp_path / name, "")


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("header", ["x,y\n0,0\n", ""])
@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#NAME?", "#NV", "#¡VALOR!", "#Н/Д"])  # noqa: RUF001
def test_a_spreadsheet_error_is_refused_by_line(tmp_path, error, header, delimiter):
    path = tmp_path / "path.csv"
    path.write_text(f"{header}{error},1\n2,2\n".replace(",", delimiter))
    with pytest.raises(InputError, match=f"line {3 if header else 1}: .*error value"):
        read_waypoints(path)


def test_comments_are_not_taken_for_spreadsheet_errors(tmp_path):
    path = tmp_path / "path.csv"
    path.write_text("#####\n#TODO\n#X,Y\n0,0\n#1,1\n# N/A here\n#STOP! and turn\n2,3 # end\n")
    np.testing.assert_array_equal(read_waypoints(path)["y"], [0, 3])
