"""Objects in a scene."""

import numpy as np
import pytest
import torch

from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import FINE, Box, Scene


def test_each_simulation_has_a_box_of_its_own_size_and_mass(character):
    box = Box("box", np.array([0.2, 0.3, 0.2]), np.array([2, 0, 0.23, 1, 0, 0, 0]), mass=3)
    platform = Box("platform", np.full(3, 0.1), np.array([2, 0, 0.05, 1, 0, 0, 0]))
    sim = CpuSimulator(Scene(character, FINE, [box, platform]), 2)
    sim.scale_object("box", np.array([1, 1.2]), np.array([1, 2.0]))
    for _ in range(15):
        sim.step(torch.zeros(2, 28))
    assert sim.object_state("box")[0][:, 2] == pytest.approx([0.2, 0.22], abs=0.003)
    assert [sim.batch.get_model(n).body("box").mass[0] for n in range(2)] == pytest.approx([3, 6])
