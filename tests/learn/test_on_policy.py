import torch
from hypothesis import given
from hypothesis import strategies as st

from mocaptk.envs.base import StepResult
from mocaptk.learn.algorithms.actor_critic import OnPolicySettings
from mocaptk.learn.algorithms.ppo import Ppo
from mocaptk.learn.algorithms.trpo import Trpo, conjugate_gradient
from mocaptk.learn.modules.discriminator import AdversarialSettings, Discriminator
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.learn.storage.rollout import collect, compute_advantages


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def test_a_failure_ends_the_return_and_a_time_limit_bootstraps_it():
    ends = torch.zeros(3, 3, dtype=torch.bool)
    terminated, truncated = ends.clone(), ends.clone()
    terminated[1, 1] = truncated[1, 2] = True
    values = torch.full((4, 3), 10.0)
    result = StepResult(torch.ones(3, 3), terminated, truncated, ends)
    advantages = compute_advantages(result, values, 0.5, 1.0)
    assert (advantages + values[:-1])[0].tolist() == [
        1 + 0.5 + 0.25 + 0.125 * 10,
        1 + 0.5,
        1 + 0.5 * 10,
    ]
    assert advantages[1, 2] == 0


@given(st.integers(0, 1000))
def test_conjugate_gradients_solve_a_linear_system(seed):
    root = torch.randn(8, 8, generator=seeded(seed), dtype=torch.float64)
    matrix, target = root @ root.T + torch.eye(8), root[0]
    solution = conjugate_gradient(lambda x: matrix @ x, target, 10)
    torch.testing.assert_close(solution, torch.linalg.solve(matrix, target))


class Echo:
    """Pays for repeating a tenth of the observation. Its first environment always diverges."""

    num_envs, action_repeat, action_scale = 64, 1, torch.ones(2)

    def __init__(self):
        self.generator = seeded()

    def observe(self):
        self.shown = torch.randn(64, 2, generator=self.generator)
        return self.shown

    def step(self, actions):
        reward = torch.exp(-30 * (actions - self.shown / 10).square().sum(1))
        style, diverged = actions.clone(), torch.arange(64) == 0
        reward[0] = style[0] = torch.nan
        return StepResult.of(reward, ~diverged, ~diverged, diverged, {"amp_observations": style})

    def reset(self, ids):
        pass

    def prepare(self, networks, samples):
        pass


def test_ppo_learns_and_what_diverged_never_reaches_a_network():
    ppo = Ppo(OnPolicySettings(minibatch=128, hidden=(32,)), 2, torch.ones(2), seeded())
    frozen = AdversarialSettings(discriminator_rate=0)
    discriminator = Discriminator(frozen, lambda count, _: torch.ones(count, 2), seeded())
    learner = OnPolicyRunner(Echo(), ppo, {"style": discriminator})
    assert all(learner.iterate()["diverged"] == 8 for _ in range(60))
    assert all(value.isfinite().all() for value in learner.networks.state_dict().values())
    shown = torch.tensor([[1.0, -1.0], [-0.5, 0.0]])
    torch.testing.assert_close(ppo.policy(shown), shown / 10, atol=0.03, rtol=0)


def test_trpo_learns_and_never_leaves_its_region():
    settings = OnPolicySettings(minibatch=128, hidden=(32,), kl=0.02, anneal=1)
    learner = OnPolicyRunner(Echo(), trpo := Trpo(settings, 2, torch.ones(2), seeded()))
    steps = [learner.iterate()["kl"] for _ in range(50)]
    assert 0.01 < max(steps) <= 0.02
    shown = torch.tensor([[1.0, -1.0], [-0.5, 0.0]])
    torch.testing.assert_close(trpo.policy(shown), shown / 10, atol=0.03, rtol=0)


def test_noise_free_simulations_act_on_the_mean_and_never_move_the_actor():
    def weights(spoil):
        ppo = Ppo(OnPolicySettings(hidden=(8,), noise_free=0.25), 2, torch.ones(2), seeded())
        rollout = collect(Echo(), ppo.actor, ppo.noise(64, 0))
        noise_free = (rollout.actions == rollout.means).all(2).all(0)
        assert noise_free.tolist() == [True] * 16 + [False] * 48
        batch = ppo.make_batch(rollout, 0)
        batch.advantages.view(8, 64)[:, :16] += spoil
        ppo.update(batch, 0)
        return ppo.actor.state_dict()

    torch.testing.assert_close(weights(0), weights(100), atol=0, rtol=0)
