from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import ROBOT, onto, rerigged, rotation, standing, with_root
from mocaptk.character.importer import import_character
from mocaptk.retarget.quality import QUALITY_LIMITS


def miss(character, reference, positions):
    return np.linalg.norm(character.place(reference.qpos).positions - positions, axis=-1)


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_the_character_s_own_motion_comes_back_from_any_rig(character, walk, seed):
    reference = onto(character, walk if seed is None else rerigged(walk, seed))
    assert reference.frames == 99
    assert miss(character, reference, walk.positions[::2]).mean() < 0.01
    assert reference.contacts.mean() == pytest.approx(0.6, abs=0.05)
    assert reference.quality["foot_slide"] < 0.01


@pytest.mark.parametrize(("name", "speeds"), [("walk", (1.1, 1.5)), ("run", (2.4, 3.6))])
def test_the_samples_have_a_natural_speed_and_do_not_slide(walk_file, name, speeds):
    motion = mocaptk.read_motion(walk_file.with_name(f"synthetic_{name}.bvh"))
    assert speeds[0] < np.diff(motion.positions[:, 0, 0]).mean() * motion.fps < speeds[1]
    foot = motion.joint_names.index("left_foot")
    turn = rotation(motion.orientations[:, foot])
    sole = [motion.positions[:, foot] + turn.apply((x, 0, -0.07)) for x in (-0.055, 0.155)]
    for point in sole:
        down = (point[1:, 2] < 0.004) & (point[:-1, 2] < 0.004)
        assert down.any()
        assert np.linalg.norm(np.diff(point, axis=0)[down, :2], axis=1).mean() * motion.fps < 0.05


def test_a_sloping_floor_and_sliding_feet_are_put_right(character, walk):
    times = np.arange(walk.frames) / walk.fps
    reference = onto(
        character, with_root(walk, shift=np.outer(times, (0.06, 0, 0.015)) - (0, 0, 0.4))
    )
    bodies = character.place(reference.qpos)
    assert bodies.clearance.min() > -1e-9
    assert bodies.clearance[:, character.feet][reference.contacts].max() < 0.005
    assert reference.quality["foot_slide"] < 0.01


def test_a_floor_that_drifts_far_is_followed(character, walk):
    reference = onto(character, with_root(walk, shift=walk.positions[:, 0, :1] * (0, 0, 0.06)))
    assert reference.contacts.any(axis=1).mean() > 0.9


def test_a_treadmill_walk_travels(character, walk):
    speed = np.diff(walk.positions[:, 0, 0]).mean() * walk.fps
    in_place = with_root(walk, shift=-walk.positions[:, 0] * (1, 0, 0))
    assert onto(character, in_place).qvel[:, 0].mean() == pytest.approx(speed, rel=0.05)


def test_a_somersault_leaves_the_ground_and_nothing_flips(character):
    qpos, times = standing(character, 90)
    qpos[:, 7 + character.hinge_names.index("left_elbow")] = 1
    flight = np.clip((times - 1) / 1.0, 0, 1)
    qpos[:, 2] += 4.9 * flight * (1 - flight)
    spin = Rotation.from_euler("y", (-2 * np.pi * flight**2 * (3 - 2 * flight))[:, None])
    motion = with_root(character.motion(qpos, 30), spin)
    reference = onto(character, motion)
    assert miss(character, reference, motion.positions).mean() < 0.01
    assert not reference.contacts[35:55].any()
    assert np.abs(np.diff(reference.qpos[:, 7:], axis=0)).max() < 0.25


def test_twist_is_kept_and_limits_hold(character):
    qpos, _ = standing(character, 30)
    twist, knee = (
        7 + character.hinge_names.index(n) for n in ("left_shoulder_twist", "neck_twist")
    )
    qpos[:, twist], qpos[:, twist + 1], qpos[:, knee] = (
        np.linspace(-1, 1, 30),
        1.2,
        np.linspace(0, 2, 30),
    )
    reference = onto(character, character.motion(qpos, 30))
    np.testing.assert_allclose(reference.qpos[:, twist], qpos[:, twist], atol=0.03)
    assert reference.qpos[:, knee].max() == pytest.approx(np.radians(80))
    assert reference.quality["time_at_limits"] > 0


def test_arms_that_are_found_late_do_not_jump(character, walk):
    rotations = walk.rotations.copy()
    rotations[:2, 3] = np.sqrt(0.5), np.sqrt(0.5), 0, 0
    reference = onto(character, replace(walk, rotations=rotations))
    assert miss(character, reference, walk.positions[::2]).max() < 0.1


@pytest.mark.parametrize("frames", [1, 2, 3, 5])
def test_the_shortest_clips(character, walk, frames):
    assert onto(character, walk.take(slice(frames))).frames == (frames + 1) // 2


def test_a_smaller_character_takes_smaller_steps(character, walk):
    robot, _ = import_character(ROBOT)
    small, usual = onto(robot, walk), onto(character, walk)
    assert small.qvel[:, 0].mean() / usual.qvel[:, 0].mean() == pytest.approx(
        0.656 / 0.84, rel=0.02
    )
    assert small.quality["limb_error_deg"] < 5


def test_quality_on_real_clips(cmu):
    clips = cmu.clips
    assert clips.retargeted.all()
    assert clips.limb_error_deg.max() < 5
    assert clips.foot_slide.max() < 0.03
    assert clips.penetration_mm.max() < 10


def test_every_exporter_s_humanoid_retargets_with_no_options(data, tmp_path):
    assert not mocaptk.ingest(data / "bvh", tmp_path / "s")["refused"]
    clips = mocaptk.open_store(tmp_path / "s").clips.set_index("name")
    animals = {"dog_quad_walkrun_007", "Chicken_TPOSE", "Chicken_Walk"}
    assert set(clips.index[~clips.retargeted]) == animals
    # These have faults of their own: a back-to-front pelvis, a floating dancer, and a frame rate
    # at which it falls at 6 g.
    flagged = clips.index[(clips[list(QUALITY_LIMITS)] > list(QUALITY_LIMITS.values())).any(axis=1)]
    assert set(flagged) == {"milad", "jesse_dance", "backflip"}
    assert clips.limb_error_deg.max() < 5
