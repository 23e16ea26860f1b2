"""What counts as delivering the box."""

import pytest
from characters import dataset_of

from mocaptk.envs.tasks.carry import CarryTaskSettings, carry_task
from mocaptk.evaluation.carry import CarryEvaluator


@pytest.fixture(scope="module")
def evaluator(cmu):
    dataset = dataset_of(cmu.path, "Male1_*")
    return CarryEvaluator(carry_task(dataset.character, dataset.clips, CarryTaskSettings()))


@pytest.mark.parametrize("fault", [None, "wide", "dropped", "dragged", "fell", "tipped"])
def test_success_is_a_box_lifted_and_set_down_gently_on_its_mark(evaluator, fault):
    plan = evaluator.task.plan
    frames = len(plan.grasp.base)
    box, velocity = plan.poses[:frames].numpy().copy(), plan.velocities[:frames, :3].numpy()
    box[-60:, 1] += 0.35 * (fault == "wide")
    box[:, 2] = box[:, 2].clip(max=0.3 if fault == "dragged" else 9)
    box[-1, 3:] = (0.707, 0, 0.707, 0) if fault == "tipped" else box[-1, 3:]
    velocity = velocity * (20 if fault == "dropped" else 1)
    assert evaluator._delivery(box, velocity, 1, fault != "fell")["success"] == (fault is None)
