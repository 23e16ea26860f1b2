import re

import numpy as np
import pytest
import robots
from legged import write_robot

from helpers import ROBOT
from mocaptk import InputError
from mocaptk.character.robot.importer import describe_robot, import_robot
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.stages.inspect import inspect

W = 20 * np.pi
MOTOR = '<motor joint="knee0"/>'


def with_toml(folder, text, *changes):
    write_robot(folder, 4, *changes)
    (folder / "mine.toml").write_text(f'model = "beetle.xml"\n{text}')
    return folder / "mine.toml"


def joints_of(path):
    robot, warnings = import_robot(path)
    return {row["name"]: row for row in describe_robot(robot)["joints"]}, warnings


@pytest.mark.parametrize("legs", [4, 6, 8])
def test_feet_and_gains_follow_from_the_model(tmp_path, legs):
    robot, warnings = import_robot(write_robot(tmp_path, legs))
    assert not warnings
    assert [robot.body_names[foot] for foot in robot.feet] == [f"shin{n}" for n in range(legs)]
    assert (robot.fps, robot.robot.anchor, robot.is_humanoid) == (50, "trunk", False)
    assert np.allclose(robot.gains, [[0.01 * W**2], [4 * 0.01 * W]])
    assert np.allclose(robot.torque_limits, [-12, 12])
    assert np.allclose(robot.robot.default_pose, np.radians([0, -85] * legs))


def test_a_humanoid_keeps_its_limbs():
    robot, _ = import_robot(ROBOT)
    assert robot.is_humanoid
    assert robot.robot.anchor == "trunk"
    assert [robot.body_names[foot].partition("_")[0] for foot in robot.feet] == ["left", "right"]


def test_arms_that_hang_near_the_floor_are_no_legs(tmp_path):
    (tmp_path / "ape.xml").write_text(robots.humanoid(robots.ARMS["longer than the legs"]))
    shown = inspect(tmp_path / "ape.xml")
    assert (shown["kind"], shown["robot"]["feet"]) == ("character", ["left_foot", "right_foot"])
    assert inspect(write_robot(tmp_path))["kind"] == "robot"


def test_the_models_own_servos_and_keyframe_are_kept(tmp_path):
    servo = '<position joint="knee0" gear="2" kp="20" kv="0.1" forcerange="-3 3"/>'
    key = (
        f'<keyframe><key name="home" qpos="3 0 1 1 0 0 0 0 0 .3 1 0 0 0{" .5 -1" * 4}"/></keyframe>'
    )
    ball = '<worldbody><body pos="3 0 1"><freejoint/><geom type="sphere"/></body>'
    changes = (MOTOR, servo), ("<actuator>", f"{key}<actuator>"), ("<worldbody>", ball)
    knee = joints_of(write_robot(tmp_path, 4, *changes))[0]["knee0"]
    assert [knee[key] for key in ("kp", "kd", "torque_limit", "default")] == [80, 0.4, 6, -1]


def test_a_toml_file_sets_the_rest(tmp_path):
    text = """
    control_rate = 100
    anchor = "thigh1"
    kd = 0.5
    kp = { "*" = 20, "knee*" = 30, knee2 = 35 }
    torque_limit = { hip0 = 7, hip1 = 99 }
    default_pose = { "knee?" = -1.25 }
    """
    path = with_toml(tmp_path, text)
    joints, warnings = joints_of(path)
    assert [joints[name]["kp"] for name in ("hip0", "knee0", "knee2")] == [20, 30, 35]
    assert [joints[name]["torque_limit"] for name in ("hip0", "hip1")] == [7, 12]
    assert (joints["knee3"]["kd"], joints["knee3"]["default"]) == (0.5, -1.25)
    assert len(warnings) == 1
    assert "own torque limit is kept for hip1" in warnings[0]
    shown = inspect(path, ReadOptions(), None)["robot"]
    assert (shown["control_rate"], shown["anchor"]) == (100, "thigh1")
    assert shown["joints"] == list(joints.values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kpp = 1", "Did you mean kp?"),
        ("kp = { knee9 = 1 }", "'knee9' is not a joint of the model, in [kp]"),
        ("kp = -1", "must be a number from"),
        ("kd = nan", "must be a number from"),
        ("control_rate = 33.3", "whole number"),
        ('anchor = "head"', "'head' is not a body"),
        ("default_pose = { knee0 = -60 }", "knee0 at -60, outside its range"),
        ("kp = ", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"mine\.toml: .*{re.escape(cause)}"):
        import_robot(with_toml(tmp_path, text))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("<freejoint/>", ""), "<freejoint/>"),
        (('name="hip2"', 'name="hip2" type="slide"'), "hip2 is not a hinge"),
        (('<geom type="capsule"', '<geom contype="0" conaffinity="0" type="capsule"'), "collides"),
        (("shell.obj", "gone.obj"), "gone.obj"),
    ],
)
def test_a_model_that_is_no_robot_is_refused(tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"beetle\.xml: .*{cause}"):
        import_robot(write_robot(tmp_path, 4, change))


@pytest.mark.parametrize(
    ("text", "change", "warning"),
    [
        ("kd = 50", (MOTOR, MOTOR), "too high for the model's timestep"),
        ("", ("<asset>", '<option timestep="0.003"/><asset>'), "--strict uses 0.002857 s"),
        ("", ("<worldbody>", '<worldbody><geom size=".1 .1" pos="2 0 0"/>'), "other objects"),
        ("", (' ctrlrange="-1.2 1.2"', ""), "guessed from the robot's weight"),
    ],
)
def test_doubts_are_warnings(tmp_path, text, change, warning):
    assert warning in " ".join(import_robot(with_toml(tmp_path, text, change))[1])


def test_published_gains_need_the_robots_joints_and_its_mass(tmp_path):
    names = ["hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle_pitch", "ankle_roll"]
    names = [*names, "shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll"]
    legs, arms = (
        [f"{s}_{n}" for s in ("right", "left") for n in part] for part in (names[:6], names[6:])
    )
    order = iter(["waist_yaw", *arms, *legs])
    text = robots.humanoid(robots.ARMS["forearm twist link"], has_waist=True)
    text = re.sub("<joint ", lambda _: f'<joint name="{next(order)}_joint" ', text)
    for mass, is_known in (35, True), (60, False):
        total = f'<mujoco><compiler settotalmass="{mass}"/>'
        (tmp_path / "any.xml").write_text(text.replace("<mujoco>", total))
        knee = joints_of(tmp_path / "any.xml")[0]["left_knee_joint"]
        assert (
            (knee["kp"], knee["torque_limit"], knee["default"]) == (99.1, 139, 0.669)
        ) == is_known


def test_unitrees_g1_has_its_published_gains(data):
    joints, warnings = joints_of(data / "robots/g1/g1_capsules.xml")
    assert not warnings
    for joint in joints.values():
        assert joint["kp"] == pytest.approx(joint["armature"] * W**2, abs=0.01)
        assert joint["kd"] == pytest.approx(4 * joint["armature"] * W, abs=0.001)
    assert {joint["torque_limit"] for joint in joints.values()} == {5, 25, 50, 88, 139}
