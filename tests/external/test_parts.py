import gymnasium
import mujoco
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import mocaptk.gym
from mocaptk import InputError
from mocaptk.envs.goal_env import Trajectory
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.goal_runner import GoalRunner
from mocaptk.envs.gym.registry import make
from mocaptk.envs.gym.vector import EnvCopy
from mocaptk.envs.gym.spaces import Spaces, leaves
from mocaptk.envs.gym.adapter import GymAdapter
from mocaptk.learn.algorithms.ddpg import Ddpg, DdpgSettings
from mocaptk.learn.storage.replay import ReplayBuffer, Steps
from mocaptk.motion.episode import Episode


@pytest.fixture(scope="module")
def arena():
    return GoalRunner(GymSpec("toys:Point-v0"), 1, 0)


def numbered(number, steps):
    """An episode whose every field says which it is, and how far in."""
    places = torch.stack([torch.full((steps + 1,), float(number)), torch.arange(steps + 1.0)], 1)
    return Trajectory(torch.cat([places, places, -places - 1], 1), places[:-1])


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=12),
    st.sampled_from(["future", "final", "episode"]),
)
def test_relabelled_goals_come_from_the_same_episode_even_once_the_buffer_wraps(
    arena, lengths, strategy
):
    replay = ReplayBuffer(arena, 70)
    for number, steps in enumerate(lengths):
        replay.add(numbered(number, steps))
    drawn = replay.draw(200, 1, strategy, torch.Generator().manual_seed(0))
    (number, step), (goal_number, goal_step) = (
        drawn.actions.T,
        drawn.observations[:, arena.desired].T,
    )
    last = torch.tensor(lengths)[number.long()]
    assert torch.equal(drawn.observations[:, arena.achieved], drawn.actions)
    assert torch.equal(drawn.followed_by[:, arena.achieved], drawn.actions + torch.tensor([0, 1]))
    assert torch.equal(goal_number, number)
    least = {"future": step + 1, "final": last, "episode": 1}[strategy]
    assert ((least <= goal_step) & (goal_step <= last)).all()
    assert torch.equal(drawn.rewards, -(goal_step != step + 1).float())


def test_four_goals_in_five_are_relabelled_and_only_a_failure_ends_them(arena):
    replay, failed = ReplayBuffer(arena, 100), numbered(0, 1)
    reached = numbered(5, 1)
    reached.observations[:, arena.desired] = reached.observations[-1, arena.achieved] + 0.01
    for episode in (failed, reached):
        replay.add(Trajectory(episode.observations, episode.actions, terminated=True))
    drawn = replay.draw(4000, 0.8, "future", torch.Generator().manual_seed(0))
    relabelled = drawn.observations[:, arena.desired][:, 1] == 1
    assert relabelled.float().mean() == pytest.approx(0.8, abs=0.02)
    assert torch.equal(drawn.goes_on, relabelled & (drawn.actions[:, 0] == 5))


@pytest.mark.parametrize(("q_filter", "expected"), [(True, 0.5), (False, -0.5)])
def test_the_q_filter_keeps_a_bad_demonstration_from_being_cloned(q_filter, expected):
    random, seen = torch.Generator().manual_seed(0), torch.zeros(150, 64, 1)
    settings = DdpgSettings(
        (32,), learning_rate=0.01, action_penalty=0, cloning=100, q_filter=q_filter
    )
    agent, actions = Ddpg(settings, 1, 1, random), 2 * torch.rand(150, 64, 1, generator=random) - 1
    actions[:, -8:] = -0.5
    steps = Steps(seen, actions, -(actions[..., 0] - 0.5).abs(), seen, seen[..., 0] > 0)
    for demonstrated in (0, 8):
        agent.update(steps, demonstrated)
    assert agent.policy(seen[0, 0]).item() == pytest.approx(expected, abs=0.15)


def test_observations_flatten_as_gymnasium_s_do():
    env = gymnasium.Env()
    arm = spaces.Dict(joints=spaces.Box(-1, 1, (2, 3)), mode=spaces.Discrete(3, start=2))
    env.observation_space = spaces.Dict(arm=arm, rest=spaces.Tuple([spaces.MultiBinary(2)]), seed=0)
    env.action_space = spaces.Discrete(3, start=-1)
    ours, seen = Spaces("toy", env), env.observation_space.sample()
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
    env = GymAdapter(spec, 1, 0, False, history=3)
    seen, shown, actions = [], [], torch.linspace(-2, 2, 6)[:, None]
    for action in actions:
        seen.append(env.observe()[0].numpy())
        outcome = env.step(action[None])
        assert outcome.reward == 0
        shown.append(outcome.style[0])
    spec.add("same", [Episode({"observation": np.array(seen)}, 2 * actions.numpy())])
    examples = env.examples(200, env.generator).unique(dim=0)
    torch.testing.assert_close(examples, torch.stack(shown).unique(dim=0))


def test_a_simulation_that_mujoco_quietly_resets_is_a_fault():
    env = make("InvertedPendulum-v5")
    player = EnvCopy(env, Spaces("toy", env))
    player.start(0)
    env.unwrapped.data.qvel[:] = 10 * mujoco.mjMAXVAL
    player.act(np.zeros(1))
    assert "unstable" in player.game.fault
    assert not env.unwrapped.data.warning.number.any()


@pytest.mark.parametrize(
    ("name", "message"),
    [("Pendulm-v1", "Did you mean: `Pendulum`"), ("nowhere:Toy-v0", "No module named 'nowhere'")],
)
def test_an_environment_that_cannot_be_made_says_why(name, message):
    with pytest.raises(InputError, match=message):
        make(name)


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("name", ["Track", "Steer", "Matching", "Heading", "Location"])
def test_a_character_s_task_passes_gymnasium_s_checker(name):
    check_env(gymnasium.make(f"mocaptk/{name}-v0").unwrapped, skip_render_check=True)


def test_a_vector_environment_restarts_on_the_step_after_an_end(walker):
    envs, policy = gymnasium.make_vec("mocaptk/Run-v0", 3, run=walker), mocaptk.load_policy(walker)
    seen, _ = envs.reset(seed=0)
    assert np.array_equal(seen, envs.reset(seed=0)[0])
    ended, falls = np.zeros(3, bool), np.zeros(3)
    for _ in range(40):
        seen, rewards, terminated, truncated, _ = envs.step(policy(seen) + np.c_[[0, 0, 1.0]])
        assert seen in envs.observation_space
        assert np.array_equal(rewards == 0, ended)
        ended = terminated | truncated
        falls += terminated
    assert falls[0] == falls[1] == 0 < 1 < falls[2]
