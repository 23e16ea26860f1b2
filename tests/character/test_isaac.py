from xml.etree.ElementTree import parse

import mujoco
import numpy as np

import mocaptk
from helpers import ROBOT
from mocaptk.character.importer import import_character


def exported(walk_file, model, folder):
    mocaptk.ingest(walk_file, folder / "store", character=model)
    mocaptk.export(folder / "store", folder / "out.npy")
    return np.load(folder / "out.npy", allow_pickle=True).item(), folder / "out.xml"


def assert_same_drives(path, original):
    """As Isaac Gym reads them: from the text, with no defaults and angles in degrees."""
    document = parse(path)
    assert {element.tag for element in document.find("actuator")} == {"motor"}
    gears = {motor.get("joint"): float(motor.get("gear")) for motor in document.iter("motor")}
    motors = map(original.actuator, range(original.nu))
    assert gears == {original.joint(motor.trnid[0]).name: motor.gear[0] for motor in motors}
    for joint in document.iter("joint"):
        theirs = original.joint(joint.get("name"))
        assert joint.get("limited") == "true"
        for key in ("stiffness", "damping", "armature"):
            assert float(joint.get(key)) == getattr(theirs, key)[0]
        limits = np.radians([float(word) for word in joint.get("range").split()])
        np.testing.assert_allclose(limits, theirs.range, atol=1e-6)


def test_a_model_in_isaac_gym_s_form_is_exported_in_that_form(walk_file, tmp_path):
    text = ROBOT.read_text().replace('damping="0.5"', 'damping="40" stiffness="400"')
    (tmp_path / "mine.xml").write_text(text)
    clip, path = exported(walk_file, tmp_path / "mine.xml", tmp_path)
    assert_same_drives(path, mujoco.MjModel.from_xml_string(text))
    model = mujoco.MjModel.from_xml_path(str(path))
    offsets = clip["skeleton_tree"]["local_translation"]["arr"]
    np.testing.assert_allclose(offsets, model.body_pos[1:], atol=1e-6)
    np.testing.assert_allclose(offsets[0], (0, 0, 0.77), atol=1e-6)
    shapes = (import_character(each)[0].rest.clearance for each in (path, tmp_path / "mine.xml"))
    np.testing.assert_allclose(*shapes, atol=1e-6)


def test_the_amp_humanoid_s_export_matches_the_published_clips(data, walk_file, tmp_path):
    source = data / "robots" / "isaac" / "amp_humanoid.xml"
    clip, path = exported(walk_file, source, tmp_path)
    folder = data / "motion_formats" / "poselib_isaacgymenvs"
    theirs = np.load(folder / "amp_humanoid_walk.npy", allow_pickle=True).item()
    ours, tree = clip["skeleton_tree"], theirs["skeleton_tree"]
    assert ours["node_names"] == tree["node_names"]
    for key in ("parent_indices", "local_translation"):
        np.testing.assert_allclose(ours[key]["arr"], tree[key]["arr"], atol=1e-6)
    for each in (clip, theirs):  # elbows and knees turn about Y alone, and the same way
        turns = each["rotation"]["arr"][:, [4, 7, 10, 13]]
        np.testing.assert_allclose(turns[..., [0, 2]], 0, atol=1e-3)
        assert np.sign((turns[..., 1] * turns[..., 3]).mean(axis=0)).tolist() == [-1, -1, 1, 1]
    original = mujoco.MjModel.from_xml_string(source.read_text().replace('material="grid"', ""))
    assert_same_drives(path, original)
