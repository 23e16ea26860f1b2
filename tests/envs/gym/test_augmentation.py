from dataclasses import replace

import mujoco
import numpy as np
import pytest
import torch

from mocaptk.envs.gym.augmentation import augmented_demos, projection
from mocaptk.envs.gym.experts import scripted_expert
from mocaptk.envs.gym.recording import record_episode
from mocaptk.envs.gym.spec import GymSpec

ACHIEVED, DESIRED = slice(0, 3), slice(3, 6)


@pytest.fixture(scope="module")
def spec():
    """One demonstration, slow enough that no copy's actions are clipped."""
    spec = GymSpec("FetchPickAndPlace-v4")
    expert = scripted_expert(spec.name, spec.probe)
    spec.add("a", [record_episode(spec.probe, lambda seen: expert(seen) * (0.6, 0.6, 0.6, 1), 0)])
    return spec


def test_moved_copies_carry_the_block_to_their_new_goals_in_the_simulator(spec):
    """With no feedback, so errors add up, most of all at the edge of the arm's reach."""
    demos, env = augmented_demos(spec), spec.probe.unwrapped
    assert len(demos) == 4 * 200
    goals = torch.stack([demo.observations[0, DESIRED] for demo in demos[:200]])
    heights = goals[:, 2] - spec.demos[0].observations[0, 2]
    assert goals.std(0).min() > 0.03
    assert heights.min() > -0.01
    assert 0.15 < (heights < 0.01).float().mean() < 0.45
    errors = []
    for copy in demos[1::101]:
        env.reset(seed=0)
        env.data.joint("object0:joint").qpos[:2] = copy.observations[0, :2]
        mujoco.mj_forward(env.model, env.data)
        blocks = np.stack([env.step(each)[0]["achieved_goal"] for each in copy.actions.numpy()])
        errors.append(
            np.linalg.norm(blocks - copy.observations[1:, ACHIEVED].numpy(), axis=1).max()
        )
        assert (copy.observations[-1, ACHIEVED] - copy.observations[0, DESIRED]).norm() < 0.05
    assert np.median(errors) < 0.05 < 0.25 * (goals - goals[0]).norm(dim=1).mean()


def test_a_demonstration_that_fails_or_never_grasps_is_only_mirrored(spec):
    (demo,) = spec.demos
    missed = replace(demo, observations=demo.observations.clone())
    missed.observations[:, DESIRED] += 0.2
    idle = replace(demo, observations=demo.observations[:3], actions=demo.actions[:3])
    assert len(augmented_demos(spec.with_demos([missed, idle]))) == 4 * 2


def test_fetch_s_relative_inputs_ignore_where_on_the_table_it_is(spec):
    seen = spec.demos[0].observations
    shifted = seen.clone()
    for start in (0, 3, 6, 9):
        shifted[:, start : start + 2] += torch.tensor([0.1, -0.2])
    matrix = projection(spec.spaces.observation_layout, "pick_and_place").matrix
    inputs = seen @ matrix.T
    torch.testing.assert_close(shifted @ matrix.T, inputs)
    torch.testing.assert_close(inputs[:, :3], seen[:, DESIRED] - seen[:, ACHIEVED])


def test_another_environment_s_relative_inputs_lose_nothing():
    matrix = projection(GymSpec("toys:Point-v0").spaces.observation_layout, "relative").matrix
    assert (matrix @ torch.tensor([1.0, 2, 3, 4, 10, 20])).tolist() == [1, 2, 3, 4, 7, 16]
