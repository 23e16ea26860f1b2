"""AMP's task: what the discriminator is shown, and the task's own reward."""

import numpy as np
import pytest
import torch
from characters import amp, make, motions_from, motions_of, playing

from helpers import standing


def test_a_perfect_imitation_shows_the_discriminator_the_reference_itself(store):
    motions = motions_of(store, "*walk")
    env = playing(amp(motions))
    examples = env.task.reference_observations(1000, torch.Generator().manual_seed(0)).unique(dim=0)
    shown = torch.cat([env.step(torch.zeros(1, 28)).extras["amp_observations"] for _ in range(70)])
    misses, nearest = (shown[:, None] - examples).abs().amax(2).min(1)
    assert misses.max() < 1e-4
    assert len(nearest.unique()) == len(examples) == 33


def test_weights_say_how_often_a_clip_is_shown_and_started_from(store):
    motions = motions_of(store, "*")
    env = make(amp(motions, weights={"*walk": 4.0}), 500)
    shown = env.task.reference_observations(4000, env.generator)
    speeds = shown[:, motions.sensors.span["root_velocity"].start]
    assert (speeds < 2).float().mean() == pytest.approx(0.8, abs=0.03)
    assert motions.clip[env.row].float().mean() == pytest.approx(0.8, abs=0.05)


def test_the_grip_reward_falls_with_the_speed_of_planted_feet(character):
    rewards = []
    for speed in (0, 0.3):
        qpos, times = standing(character, 20)
        qpos[:, 0] = speed * times
        qpos[:, 2] -= character.place(qpos).clearance.min() + 0.001
        motions = motions_from(character, qpos)
        env = playing(amp(motions, grip_reward=1.0))
        rewards.append(float(env.step(torch.zeros(1, 28)).reward))
    assert rewards == pytest.approx([1, np.exp(-2 * 2 * 0.3)], abs=1e-3)
