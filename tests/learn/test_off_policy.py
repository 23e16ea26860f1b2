import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.goal_env import Trajectory
from mocaptk.envs.gym.goals import GoalRunner
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.task import GymTask
from mocaptk.learn.algorithms.ddpg import Ddpg, DdpgSettings
from mocaptk.learn.storage.replay import ReplayBuffer, Transitions


@pytest.fixture(scope="module")
def env():
    task = GymTask(GymSpec("toys:Point-v0"))
    return GoalRunner(task.spec, EnvConfig(1, 0), task.copy)


def numbered(number, steps):
    """An episode whose every field says which it is, and how far in."""
    places = torch.stack([torch.full((steps + 1,), float(number)), torch.arange(steps + 1.0)], 1)
    return Trajectory(torch.cat([places, places, -places - 1], 1), places[:-1])


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=12),
    st.sampled_from(["future", "final", "episode"]),
)
def test_relabelled_goals_come_from_the_same_episode_even_once_the_buffer_wraps(
    env, lengths, strategy
):
    replay = ReplayBuffer(env, 70)
    for number, steps in enumerate(lengths):
        replay.add(numbered(number, steps))
    drawn = replay.draw(200, 1, strategy, torch.Generator().manual_seed(0))
    (number, step), (goal_number, goal_step) = (
        drawn.actions.T,
        drawn.observations[:, env.desired].T,
    )
    last = torch.tensor(lengths)[number.long()]
    assert torch.equal(drawn.observations[:, env.achieved], drawn.actions)
    assert torch.equal(
        drawn.next_observations[:, env.achieved], drawn.actions + torch.tensor([0, 1])
    )
    assert torch.equal(goal_number, number)
    least = {"future": step + 1, "final": last, "episode": 1}[strategy]
    assert ((least <= goal_step) & (goal_step <= last)).all()
    assert torch.equal(drawn.rewards, -(goal_step != step + 1).float())


def test_four_goals_in_five_are_relabelled_and_only_a_failure_ends_them(env):
    replay, failed = ReplayBuffer(env, 100), numbered(0, 1)
    reached = numbered(5, 1)
    reached.observations[:, env.desired] = reached.observations[-1, env.achieved] + 0.01
    for episode in (failed, reached):
        replay.add(Trajectory(episode.observations, episode.actions, terminated=True))
    drawn = replay.draw(4000, 0.8, "future", torch.Generator().manual_seed(0))
    relabelled = drawn.observations[:, env.desired][:, 1] == 1
    assert relabelled.float().mean() == pytest.approx(0.8, abs=0.02)
    assert torch.equal(drawn.not_done, relabelled & (drawn.actions[:, 0] == 5))


@pytest.mark.parametrize(("q_filter", "expected"), [(True, 0.5), (False, -0.5)])
def test_the_q_filter_keeps_a_bad_demonstration_from_being_cloned(q_filter, expected):
    random, seen = torch.Generator().manual_seed(0), torch.zeros(150, 64, 1)
    settings = DdpgSettings(
        (32,), learning_rate=0.01, action_penalty=0, cloning=100, q_filter=q_filter
    )
    agent, actions = Ddpg(settings, 1, 1, random), 2 * torch.rand(150, 64, 1, generator=random) - 1
    actions[:, -8:] = -0.5
    steps = Transitions(seen, actions, -(actions[..., 0] - 0.5).abs(), seen, seen[..., 0] > 0)
    for demonstrated in (0, 8):
        agent.update(steps, demonstrated)
    assert agent.policy(seen[0, 0]).item() == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("hidden", [(7,), (9, 8, 7)])
def test_the_update_s_gradients_are_those_that_autograd_gives_for_its_losses(hidden):
    random = torch.Generator().manual_seed(0)
    agent = Ddpg(DdpgSettings(hidden, discount=0.9, tether=2, critic_samples=400), 5, 3, random)
    seen, after = torch.randn(2, 40, 5, generator=random)
    taken, rewards = torch.rand(40, 3, generator=random), -torch.rand(40, generator=random).round()
    going = torch.rand(40, generator=random) < 0.8
    agent.first.normaliser.update(2 * seen)
    agent.actor.normaliser.update(seen + 1)  # as after cloning, so the update must leave it alone
    for weight in agent.parameters():
        weight.data.normal_(0, 0.4, generator=random)
    old, given = copy.deepcopy(agent), {}
    for name, optimiser in agent.optimisers.items():
        optimiser.descend = lambda gradients, name=name: given.update({name: gradients})
    steps = Transitions(seen, taken, rewards, after, going)
    logs = agent.update(steps.in_batches(1), 20, samples=200)

    def value(critic, observations, actions):
        return critic(torch.cat([old.actor.normaliser(observations), actions], 1))[:, 0]

    returns = rewards + 0.9 * going * value(old.target, after, old.policy(after))
    values, own = value(old.critic, seen, taken), old.actor(seen)
    own_values = value(old.critic, seen, own)
    cloned = (values + 0.25 > own_values)[20:]
    losses = {
        "critic": (values - returns.clamp(-10, 0)).square().mean(),
        "actor": 0.3 * own.square().mean()
        - own_values.mean() / 4
        + 2 * (own - old.first(seen)).square().sum(1).mean()
        + 10 * ((own - taken)[20:].square().sum(1) * cloned).mean(),
    }
    for name, loss in losses.items():
        due = torch.autograd.grad(loss, list(getattr(old, name).parameters()))
        torch.testing.assert_close(given[name], list(due))
    assert agent.optimisers["actor"].param_groups[0]["lr"] == agent.settings.learning_rate / 4
    assert logs["cloned"] == pytest.approx(cloned.float().mean().item())
    assert logs["value_loss"] == pytest.approx(losses["critic"].item())
