import gymnasium
import numpy as np
import pytest
import torch

from mocaptk import MocaptkError
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.gym.experts import scripted_expert
from mocaptk.envs.gym.fetch import FetchBatch, fetch_task
from mocaptk.envs.gym.goals import GoalRunner
from mocaptk.envs.gym.registry import make
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.task import GymTask


@pytest.mark.parametrize("task", ["Reach", "Push", "Slide", "PickAndPlace"])
def test_the_batch_matches_gymnasium_robotics_step_for_step(task):
    """A noisy expert makes the contacts. The second episodes show that nothing is left over."""
    name, random = f"Fetch{task}-v4", np.random.default_rng(0)
    batch, copies = FetchBatch(make(name), 2), [make(name), make(name)]
    expert, moved = scripted_expert(name.replace("Slide", "Push"), copies[0]), 0
    for seeds in ((1, 2), (3, 4)):
        ours = batch.reset(seeds)
        theirs = [env.reset(seed=seed)[0] for env, seed in zip(copies, seeds, strict=True)]
        start = ours["achieved_goal"]
        for _ in range(50):
            for key, values in ours.items():
                assert values == pytest.approx(np.stack([each[key] for each in theirs]), abs=1e-9)
            actions = [expert(each) + random.normal(0, 0.1, 4) for each in theirs]
            actions = np.float32(actions).clip(-1, 1)
            ours = batch.step(actions)
            theirs = [env.step(action)[0] for env, action in zip(copies, actions, strict=True)]
        moved = max(moved, np.abs(ours["achieved_goal"] - start).max())
    assert moved > 0.05
    assert not batch.diverged.any()


def runner(count, wrappers=()):
    task = GymTask(GymSpec("FetchReach-v4"), wrappers=wrappers)
    return GoalRunner(task.spec, EnvConfig(count, 0), task.copy, flags=1)


def towards_the_goal(timestep):
    seen = timestep.observations
    return 9 * (seen[:, 3:7] - seen[:, :4])


def test_a_wrapped_task_plays_the_same_episodes_without_the_batch():
    steps = []

    class Counted(gymnasium.Wrapper):
        def step(self, action):
            steps.append(action)
            return super().step(action)

    ours, samples = runner(2).play(towards_the_goal)
    theirs, _ = runner(2, [Counted]).play(towards_the_goal)
    assert samples == len(steps) == 100
    for one, other in zip(ours, theirs, strict=True):
        torch.testing.assert_close(one.observations, other.observations)
        torch.testing.assert_close(one.actions, other.actions)
        assert (one.number, one.terminated) == (other.number, other.terminated)


def test_a_subclass_is_not_taken_for_the_task_that_it_changes():
    env = make("FetchReach-v4")
    assert fetch_task(env) == "reach"
    assert fetch_task(type("Mine", (type(env.unwrapped),), {"__module__": __name__})()) is None


def test_an_unstable_episode_is_dropped_and_many_in_a_row_stop_the_run():
    def breaking(numbers):
        def policy(timestep):
            actions = towards_the_goal(timestep)
            if timestep.step == 3:
                actions[numbers] = torch.nan
            return actions

        return policy

    env = runner(3)
    assert [episode.number for episode in env.play(breaking([1]))[0]] == [0, 2]
    assert len(env.play(towards_the_goal)[0]) == 3
    with pytest.raises(MocaptkError, match="20 episodes in a row"):
        runner(20).play(breaking(slice(None)))
