"""Training a character to carry a box."""

import numpy as np
import pytest
import torch

import mocaptk
from helpers import replay_error
from mocaptk import InputError
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.tasks.carry import BoxReference
from mocaptk.evaluation.rollouts import env_for, roll_out
from mocaptk.runs.run import Run


@pytest.fixture(scope="module")
def run(box_store, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "carry"
    quick = {"simulations": 125, "minibatch": 250, "hidden": [64, 32], "distance": 0}
    quick |= {"adaptive_starts": 0, "rehearsal": 0}
    mocaptk.train("carry", path, store=box_store, samples=130_000, settings=quick)
    return path


@pytest.mark.slow
def test_it_learns_to_walk_on_with_the_box_in_its_hands(run):
    opened = Run(run)
    env, grasp = env_for(opened.task, opened.policy, EnvConfig(32, 0)), opened.task.plan.grasp
    env.part(BoxReference).choose_boxes(varied=False)
    env.start_at(torch.arange(32), torch.linspace(grasp.taken, grasp.released - 40, 32).long())
    rollouts = roll_out(env, opened.policy.act, lambda steps: steps >= 60)
    box = rollouts.records["box"]
    moves = np.abs(np.diff(box[..., :2] @ (1, 1j)))
    is_held = (box[:, 1:, 2] > 0.5) & (np.arange(moves.shape[1]) < rollouts.steps[:, None])
    assert (moves * is_held).sum(1).mean() > 0.75  # metres: 1.2 when it learns, and else 0.4


@pytest.mark.slow
def test_an_export_holds_the_box_and_replays(run, tmp_path):
    mocaptk.export(run, tmp_path / "a.npz")
    saved = np.load(tmp_path / "a.npz")
    assert (saved["qpos"].shape[1], replay_error(saved) < 1e-6) == (35 + 7, True)
    assert not mocaptk.export_video(run, tmp_path / "a.png", seconds=0.2)["success"]


def test_clips_that_lack_a_part_of_the_job_are_refused_by_that_part(cmu, tmp_path):
    with pytest.raises(InputError, match="no clip that puts a box down"):
        mocaptk.train("carry", tmp_path / "run", store=cmu.path, clips=["*B19*", "*B20*"])
    with pytest.raises(InputError, match="nor one that walks straight with a box"):
        mocaptk.train("carry", tmp_path / "run", store=cmu.path, clips=["35_01", "*B3_*"])
