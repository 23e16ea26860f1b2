"""Metrics that evaluators share. One that has no data is null, and never a perfect score."""

import numpy as np
import pytest
from characters import amp, motions_of

from helpers import standing
from mocaptk.evaluation import motion_metrics as motion
from mocaptk.evaluation.commands import CommandEvaluator
from mocaptk.evaluation.imitation import ImitationEvaluator
from mocaptk.evaluation.rollouts import Rollouts


def test_a_mean_counts_only_the_episodes_that_have_data():
    episodes = [{"some": [], "none": []}, {"some": [1.0, 2.0], "none": []}]
    assert motion.means(episodes) == {"some": 1.5, "none": None}


@pytest.mark.parametrize(
    ("kind", "name"), [(ImitationEvaluator, "pose_error_mm"), (CommandEvaluator, "foot_slide")]
)
def test_a_policy_with_no_data_ranks_below_a_poor_one(store, kind, name):
    task = amp(motions_of(store, "*walk"), task="heading")
    evaluator = kind(task) if kind is ImitationEvaluator else kind(task, task.velocities)
    others = {metric.name: 1.0 for metric in evaluator.metrics}
    none, poor, good = (list(evaluator.rank(others | {name: each})) for each in (None, 1e6, 0.0))
    assert none < poor < good


def test_velocity_error_is_the_distance_from_the_command_until_the_episode_ends(character):
    qpos, times = standing(character, 31)
    qpos[:, 0] = 3 * times
    commands = np.repeat([3, 4j, 100], [10, 10, 11])
    one = np.zeros(1, int)
    rollouts = Rollouts(
        clips=one,
        first_frames=one,
        steps=one + 20,
        survived=one > 0,
        qpos=qpos[None],
        qvel=np.zeros((1, 31, 34)),
        records={"command": commands[None]},
    )
    metrics = motion.means([motion.command_errors(character, rollouts, 0)])
    names = "velocity_error", "speed", "commanded_speed"
    assert [metrics[name] for name in names] == pytest.approx([(0 + 5) / 2, 3, (3 + 4) / 2])
