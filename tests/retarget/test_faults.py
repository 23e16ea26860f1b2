"""Faults in a recording are repaired or named, with their time and a cure."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import command, onto, rotation, saved, standing, with_root
from mocaptk.character.reference import loop_of, unroll


@pytest.fixture(scope="module")
def clean(character, walk):
    return onto(character, walk)


def only_warning(reference):
    (warning,) = reference.warnings
    return warning


def squat(character, frames, depth):
    """Poses that go down by `depth(times)` radians at the hips, with the feet on one spot."""
    qpos, times = standing(character, frames)
    for side in ("left", "right"):
        for hinge, share in (("hip_swing", 1), ("knee", 2), ("ankle_swing", -1)):
            qpos[:, 7 + character.hinge_names.index(f"{side}_{hinge}")] = share * depth(times)
    qpos[:, 2] -= 0.84 * (1 - np.cos(depth(times)))
    return qpos


def jump(character, fps):
    qpos, times = standing(character, round(2 * fps), fps)
    qpos[:, 2] += np.maximum(0.3 - 4.905 * (times - 1) ** 2, 0)
    return character.motion(qpos, fps)


def test_sound_clips_get_no_warning(character, clean, walk_file):
    run = mocaptk.read_motion(walk_file.with_name("synthetic_run.bvh"))
    bob = character.motion(squat(character, 150, lambda times: np.minimum(times, 0.7)), 30)
    assert not clean.warnings
    assert [onto(character, each).warnings for each in (run, bob, jump(character, 60))] == [()] * 3


@pytest.mark.parametrize("jump", [(2, 0, 0), (0, -0.3, 0), (-40, 9, 1)])
def test_a_teleport_is_taken_out(character, walk, clean, jump):
    shift = (np.arange(walk.frames) >= 90)[:, None] * np.array(jump)
    reference = onto(character, with_root(walk, shift=shift))
    assert "teleports at 1.5 s" in only_warning(reference)
    np.testing.assert_allclose(reference.qpos[:, :3], clean.qpos[:, :3], atol=0.01)


@pytest.mark.parametrize("frames", [1, 8])
@pytest.mark.parametrize("lost", ["root", "all", "arm", "frozen"])
def test_a_dropout_is_filled(character, walk, clean, lost, frames):
    translations, rotations = walk.translations.copy(), walk.rotations.copy()
    gap = slice(90, 90 + frames + 7 * (lost == "frozen"))
    if lost == "frozen":
        translations[gap], rotations[gap] = translations[89], rotations[89]
    elif lost == "arm":
        rotations[gap, walk.joint_names.index("left_upper_arm")] = 0, 1, 0, 0
    else:
        translations[gap, 0] = 0
        rotations[gap] = (1, 0, 0, 0) if lost == "all" else rotations[gap]
    reference = onto(character, replace(walk, translations=translations, rotations=rotations))
    assert "drops out at 1.5 s" in only_warning(reference)
    error = character.place(reference.qpos).positions - character.place(clean.qpos).positions
    assert np.abs(error).max() < 0.2


@pytest.mark.parametrize("gap", [np.s_[:9], np.s_[:50], np.s_[-9:], np.s_[-1:]])
def test_a_dropout_at_either_end_holds_the_nearest_good_frame(character, walk, clean, gap):
    translations, rotations = walk.translations.copy(), walk.rotations.copy()
    translations[gap, 0], rotations[gap] = 0, (1, 0, 0, 0)
    reference = onto(character, replace(walk, translations=translations, rotations=rotations))
    assert "drops out" in only_warning(reference)
    np.testing.assert_allclose(reference.qpos[:, 2], clean.qpos[:, 2], atol=0.05)
    np.testing.assert_allclose(reference.qpos[35:-10, :3], clean.qpos[35:-10, :3], atol=0.03)


@pytest.mark.parametrize("lost", ["root", "pose", "all", "arm", "frozen"])
def test_a_long_dropout_is_named_with_its_times_and_bridged(character, walk, clean, lost):
    translations, rotations, gap = walk.translations.copy(), walk.rotations.copy(), slice(60, 126)
    if lost == "frozen":
        translations[gap], rotations[gap] = translations[59], rotations[59]
    if lost == "arm":
        rotations[gap, walk.joint_names.index("left_upper_arm")] = 0, 1, 0, 0
        rotations[gap, walk.joint_names.index("left_upper_arm") + 1] = 1, 0, 0, 0
    if lost in ("root", "all"):
        translations[gap, 0] = 0
    if lost in ("pose", "all"):
        rotations[gap] = 1, 0, 0, 0
    reference = onto(character, replace(walk, translations=translations, rotations=rotations))
    assert "drops out at 1.0 s (until 2.1 s). " in only_warning(reference)
    np.testing.assert_allclose(reference.qpos[:, :3], clean.qpos[:, :3], atol=0.12)
    assert reference.quality["peak_acceleration"] < 20


def test_a_freeze_in_a_slow_clip_is_filled_and_held_poses_are_no_fault(character):
    qpos = squat(character, 90, lambda times: 0.5 - 0.5 * np.cos(2 * np.pi * times / 3))
    frozen = qpos.copy()
    frozen[24:32] = qpos[23]
    reference = onto(character, character.motion(frozen, 30))
    assert "drops out at 0.8 s" in only_warning(reference)
    np.testing.assert_allclose(reference.qpos[:, :3], qpos[:, :3], atol=0.02)
    paused = qpos[np.r_[:24, [23] * 20, 24:90]]
    for poses, fps in ((paused, 30), (qpos.repeat(4, axis=0), 120)):
        assert not onto(character, character.motion(poses, fps)).warnings


def test_a_cut_between_takes_is_named(character, walk):
    order = np.r_[:100, 133 : walk.frames]
    cut = replace(
        walk, translations=walk.translations[: len(order)], rotations=walk.rotations[order]
    )
    assert "pose jumps at 1.7 s" in onto(character, cut).warnings[0]


@pytest.mark.parametrize("degrees", [(0, 15, 0), (0, -8, 0), (12, 20, 0), (9, 0, 0), (-20, 0, 0)])
def test_a_tilted_camera_is_levelled(character, walk, clean, degrees):
    turn, root = Rotation.from_rotvec(degrees, degrees=True), walk.translations[:, 0].astype(float)
    reference = onto(character, with_root(walk, turn, turn.apply(root) - root))
    assert "levelled" in only_warning(reference)
    np.testing.assert_allclose(reference.qpos[:, 2], clean.qpos[:, 2], atol=0.01)
    assert (
        rotation(reference.qpos[:, 3:7]).inv() * rotation(clean.qpos[:, 3:7])
    ).magnitude().max() < 0.05


@pytest.mark.parametrize("step", [1, 2])
def test_a_noisy_walk_still_plants_its_feet(character, walk, clean, step):
    walk = replace(walk.take(slice(None, None, step)), fps=walk.fps / step)
    noise = np.random.default_rng(0).normal(0, np.radians(2), walk.translations.shape)
    noisy = rotation(walk.rotations) * Rotation.from_rotvec(noise)
    reference = onto(
        character, replace(walk, rotations=noisy.as_quat(scalar_first=True).astype("f4"))
    )
    assert "jitter" in only_warning(reference)
    assert reference.contacts.any(axis=1).mean() > 0.9
    assert reference.qvel[:, 0].mean() == pytest.approx(clean.qvel[:, 0].mean(), rel=0.05)


def test_a_squat_with_fixed_hips_goes_down(character):
    qpos = squat(character, 90, lambda times: 0.5 - 0.5 * np.cos(2 * np.pi * times / 3))
    fixed = qpos.copy()
    fixed[:, :3] = qpos[0, :3]
    reference = onto(character, character.motion(fixed, 30))
    assert "in place" in only_warning(reference)
    np.testing.assert_allclose(reference.qpos[:, :3], qpos[:, :3], atol=0.02)
    assert reference.contacts.all()


def test_a_walk_that_is_played_in_place_gets_its_curve_back(character, walk):
    turn = Rotation.from_euler("z", np.linspace(0, np.pi / 2, walk.frames)[:, None])
    reference = onto(character, with_root(walk, turn, -walk.translations[:, 0] * (1, 1, 0)))
    radius = np.ptp(walk.positions[:, 0, 0]) / (np.pi / 2)
    np.testing.assert_allclose(reference.qpos[-1, :2] - reference.qpos[0, :2], radius, rtol=0.1)


@pytest.mark.parametrize(("true", "marked"), [(120, 24), (120, 60), (60, 120)])
def test_a_jump_tells_its_frame_rate(character, true, marked):
    reference = onto(character, replace(jump(character, true), fps=marked))
    assert re.search(rf"jump at \d.\d s.*Try --fps {true}\.", reference.warnings[0])


@pytest.mark.parametrize("marked", [15, 24, 120])
def test_a_walk_tells_its_frame_rate(character, walk, marked):
    assert "Try --fps 60." in onto(character, replace(walk, fps=marked)).warnings[0]


@pytest.mark.parametrize("gait", ["walk", "run"])
@pytest.mark.parametrize("marked", [180, 240, 300])
def test_a_gait_that_is_far_too_fast_tells_its_frame_rate(character, walk_file, gait, marked):
    motion = mocaptk.read_motion(walk_file.with_name(f"synthetic_{gait}.bvh"), fps=marked)
    assert "too fast. Try --fps 60." in str(onto(character, motion).warnings)


def test_short_strides_tell_a_very_wrong_frame_rate(character, clean):
    qpos = clean.qpos.copy()
    qpos[:, :2] *= 0.75
    qpos[:, 7:] *= 0.75
    assert not onto(character, character.motion(qpos, 30)).warnings
    assert "too slow. Try --fps" in onto(character, character.motion(qpos, 7.5)).warnings[0]


@pytest.mark.parametrize(("rise", "named"), [(0.5, "stairs"), (0.15, "slope"), (0.05, "slope")])
def test_climbing_is_named(character, clean, rise, named):
    qpos = unroll(clean, loop_of(character, clean), 0, 200).qpos
    qpos[:, 2] += rise * qpos[:, 0]
    warning = onto(character, character.motion(qpos, 30)).warnings[0]
    assert named in warning
    assert re.search(r"from \d.\d to \d.\d s.*flat floor", warning)


def test_sitting_is_named(character):
    qpos, times = standing(character, 120)
    angle = np.clip(times - 0.5, 0, 1) * np.pi / 2
    for hinge in ("left_hip_swing", "right_hip_swing", "left_knee", "right_knee"):
        qpos[:, 7 + character.hinge_names.index(hinge)] = angle
    qpos[:, 0], qpos[:, 2] = -0.42 * np.sin(angle), qpos[:, 2] - 0.42 * (1 - np.cos(angle))
    warning = only_warning(onto(character, character.motion(qpos, 30)))
    assert re.search(r"from 1.\d to 4.0 s, as if sitting", warning)


def test_a_pose_that_is_frozen_in_mid_step_is_not_called_sitting(character):
    qpos, _ = standing(character, 60)
    for hinge, angle in (("left_hip_swing", 0.8), ("right_hip_swing", -0.5), ("right_knee", 1.6)):
        qpos[:, 7 + character.hinge_names.index(hinge)] = angle
    qpos[:, 2] -= character.place(qpos).clearance.min()
    qpos[:, 2] += np.linspace(0, 0.001, 60)
    assert "frozen in mid-step" in only_warning(onto(character, character.motion(qpos, 30)))


def test_ingest_and_inspect_give_the_warnings(walk, tmp_path):
    shift = (np.arange(walk.frames) >= 90)[:, None] * np.array([2, 0, 0])
    file = saved(with_root(walk, shift=shift), tmp_path / "walk.bvh")
    (warning,) = mocaptk.ingest(file, tmp_path / "s", mirror=True)["warnings"]
    assert warning["path"] == str(file)
    assert f"check walk: {warning['message']}" in command("inspect", tmp_path / "s").stdout


def test_ordinary_real_clips_get_no_warning(cmu):
    assert {name for name in cmu.names if cmu.entry(name).problems("default")} == {"03_01"}
