import mujoco
import numpy as np
import pytest

import mocaptk
from helpers import standing
from mocaptk.character.reference import Reference, local_positions, loop_of, unroll
from mocaptk.motion.rotations import about_z, heading, to_matrix, to_quaternions


@pytest.fixture(scope="module")
def reference(store):
    return mocaptk.open_store(store).reference("synthetic_walk")


def test_velocities_match_mujoco_differences(character, reference):
    expected = np.zeros(character.model.nv)
    for t in range(1, reference.frames - 1):
        mujoco.mj_differentiatePos(
            character.model, expected, 2 / 30, *reference.qpos[[t - 1, t + 1]]
        )
        np.testing.assert_allclose(reference.qvel[t], expected, atol=0.02)


def test_the_loop_is_one_stride(character, reference):
    loop = loop_of(character, reference)
    assert (loop.frames, loop.turn) == (33, 0)
    assert loop.forward / 1.1 == pytest.approx(reference.qvel[:, 0].mean(), rel=0.02)


def test_a_loop_that_does_not_close_has_no_seam(character, reference):
    qpos = reference.qpos.copy()
    qpos[:, 7:10] += np.linspace(0, 0.2, len(qpos))[:, None]
    drifting = Reference.from_poses(30, qpos, reference.contacts)
    loop = loop_of(character, drifting)
    long = unroll(drifting, loop, -40, 200)
    poses = local_positions(character, long.qpos)
    np.testing.assert_allclose(poses[33:], poses[:-33], atol=1e-9)
    jerk, own = (np.abs(np.diff(each.qpos[:, 7:10], 2, axis=0)).max() for each in (long, drifting))
    assert jerk < 1.1 * own


def steered(character, reference, frames, course, pace=lambda metres: 1.0):
    """The walk along a path from the origin, whose heading is a function of the distance."""
    long = unroll(reference, loop_of(character, reference), 0, frames)
    qpos = long.qpos.copy()
    metres = qpos[:, 0] - qpos[0, 0]
    steps = np.diff(metres, prepend=0) * pace(metres)
    ground = np.cumsum(steps * np.exp(1j * course(metres)))
    qpos[:, 0], qpos[:, 1] = ground.real, ground.imag
    qpos[:, 3:7] = to_quaternions(about_z(course(metres)) @ to_matrix(qpos[:, 3:7]))
    return Reference.from_poses(30, qpos, long.contacts)


@pytest.mark.parametrize(("radius", "frames"), [(2, 99), (3, 99), (-3, 900), (10, 400), (30, 600)])
def test_a_walk_in_a_circle_unrolls_into_that_circle(character, reference, radius, frames):
    circling = steered(character, reference, frames, lambda metres: metres / radius)
    long = unroll(circling, loop_of(character, circling), 0, 200 * abs(radius)).qpos
    np.testing.assert_allclose(np.hypot(long[:, 0], long[:, 1] - radius), abs(radius), rtol=0.05)
    assert np.ptp(np.unwrap(heading(long[:, 3:7]))) > 2 * np.pi


@pytest.mark.parametrize(
    "course",
    [
        lambda metres: 0.5 * np.sin(metres / 2),
        lambda metres: metres / 3 + np.sin(metres / 2),
        lambda metres: np.clip(metres - 10, 0, np.pi / 2),
        lambda metres: np.pi * (metres // 5 + np.clip(2 * (metres % 5) - 9, 0, 1)),
    ],
    ids=["slalom", "wandering circle", "corner", "laps"],
)
def test_a_path_that_is_no_line_or_circle_has_no_loop(character, reference, course):
    assert loop_of(character, steered(character, reference, 600, course)) is None


def test_a_loop_has_the_speed_at_which_most_of_the_way_is_covered(character, reference):
    clip = steered(character, reference, 400, np.zeros_like, lambda m: np.clip(m / 5, 0.6, 1))
    loop = loop_of(character, clip)
    assert loop.forward / 1.1 == pytest.approx(reference.qvel[:, 0].mean(), rel=0.2)


@pytest.mark.parametrize("frame", [20, 50, 80])
def test_a_loop_avoids_a_teleport(character, reference, frame):
    qpos = reference.qpos.copy()
    qpos[frame:, :2] += 1.5, 1
    loop = loop_of(character, Reference.from_poses(30, qpos, reference.contacts))
    assert not loop.start < frame <= loop.stop
    assert loop.forward / 1.1 == pytest.approx(reference.qvel[:, 0].mean(), rel=0.02)


def test_standing_and_a_single_jump_have_no_loop(character):
    qpos, times = standing(character, 60)
    planted = np.ones((60, 2), bool)
    assert loop_of(character, Reference.from_poses(30, qpos, planted)) is None
    flight = np.maximum(0.4 - 4.9 * (times - 1) ** 2, 0)
    qpos[:, 2] += flight
    assert (
        loop_of(character, Reference.from_poses(30, qpos, planted & (flight == 0)[:, None])) is None
    )


def test_real_walks_and_runs_loop_and_skills_do_not(cmu):
    loops = {name for name, clip in cmu.index.clips.items() if clip.loop}
    gaits = "35_01 07_01 02_01 05_01 16_31 29_01 09_01 09_02 16_45 16_55 35_17 Male1_B3_Walk"
    skills = "16_01 16_05 13_39 49_06 135_04 127_25 16_17 Male1_B19_WalkToPickUpBox_Working"
    assert set(gaits.split()) <= loops
    assert not set(skills.split()) & loops
