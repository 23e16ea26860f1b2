from math import inf

import pytest

from mocaptk.learn.schedule import Schedule


def planned(samples=inf, seconds=inf):
    schedule = Schedule()
    schedule.request((samples, seconds), 0, 0)
    return schedule


def test_the_rate_falls_with_the_root_of_the_samples_and_to_nothing_over_the_second_half():
    counts = 0, 10_000, 50_000, 200_000, 800_000, 1_250_000, 1_600_000
    rates = [planned(1_600_000).rate(samples) for samples in counts]
    assert rates == pytest.approx([0, 1, 1, 1 / 2, 1 / 4, 1 / 5 * 35 / 80, 0], abs=1e-3)


def test_only_a_larger_budget_starts_a_new_decay_once_a_run_is_over():
    schedule = planned(100_000)
    schedule.shorten(20_000)
    assert (schedule.rate(24_000), schedule.end) == (0.5, 28_000)
    for samples in (100_000, 50_000):
        schedule.request((samples, inf), 28_000, 9)
        assert schedule.end == 28_000
    schedule.request((1_572_000, inf), 28_000, 9)
    assert (schedule.decay, schedule.rate(200_000), schedule.end) == (800_000, 0.5, 1_572_000)


def test_minutes_are_turned_into_samples_once_and_before_the_decay():
    schedule = planned(seconds=100)
    assert not schedule.affordable(30_000, 30)
    schedule.fix(schedule.affordable(40_000, 40))
    assert 90_000 < schedule.end <= 100_000
    assert schedule.rate(40_000) == 1
    fixed = schedule.end
    schedule.request((inf, 100), 50_000, 99)
    assert (schedule.end, schedule.needs_timing) == (fixed, False)
