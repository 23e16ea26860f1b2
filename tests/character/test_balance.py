import numpy as np
import pytest

from helpers import standing
from mocaptk.character.balance import imbalance
from mocaptk.character.flight import centre_of_mass


def accelerating(character, acceleration, lift=0):
    qpos, times = standing(character, 61)
    qpos[:, 0] += acceleration * times**2 / 2
    qpos[:, 2] += lift
    return character.place(qpos)


def test_the_zero_moment_point_moves_back_by_the_height_times_the_acceleration_over_g(character):
    still, slow, fast = (imbalance(character, accelerating(character, a), 30) for a in (0, 4, 6))
    height = centre_of_mass(character, accelerating(character, 0))[0, 2]
    assert not still.any()
    assert slow[30] > 0.1
    assert fast[30] - slow[30] == pytest.approx(height * 2 / 9.81, rel=1e-6)


def test_a_body_in_the_air_has_no_balance_to_lose(character):
    assert np.array_equal(imbalance(character, accelerating(character, 6, 0.2), 30), np.zeros(61))
