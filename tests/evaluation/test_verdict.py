from types import SimpleNamespace

import pytest

from mocaptk.envs.gym.spec import GymSpec
from mocaptk.evaluation.commands import command_thresholds
from mocaptk.evaluation.gym import GymEvaluator
from mocaptk.evaluation.imitation import ImitationEvaluator
from mocaptk.evaluation.mimic import MimicEvaluator
from mocaptk.evaluation.verdict import judge

WALKS = {"survival": 1.0, "completed": 1.0, "learned": True, "pose_error_mm": 4.25}


@pytest.mark.parametrize(
    ("kind", "clips", "changes", "message"),
    [
        (
            ImitationEvaluator,
            1,
            {},
            "It learned: survival 100%, completed 100%, pose error 4.25 mm.",
        ),
        (ImitationEvaluator, 1, {"completed": 0.5}, "completed is 50%, and should be at least 95%"),
        (ImitationEvaluator, 1, {"survival": 0.949}, "survival is just short of 95%"),
        (ImitationEvaluator, 1, {"learned": False}, "does not keep to a clip's speed"),
        (MimicEvaluator, 1, {"learned": False, "completed": 0.98}, "It learned"),
        (MimicEvaluator, 50, {"completed": 0.98}, "completed is 98%"),
    ],
)
def test_a_clip_is_judged_by_its_first_fault(kind, clips, changes, message):
    evaluator = kind.__new__(kind)
    evaluator.cases = clips
    verdict = evaluator.verdict(WALKS | changes)
    assert message in verdict["message"]
    assert verdict["passed"] == message.startswith("It learned")


@pytest.mark.parametrize(("error", "passed"), [(0.3, True), (1.4, False)])
def test_standing_still_does_not_count_as_following_commands(error, passed):
    metrics = {"survival": 1.0, "velocity_error": error, "commanded_speed": 1.4}
    assert judge(metrics, *command_thresholds(metrics, ""))["passed"] is passed


@pytest.mark.parametrize(
    ("env", "metrics", "passed"),
    [
        ("CartPole-v1", {"return": 480.0}, True),
        ("CartPole-v1", {"return": 470.0}, False),
        ("Pendulum-v1", {"return": -150.0}, None),
        ("Pendulum-v1", {"return": None}, False),
        ("Pendulum-v1", {"return": -9.0, "success": 1.0}, True),
        ("Pendulum-v1", {"return": -9.0, "success": 1.0, "safe_success": 0.2}, False),
    ],
)
def test_an_environment_is_judged_by_its_own_standard(env, metrics, passed):
    assert GymEvaluator(SimpleNamespace(spec=GymSpec(env))).verdict(metrics)["passed"] is passed
