"""AMP: learning, and the warnings of learning that goes wrong."""

import pytest
from characters import dataset_of, learn_on_a_cart

import mocaptk
from helpers import TINY
from mocaptk.methods import METHODS


@pytest.mark.parametrize("task", ["heading", "location"])
def test_amp_s_tasks_teach_it_to_steer(store, task):
    settings = {"task": task, "style_reward": 0, "discriminator_hidden": [8], "cloning_samples": 0}
    before, after = learn_on_a_cart("amp", dataset_of(store, "*walk"), 128, settings, 40)
    assert after["velocity_error"] < 0.5 * before["velocity_error"]
    assert task == "heading" or after["success"] > 0.8 > 0.3 > before["success"]


def test_a_saturated_discriminator_is_reported_with_its_cure(store, tmp_path, monkeypatch):
    monkeypatch.setattr("mocaptk.methods.diagnostics._ITERATIONS", 10)
    settings = TINY | {"warm_start": 0, "gradient_penalty": 0, "discriminator_rate": 0.005}
    settings |= {"loss": "logistic", "cloning_samples": 0}
    (warning,) = mocaptk.train("amp", tmp_path, store=store, samples=5000, settings=settings)[
        "warnings"
    ]
    assert "larger gradient_penalty" in warning


def test_standing_still_is_reported_only_where_it_should_move():
    def said(method="amp", **check):
        logs = [{"style_reward": 0.4, "survival": 1, "speed": 0.1} | check] * 2
        return " ".join(METHODS[method].diagnose(logs))

    assert "larger task_reward" in said(commanded_speed=1.2)
    assert "larger speed_reward" in said("calm", reference_speed=1.2)
    assert not said(reference_speed=0.1)
    assert not said(reference_speed=1.2, survival=0)
    assert not said(reference_speed=1.2, speed=1)
