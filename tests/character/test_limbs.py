import zlib

import numpy as np
import pytest
from robots import ARMS, humanoid

import mocaptk
from mocaptk.character.importer import import_character

ENDS = {
    "ends at the forearm": "elbow_end",
    "short forearm": "elbow_end",
    "forearm twist link": "twist_end",
    "bent, with a fixed hand": "hand",
    "longer than the legs": "hand",
}


def meaningless(name):
    stem = name.removesuffix("_end")
    return f"link{zlib.crc32(stem.encode())}{name[len(stem) :]}"


def imported(tmp_path, mjcf):
    (tmp_path / "mine.xml").write_text(mjcf)
    character, warnings = import_character(tmp_path / "mine.xml")
    assert not warnings
    return character, character.anatomy.describe(character.body_names)


@pytest.mark.parametrize("kind", ENDS)
@pytest.mark.parametrize(
    ("has_waist", "euler", "rename"),
    [(False, "0 0 0", meaningless), (True, "90 0 180", meaningless), (False, "0 0 180", str)],
)
def test_limbs_and_sides_are_found_on_robots(tmp_path, kind, has_waist, euler, rename):
    _, parts = imported(tmp_path, humanoid(ARMS[kind], has_waist, euler, rename))
    for side in ("left", "right"):
        for limb, links in (("leg", "hip_yaw knee foot"), ("arm", f"pitch elbow {ENDS[kind]}")):
            assert parts[f"{side}_{limb}"] == [rename(f"{side}_{link}") for link in links.split()]


@pytest.mark.parametrize("kind", ["forearm twist link", "none"])
def test_a_walk_is_retargeted_onto_them(tmp_path, walk_file, kind):
    character, parts = imported(tmp_path, humanoid(ARMS[kind]))
    assert len(parts["left_arm"]) == (0 if kind == "none" else 3)
    np.testing.assert_allclose(character.rest.clearance[character.feet], 0, atol=1e-6)
    mocaptk.ingest(walk_file, tmp_path / "store", character=tmp_path / "mine.xml")
    assert mocaptk.open_store(tmp_path / "store").clips["limb_error_deg"].max() < 8


def test_a_shield_is_no_hand(tmp_path):
    shield = '<body name="shield" pos="0 0.1 0"><geom size="0.1" pos="0 0.1 0"/></body>'
    hand = '<body name="left_hand"'
    mjcf = humanoid(ARMS["bent, with a fixed hand"]).replace(hand, shield + hand)
    assert imported(tmp_path, mjcf)[1]["left_arm"][2] == "left_hand"


def test_a_quadruped_is_refused(data):
    with pytest.raises(mocaptk.InputError, match="four legs"):
        import_character(data / "robots" / "go2" / "go2.xml")


def test_the_g1_s_limbs(data):
    g1, _ = import_character(data / "robots" / "g1" / "g1_capsules.xml")
    parts = g1.anatomy.describe(g1.body_names)
    assert parts["left_leg"] == ["left_hip_pitch_link", "left_knee_link", "left_ankle_roll_link"]
    assert parts["left_arm"][1:] == ["left_elbow_link", "left_wrist_pitch_link"]
