import json

import numpy as np
import pytest
from formats.support import refusal, swaying_tree

from mocaptk.formats import read_motion
from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.formats.motion.gltf.writer import write_glb
from mocaptk.formats.motion.poselib_writer import write_poselib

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


def test_a_long_clip_is_refused_before_its_frames_are_posed(tmp_path):
    poses = np.full((3 * HOUR + 1, 72), np.nan)  # posing would refuse these in other words
    np.savez(tmp_path / "a.npz", poses=poses, trans=poses[:, :3], mocap_framerate=1)
    refusal(tmp_path / "a.npz", "it lasts 3 hours")
