"""Pushes."""

from dataclasses import replace

import pytest
import torch
from characters import (
    make,
    motions_from,
    tracking,
)

from helpers import standing
from mocaptk.envs.events import SinglePush


def test_a_push_changes_momentum_by_its_impulse(character):
    qpos, _ = standing(character, 20)
    qpos[:, 2] = 10
    impulse, wait = torch.tensor([30 - 40j]), torch.tensor([2])
    push = {"push": lambda env: SinglePush(env, impulse, wait)}
    env = make(replace(tracking(motions_from(character, qpos)), events=push))
    for _ in range(14):
        env.step(torch.zeros(1, 28))
    centres = env.sim.batch.bind("subtree_com")
    env.step(torch.zeros(1, 28))
    before = centres[0, 1].copy()
    env.step(torch.zeros(1, 28))
    momentum = 30 * (centres[0, 1] - before) * character.model.body_mass.sum()
    assert momentum[:2] == pytest.approx([30, -40], rel=0.03)
