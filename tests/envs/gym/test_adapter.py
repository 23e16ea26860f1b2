import gymnasium
import mujoco
import numpy as np
import pytest
import torch
from gymnasium import spaces

from mocaptk import InputError
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.gym.registry import make
from mocaptk.envs.gym.spaces import Spaces, leaves
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.task import GymTask
from mocaptk.envs.gym.vector import EnvCopy
from mocaptk.motion.episode import Episode


def test_observations_flatten_as_gymnasium_s_do():
    env = gymnasium.Env()
    arm = spaces.Dict(joints=spaces.Box(-1, 1, (2, 3)), mode=spaces.Discrete(3, start=2))
    env.observation_space = spaces.Dict(arm=arm, rest=spaces.Tuple([spaces.MultiBinary(2)]), seed=0)
    env.action_space = spaces.Discrete(3, start=-1)
    ours, seen = (
        Spaces("toy", env.observation_space, env.action_space),
        env.observation_space.sample(),
    )
    assert ours.observation_layout == {"arm/joints": 6, "arm/mode": 3, "rest/0": 2}
    assert ours.vector(dict(leaves(seen))) == pytest.approx(
        spaces.flatten(env.observation_space, seen)
    )
    assert ours.outward(ours.inward(np.array([1, -1]))).tolist() == [1, -1]


def test_a_fixed_horizon_keeps_the_return_and_hides_the_ending():
    results = []
    for fixed in (False, True):
        env, steps = make("CartPole-v1", fixed), []
        env.reset(seed=0)
        while not steps or not any(steps[-1][2:4]):
            steps.append(env.step(0))
        results.append(
            (sum(step[1] for step in steps), steps[-1][0].tolist(), len(steps), steps[-1][2])
        )
    assert results[1] == (*results[0][:2], 500, False)


def test_gail_s_task_withholds_the_reward_and_shows_what_a_demonstration_would():
    spec = GymSpec("Pendulum-v1")
    env = GymTask(spec, history=3).make(EnvConfig(1, 0))
    seen, shown, actions = [], [], torch.linspace(-2, 2, 6)[:, None]
    for action in actions:
        seen.append(env.observe()[0].numpy())
        result = env.step(action[None])
        assert result.reward == 0
        shown.append(result.extras["amp_observations"][0])
    spec.add("same", [Episode({"observation": np.array(seen)}, 2 * actions.numpy())])
    examples = env.reference_observations(200, env.generator).unique(dim=0)
    torch.testing.assert_close(examples, torch.stack(shown).unique(dim=0))


def test_a_simulation_that_mujoco_quietly_resets_is_a_fault():
    env = make("InvertedPendulum-v5")
    copy = EnvCopy(env, Spaces("toy", env.observation_space, env.action_space))
    copy.reset(0)
    env.unwrapped.data.qvel[:] = 10 * mujoco.mjMAXVAL
    copy.step(np.zeros(1))
    assert "unstable" in copy.episode.fault
    assert not env.unwrapped.data.warning.number.any()


@pytest.mark.parametrize(
    ("name", "message"),
    [("Pendulm-v1", "Did you mean: `Pendulum`"), ("nowhere:Toy-v0", "No module named 'nowhere'")],
)
def test_an_environment_that_cannot_be_made_says_why(name, message):
    with pytest.raises(InputError, match=message):
        make(name)
