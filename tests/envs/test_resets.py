"""Where episodes start."""

from dataclasses import replace

import torch
from characters import make, motions_from, tracking

from helpers import standing
from mocaptk.envs.resets import FailureReplay


def starts_after_failures(env, row):
    """The rows that one seed draws, after every episode has failed at this row."""
    env.last_row[:], env.terminated[:] = row, True
    env.resets.step(env)
    env.generator.manual_seed(0)
    return env.resets.draw(env, torch.arange(env.num_envs))


def test_episodes_start_before_recent_failures_only_in_training(character):
    task = replace(
        tracking(motions_from(character, standing(character, 900)[0])), resets=FailureReplay
    )
    rows = starts_after_failures(make(task, 100), 600)
    assert 25 < ((rows > 555) & (rows < 595)).sum() < 60

    played = make(task, 100)
    played.prepare({})
    assert torch.equal(starts_after_failures(played, 600), starts_after_failures(played, 300))
