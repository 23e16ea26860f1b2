"""The carrying task: its spliced reference, and the grasp."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
import torch
from characters import (
    dataset_of,
    make,
)

from mocaptk.character.soles import feet
from mocaptk.envs.tasks.carry import BoxReference, CarryTaskSettings, carry_task
from mocaptk.sim.scene import FINE, Scene


@pytest.fixture(scope="module")
def task_with(cmu):
    dataset = dataset_of(cmu.path, "Male1_*")
    return lambda **changes: carry_task(
        dataset.character, dataset.clips, CarryTaskSettings(**changes)
    )


@pytest.mark.parametrize("changes", [{}, {"distance": 4, "box_size": (0.3, 0.45, 0.3)}])
def test_the_spliced_reference_is_one_that_could_happen(task_with, character, changes):
    settings, plan = CarryTaskSettings(**changes), task_with(**changes).plan
    grasp, model = plan.grasp, Scene(character, FINE, plan.objects).compile()
    assert 0 <= np.linalg.norm((grasp.base[-1] - grasp.base[0])[:2]) - settings.distance < 1.3
    assert grasp.base[[0, -1], 2] == pytest.approx([0.1, 0], abs=1e-3)
    reference, data = grasp.references[0], mujoco.MjData(model)
    assert feet(character, reference.qpos, reference.qvel)[1][reference.contacts].mean() < 0.03
    assert np.abs(np.diff(reference.qpos[:, :3], 2, axis=0)).max() * 30**2 < 10
    hands = [f"solid_{geom}" for geom, body in character.solids.items() if body in character.hands]
    for frame, qpos in enumerate(reference.qpos):
        data.qpos = np.append(qpos, plan.poses[frame])
        mujoco.mj_forward(model, data)
        assert data.contact.dist.min(initial=0) > -0.02
        for hand in hands if grasp.taken <= frame <= grasp.released else ():
            pair = model.geom(hand).id, model.geom("box").id
            assert mujoco.mj_geomDistance(model, data, *pair, 1, None) < 0.01


def test_only_friction_holds_the_box(task_with, character):
    task = task_with()
    box, platform = task.objects

    def drop(friction):
        env = make(replace(task, objects=[replace(box, friction=friction), platform]))
        batch = env.sim.batch
        assert (batch.model.neq, batch.model.nu) == (0, 28)
        env.start_at(torch.arange(1), torch.tensor([task.plan.grasp.taken + 20]))
        for _ in range(14):
            env.step(torch.zeros(1, 28))
        hands = character.place(batch.qpos[0, :35]).positions[character.hands]
        return float(hands[:, 2].mean() - env.part(BoxReference).box()[0][0, 2])

    assert drop(1.0) < 0.15 < 0.25 < drop(0.05)
