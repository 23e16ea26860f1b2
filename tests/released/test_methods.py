"""A released run of every method opens, acts and observes as it did, exports and resumes."""

import json
import shutil

import gymnasium
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from released import support, usage
from released.support import WALK, arrays, layouts

import mocaptk
import mocaptk.gym

SURFACE = json.loads(support.SURFACE.read_text())
RUNS = SURFACE["run json"]
STEP_TOLERANCE = 5e-3
"""Another processor rounds differently, and contacts amplify that."""


@pytest.fixture(scope="module", params=RUNS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def run(name, released_runs, tmp_path_factory):
    folder = tmp_path_factory.mktemp(name)
    shutil.copytree(released_runs / name, folder / name)
    if name == "muscle":
        support.restore_muscle_model(folder / name, released_runs / f"files/{WALK}.bvh", folder)
    return folder / name


def assert_same_actions(actions, due):
    """These policies have hardly learned, so the tolerance is a share of how much they vary."""
    assert_allclose(actions, due, rtol=1e-5, atol=1e-3 * np.ptp(due, axis=0).max())


def assert_behaves_as_released(env, due):
    assert layouts(env) == due["layouts"]
    assert_allclose([env.action_space.low, env.action_space.high], due["action_limits"], rtol=1e-5)
    for seed, old in enumerate(due["trajectories"]):
        new = support.trajectory(env, seed)
        assert_allclose(new["observations"][0], old["observations"][0], rtol=1e-3, atol=1e-3)
        for key in ("observations", "rewards"):
            assert_allclose(new[key], old[key], STEP_TOLERANCE, STEP_TOLERANCE, err_msg=key)
        assert new["ends"] == old["ends"]


def test_it_acts_and_observes_as_it_did(run, expected):
    due, policy = expected["runs"][run.name], mocaptk.load_policy(run)
    assert layouts(policy) == due["layouts"]
    actions = [policy(arrays(each)) for each in due["inputs"]]
    assert_same_actions(actions, due["actions"])
    if "trajectories" in due:
        assert_behaves_as_released(mocaptk.make_env(run), due)


def test_it_evaluates_exports_and_resumes(run, expected, tmp_path):
    due, released = expected["runs"][run.name], RUNS[run.name]
    copy = shutil.copytree(run, tmp_path / "run")
    results = usage.run_results(copy, tmp_path, "export onnx" in released)
    assert not support.missing(released, results)

    before, resumed = results["inspect"]["samples"], results["train"]
    assert resumed["samples"] == before + resumed["new_samples"] > before > 0
    if "export" in released:
        assert len(mocaptk.read_motion(tmp_path / "motion.bvh").positions) > 1
    if "export onnx" in released:
        parts = [part for part, _ in due["layouts"][0]]
        rows = [
            np.concatenate([each[part] for part in parts]) if isinstance(each, dict) else each
            for each in due["inputs"]
        ]
        session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
        (actions,) = session.run(["actions"], {"observations": arrays(rows)})
        is_discrete = np.ndim(due["actions"]) == 1
        actions = actions.argmax(axis=1) if is_discrete else actions
        assert_same_actions(actions, due["actions"])


@pytest.mark.parametrize("task", SURFACE["gymnasium"])
def test_a_gymnasium_id_gives_the_task_that_it_did(task, released_runs, expected, tmp_path):
    if task == "mocaptk/Run-v0":
        options, due = {"run": released_runs / "amp"}, expected["runs"]["amp"]
    else:
        store = support.unpack(support.FIRST_FORMAT, tmp_path) / "store.zarr"
        options = {"store": store, "clips": WALK, "character": "default", "settings": {}}
        due = expected["gymnasium"][task]
    assert_behaves_as_released(gymnasium.make(task, **options).unwrapped, due)
    observations, _ = gymnasium.make_vec(task, num_envs=2, **options).reset(seed=0)
    assert observations.shape == (2, sum(size for _, size in due["layouts"][0]))
