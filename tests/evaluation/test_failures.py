import numpy as np
import pytest

from helpers import ROBOT, somersault, standing
from mocaptk.character.importer import import_character
from mocaptk.character.reference import Reference
from mocaptk.evaluation.failures import failure_of


def failure(character, wanted, qpos=None, targets=None, survived=False, pushes=None):
    reference = Reference.from_poses(30, wanted, np.zeros((len(wanted), 2), bool))
    qpos = wanted[:46] if qpos is None else qpos
    targets = qpos[:, 7:] if targets is None else targets
    return failure_of(character, reference, qpos, targets, survived, pushes)


@pytest.mark.parametrize(
    ("column", "change", "cause"),
    [
        (0, lambda t: 0.6 * (t >= 1.4), "recording jumps at 1.37 s"),
        (2, lambda t: np.clip(t - 0.8, 0, 0.4), "off the floor for 2.1 s from 0.9 s"),
        (0, lambda t: 1.2 * t, "slide over the floor at 1.2 m/s"),
        (7 + 17, lambda t: np.radians(160) + 0 * t, "left_knee at its limit"),
        (0, lambda t: 0.6 * (t >= 2.5), "Nothing in the recording"),
    ],
)
def test_a_fault_of_the_recording_is_named_if_it_is_near(character, column, change, cause):
    wanted, times = standing(character, 90)
    wanted[:, column] += change(times)
    seconds, said = failure(character, wanted)
    assert seconds == 1.5
    assert cause in said


def test_a_lean_that_the_feet_cannot_hold_is_named(character):
    wanted, _ = standing(character, 90)
    wanted[:, 3], wanted[:, 5] = np.cos(0.25), np.sin(0.25)
    wanted[:, 2] -= character.place(wanted).clearance.min(axis=1)
    assert "off balance from 0.0 to 3.0 s" in failure(character, wanted).cause


def test_a_saturated_servo_is_named(character):
    wanted, _ = standing(character, 90)
    targets = wanted[:46, 7:].copy()
    targets[:, character.hinge_names.index("right_ankle_swing")] += 1
    assert (
        "right_ankle_swing is saturated at 150" in failure(character, wanted, None, targets).cause
    )


def test_a_servo_that_only_cancels_its_own_damping_is_not_saturated():
    robot = import_character(ROBOT)[0]
    wanted, times = standing(robot, 46)
    elbow = robot.hinge_names.index("left_elbow")
    servo, qpos = robot.model.actuator(elbow), wanted.copy()
    kp, kd = servo.gainprm[0], -servo.biasprm[2]
    speed = 2 * servo.forcerange[1] / kd
    qpos[:, 7 + elbow] += speed * times
    targets = qpos[:, 7:].copy()
    targets[:, elbow] += (kd / kp - 0.5 / 30) * speed  # so the mean torque of each step is zero
    assert "saturated" not in failure(robot, wanted, qpos, targets).cause
    assert "left_elbow is saturated" in failure(robot, wanted, qpos).cause


@pytest.mark.parametrize(("frames", "cause"), [(60, "pushed at 1.00 s"), (110, "Nothing in")])
def test_a_push_is_blamed_for_a_fall_soon_after_it(character, frames, cause):
    wanted, pushes = standing(character, 120)[0], np.zeros(frames, complex)
    pushes[30:36] = 500j
    assert cause in failure(character, wanted, wanted[:frames], pushes=pushes).cause


def test_a_somersault_that_is_left_out_fails_in_its_flight(character):
    wanted = somersault(character, 9.81)
    assert failure(character, wanted, wanted, survived=True) is None
    seconds, cause = failure(character, wanted, standing(character, 60)[0], survived=True)
    assert 0.5 < seconds < 1.3
    assert "stays up" in cause


def test_a_kick_that_is_too_low_fails_at_its_peak_whatever_the_arms_do(character):
    played = standing(character, 90)[0]
    wanted, joint = played.copy(), character.hinge_names.index
    wanted[:, 7 + joint("left_hip_swing")] = -np.exp(-(((np.arange(90) - 70) / 4) ** 2))
    wanted[:30, 7 + joint("left_shoulder_swing")] = -3 * np.sin(np.linspace(0, np.pi, 30))
    assert failure(character, wanted, played, survived=True).seconds == pytest.approx(70 / 30)
