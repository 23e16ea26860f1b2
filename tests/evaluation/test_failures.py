import numpy as np
import pytest

from helpers import somersault, standing
from mocaptk.character.reference import Reference
from mocaptk.evaluation.failures import failure_of


def failure(character, wanted, qpos=None, targets=None, survived=False):
    reference = Reference.from_poses(30, wanted, np.zeros((len(wanted), 2), bool))
    qpos = wanted[:46] if qpos is None else qpos
    targets = qpos[:, 7:] if targets is None else targets
    return failure_of(character, reference, qpos, targets, survived)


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


def test_a_saturated_servo_is_named(character):
    wanted, _ = standing(character, 90)
    targets = wanted[:46, 7:].copy()
    targets[:, character.hinge_names.index("right_ankle_swing")] += 1
    assert (
        "right_ankle_swing is saturated at 150" in failure(character, wanted, None, targets).cause
    )


def test_a_somersault_that_is_left_out_fails_in_its_flight(character):
    wanted = somersault(character, 9.81)
    assert failure(character, wanted, wanted, survived=True) is None
    seconds, cause = failure(character, wanted, standing(character, 60)[0], survived=True)
    assert 0.5 < seconds < 1.3
    assert "stays up" in cause
