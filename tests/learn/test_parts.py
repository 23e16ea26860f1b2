import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from mocaptk.envs.protocol import Outcome
from mocaptk.learn.actor_critic import OnPolicySettings
from mocaptk.learn.adversarial import AdversarialSettings, Discriminator
from mocaptk.learn.networks import Normaliser
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo
from mocaptk.learn.rollout import advantages
from mocaptk.learn.soap import Soap


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=6))
def test_running_statistics_match_numpy(sizes):
    rows, normaliser = 3 + 2 * torch.randn(sum(sizes), 4, generator=seeded()), Normaliser(4)
    for batch in rows.split(sizes):
        normaliser.update(batch)
    np.testing.assert_allclose(normaliser.mean, rows.numpy().mean(0), atol=1e-4)
    np.testing.assert_allclose(normaliser.variance, rows.numpy().var(0), atol=1e-4)


def test_a_failure_ends_the_return_and_a_time_limit_bootstraps_it():
    ends = torch.zeros(3, 3, dtype=torch.bool)
    terminated, truncated = ends.clone(), ends.clone()
    terminated[1, 1] = truncated[1, 2] = True
    values = torch.full((4, 3), 10.0)
    gains = advantages(Outcome(torch.ones(3, 3), terminated, truncated, ends), values, 0.5, 1.0)
    assert (gains + values[:-1])[0].tolist() == [1 + 0.5 + 0.25 + 0.125 * 10, 1 + 0.5, 1 + 0.5 * 10]
    assert gains[1, 2] == 0


def test_soap_beats_adam_on_correlated_inputs():
    inputs = torch.randn(500, 16, generator=seeded()) * torch.logspace(0, -2, 16)
    inputs = inputs @ torch.linalg.qr(torch.randn(16, 16, generator=seeded(1)))[0]
    truth = torch.randn(16, 4, generator=seeded(2))
    ours, theirs = (torch.zeros(16, 4, requires_grad=True) for _ in range(2))
    soap, adam = Soap([ours], 0.03), torch.optim.Adam([theirs], 0.03)
    for _ in range(200):
        soap.descend((inputs @ (ours - truth)).square().mean())
        adam.zero_grad()
        (inputs @ (theirs - truth)).square().mean().backward()
        adam.step()
    assert (ours - truth).norm() < 0.2 * (theirs - truth).norm()


def test_the_discriminator_pays_for_looking_like_the_reference():
    real, fake = (torch.randn(500, 6, generator=seeded(n)) + 3 * n for n in (0, 1))
    discriminator = Discriminator(AdversarialSettings(gradient_penalty=1), real, seeded())
    for _ in range(100):
        discriminator.update(fake)
    assert discriminator.reward(real).mean() > 0.9 > 0.3 > discriminator.reward(fake).mean()


class Echo:
    """Pays for repeating a tenth of the observation. Its first environment always diverges."""

    count, action_scale = 64, torch.ones(2)

    def __init__(self):
        self.generator = seeded()

    def observe(self):
        self.shown = torch.randn(64, 2, generator=self.generator)
        return self.shown

    def step(self, actions):
        reward = torch.exp(-30 * (actions - self.shown / 10).square().sum(1))
        style, diverged = actions.clone(), torch.arange(64) == 0
        reward[0] = style[0] = torch.nan
        return Outcome.of(reward, ~diverged, ~diverged, diverged, style)

    def reset(self, ids):
        pass


def test_ppo_learns_and_what_diverged_never_reaches_a_network():
    ppo = Ppo(OnPolicySettings(minibatch=128, hidden=(32,)), 2, torch.ones(2), seeded())
    discriminator = Discriminator(
        AdversarialSettings(discriminator_rate=0), torch.ones(9, 2), seeded()
    )
    learner = OnPolicy(Echo(), ppo, discriminator)
    assert all(learner.iterate()["diverged"] == 8 for _ in range(60))
    assert all(value.isfinite().all() for value in learner.networks.state_dict().values())
    shown = torch.tensor([[1.0, -1.0], [-0.5, 0.0]])
    torch.testing.assert_close(ppo.policy(shown), shown / 10, atol=0.03, rtol=0)
