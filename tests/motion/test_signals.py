import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mocaptk.motion.phase import fit_basis, phases
from mocaptk.motion.resample import resampler
from mocaptk.motion.rotations import frame, heading, steady_heading, to_matrix, to_quaternions


@given(st.floats(10, 500), st.integers(3, 300), st.tuples(*[st.floats(-5, 5)] * 3))
def test_resampling_is_exact_on_parabolas(fps, frames, coefficients):
    new = resampler(frames, fps, 30)(np.polyval(coefficients, np.arange(frames) / fps))
    np.testing.assert_allclose(new, np.polyval(coefficients, np.arange(len(new)) / 30), atol=1e-6)
    assert -0.02 < (frames - 1) / fps * 30 - (len(new) - 1) < 1


@pytest.mark.parametrize(("hertz", "kept"), [(6, 0.93), (15, 0.24)])
def test_smoothing_keeps_movement_and_drops_noise(hertz, kept):
    new = resampler(480, 240, 30)(np.cos(2 * np.pi * hertz * np.arange(480) / 240))
    assert new[30] == pytest.approx(kept, abs=0.04)


@given(st.floats(-3, 3), st.floats(-2.5, 2.5), st.floats(0, 7))
def test_heading_ignores_any_tilt(yaw, tilt, about):
    turn = Rotation.from_euler("z", yaw) * Rotation.from_rotvec(
        tilt * np.array([np.cos(about), np.sin(about), 0])
    )
    assert heading(turn.as_quat(scalar_first=True)) == pytest.approx(yaw, abs=1e-9)


@given(st.floats(-3, 3), st.floats(0, 7))
def test_a_somersault_about_any_level_axis_keeps_its_heading(yaw, about):
    over = np.linspace(0, 2 * np.pi, 41)[:, None] * (np.cos(about), np.sin(about), 0.02)
    turns = Rotation.from_euler("z", yaw) * Rotation.from_rotvec(over)
    np.testing.assert_allclose(steady_heading(turns.as_quat(scalar_first=True)), yaw, atol=0.1)


def test_quaternions_stay_continuous_through_whole_turns():
    matrices = Rotation.from_rotvec(np.linspace(0, 20, 200)[:, None] * (0.6, 0, 0.8)).as_matrix()
    quaternions = to_quaternions(matrices)
    assert np.abs(np.diff(quaternions, axis=0)).max() < 0.06
    np.testing.assert_allclose(to_matrix(quaternions), matrices, atol=1e-12)


@given(st.integers(0, 1000))
def test_a_frame_is_recovered_from_two_rough_axes(seed):
    truth = Rotation.random(rng=seed).as_matrix()
    np.testing.assert_allclose(frame(3 * truth[:, 2], truth[:, 1] - truth[:, 2]), truth, atol=1e-12)


@pytest.mark.parametrize("hertz", [0.7, 1.0, 1.6])
def test_the_phase_of_a_sine_is_its_angle_and_frequency(hertz):
    angle = 2 * np.pi * hertz * np.arange(300) / 30
    velocities = np.cos(angle)[:, None] * (2.0, 0, 0, 0)
    phase = phases(velocities, np.zeros((300, 2), bool), fit_basis([velocities], 0), None, 30)[
        60:-60, 0
    ]
    np.testing.assert_allclose(
        phase[:, 0] + 1j * phase[:, 1], 2 * np.exp(1j * angle[60:-60]), atol=0.1
    )
    np.testing.assert_allclose(phase[:, 2], hertz, rtol=0.02)


def test_mirroring_reflects_every_joint(walk):
    np.testing.assert_allclose(walk.mirrored().positions, walk.positions * (1, -1, 1), atol=1e-9)


def test_conversions_between_matrices_and_quaternions_agree_with_scipy():
    half_turns = Rotation.from_rotvec(np.pi * np.vstack([np.eye(3), [[0.6, 0, -0.8]]]))
    rotations = Rotation.concatenate([Rotation.random(500, rng=0), half_turns])
    quaternions = rotations.as_quat(scalar_first=True)
    np.testing.assert_allclose(to_matrix(3 * quaternions), rotations.as_matrix(), atol=1e-14)
    agreement = np.vecdot(to_quaternions(rotations.as_matrix()), quaternions)
    np.testing.assert_allclose(np.abs(agreement), 1, atol=1e-14)
