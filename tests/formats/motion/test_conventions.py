from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import rerigged, saved, with_root
from mocaptk import InputError, read_motion
from mocaptk.formats.motion.conventions import UNITS, Y_UP, ReadOptions, change_axes
from mocaptk.formats.motion.gltf.writer import write_glb


@pytest.mark.parametrize("unit", UNITS)
def test_the_unit_is_found(walk, tmp_path, unit):
    scale = 0.01 / UNITS[unit]
    skeleton = replace(
        walk.skeleton, offsets=walk.skeleton.offsets * scale, tips=walk.skeleton.tips * scale
    )
    scaled = replace(walk, skeleton=skeleton, translations=walk.translations * np.float32(scale))
    found = read_motion(saved(scaled, tmp_path / "a.bvh"))
    np.testing.assert_allclose(found.positions, walk.positions, atol=1e-3)


@pytest.mark.parametrize("turn", [("y", 90), ("y", -90), ("x", 90), ("x", 180)])
def test_up_is_found_whatever_the_rest_pose(walk, tmp_path, turn):
    tilt, root = Rotation.from_euler(*turn, degrees=True), walk.positions[:, 0]
    tilted = with_root(rerigged(walk, seed=2), tilt, tilt.apply(root) - root)
    found = read_motion(saved(tilted, tmp_path / "a.bvh"))
    np.testing.assert_allclose(found.positions[..., 2], walk.positions[..., 2], atol=1e-4)


def test_options_come_before_the_rig_file_and_that_before_detection(tmp_path):
    rig = tmp_path / "rig.toml"
    rig.write_text('unit = "inches"\nup = "Z"\nhead = "skull"\n', encoding="utf-16")
    options = ReadOptions.parse(None, "+y", None, rig)
    assert options == ReadOptions(unit=0.0254, up="y", parts={"head": "skull"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit = 'furlong'", "not a unit"),
        ("left_leg = ['a']", "3 or 4 names"),
        ("hed = 'a'", "Did you mean head"),
        ("fps = 'fast'", "must be a number"),
        ("up = ", "not valid TOML"),
    ],
)
def test_a_bad_rig_file_is_named(tmp_path, text, message):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(InputError, match=rf"rig\.toml: .*{message}"):
        ReadOptions.parse(None, None, None, tmp_path / "rig.toml")


def test_a_gltf_that_is_z_up_is_turned_upright(walk, tmp_path):
    (tmp_path / "a.glb").write_bytes(write_glb(change_axes(walk, Y_UP.T)))
    found = read_motion(tmp_path / "a.glb")
    np.testing.assert_allclose(found.positions[..., 2], walk.positions[..., 2], atol=1e-4)
    assert "--up z" in found.warnings[0]


def test_a_swimmer_in_a_gltf_stays_level_with_a_warning(walk, tmp_path):
    swimmer = with_root(walk, Rotation.from_euler("y", 90, degrees=True), [5, 0, 1])
    (tmp_path / "a.glb").write_bytes(write_glb(swimmer))
    found = read_motion(tmp_path / "a.glb")
    np.testing.assert_allclose(found.positions, swimmer.positions, atol=1e-4)
    assert "never upright" in found.warnings[0]


@pytest.mark.parametrize(("scale", "read_as"), [(100, 1), (0.01, 1), (0.5, 0.5)])
def test_a_gltf_keeps_its_unit_unless_that_fits_no_human(walk, tmp_path, scale, read_as):
    (tmp_path / "a.glb").write_bytes(write_glb(change_axes(walk, np.eye(3), scale)))
    found = read_motion(tmp_path / "a.glb")
    np.testing.assert_allclose(found.positions, walk.positions * read_as, atol=1e-4)
    assert "--unit" in found.warnings[0]
