import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mocaptk.envs.base import StepResult
from mocaptk.learn.modules.distributions import Categorical, Gaussian
from mocaptk.learn.algorithms.actor_critic import OnPolicySettings
from mocaptk.learn.modules.discriminator import LOSSES, AdversarialSettings, Discriminator
from mocaptk.learn.modules.encoder import uniformity
from mocaptk.learn.modules.networks import Normaliser
from mocaptk.learn.runners.on_policy import OnPolicy
from mocaptk.learn.algorithms.ppo import Ppo
from mocaptk.learn.storage.rollout import advantages, collect
from mocaptk.learn.optim import Soap
from mocaptk.learn.algorithms.trpo import Trpo, conjugate_gradient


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
    gains = advantages(StepResult(torch.ones(3, 3), terminated, truncated, ends), values, 0.5, 1.0)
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


def drawing(rows):
    return lambda count, generator: rows[torch.randint(len(rows), (count,), generator=generator)]


@pytest.mark.parametrize("loss", list(LOSSES))
def test_the_discriminator_pays_for_looking_like_the_reference(loss):
    real, fake = (torch.randn(500, 6, generator=seeded(n)) + 3 * n for n in (0, 1))
    settings = AdversarialSettings(loss=loss, gradient_penalty=1)
    discriminator = Discriminator(settings, drawing(real), seeded())
    for _ in range(100):
        discriminator.update(fake)
    assert discriminator.reward(real).mean() > 0.9 > 0.3 > discriminator.reward(fake).mean()


def test_the_logistic_reward_is_its_closed_form():
    scores = torch.linspace(-20, 20, 41, dtype=torch.float64)
    expected = -(1 - scores.sigmoid()).clamp(min=1e-4).log()
    torch.testing.assert_close(LOSSES["logistic"].reward(scores), expected, atol=1e-3, rtol=0)


def test_a_conditional_discriminator_rejects_a_true_motion_under_another_s_latent():
    latents = torch.eye(4).repeat(100, 1)
    motions = 3 * latents + 0.3 * torch.randn(400, 4, generator=seeded())
    real, swapped = (torch.cat([motions, each], 1) for each in (latents, latents.roll(1, 1)))
    settings = AdversarialSettings(gradient_penalty=0.1, discriminator_rate=3e-3)
    told, plain = (Discriminator(settings, drawing(real), seeded(), 4, c) for c in (True, False))
    for _ in range(60):
        told.update(torch.cat([-motions, latents], 1))
    assert told.reward(real).mean() > 0.8 > 0.3 > told.reward(swapped).mean()
    assert torch.equal(plain.reward(real), plain.reward(swapped))


def test_a_recurrent_discriminator_tells_trajectories_by_their_order():
    rising = torch.randn(400, 5, 2, generator=seeded()).sort(1).values
    real, fake = rising.flatten(1), rising.flip(1).flatten(1)
    settings = AdversarialSettings(
        gradient_penalty=0.1, discriminator_rate=5e-3, discriminator_hidden=(16,)
    )
    discriminator = Discriminator(settings, drawing(real), seeded(), history=5)
    for _ in range(30):
        discriminator.update(fake)
    assert discriminator.reward(real).mean() > 0.8 > 0.4 > discriminator.reward(fake).mean()


def test_uniformity_of_orthogonal_latents_is_its_closed_form():
    pairs = ~torch.eye(5, dtype=torch.bool)
    assert uniformity(torch.eye(5), pairs) == pytest.approx(-4)
    assert uniformity(torch.eye(5), pairs & False) == 0


@pytest.mark.parametrize("ours", [Gaussian(), Categorical()])
def test_ratios_divergences_and_draws_are_torch_s_own(ours):
    old, new = torch.randn(2, 1, 3, generator=seeded()).expand(2, 20_000, 3)
    noise, kinds = ours.noise(old.shape, seeded()), torch.distributions
    if isinstance(ours, Gaussian):
        before, after = (kinds.Independent(kinds.Normal(each, 1), 1) for each in (old, new))
        taken = old + noise
    else:
        before, after = (kinds.Categorical(logits=each) for each in (old, new))
        taken = (old + noise).argmax(1)
        torch.testing.assert_close(taken.bincount() / 20_000, before.probs[0], atol=0.01, rtol=0)
    expected = after.log_prob(taken) - before.log_prob(taken)
    torch.testing.assert_close(ours.log_ratio(new, old, noise), expected)
    torch.testing.assert_close(ours.divergence(new, old), kinds.kl_divergence(before, after)[0])


@given(st.integers(0, 1000))
def test_conjugate_gradients_solve_a_linear_system(seed):
    root = torch.randn(8, 8, generator=seeded(seed), dtype=torch.float64)
    matrix, target = root @ root.T + torch.eye(8), root[0]
    solution = conjugate_gradient(lambda x: matrix @ x, target, 10)
    torch.testing.assert_close(solution, torch.linalg.solve(matrix, target))


class Echo:
    """Pays for repeating a tenth of the observation. Its first environment always diverges."""

    count, samples_a_step, action_scale = 64, 1, torch.ones(2)

    def __init__(self):
        self.generator = seeded()

    def observe(self):
        self.shown = torch.randn(64, 2, generator=self.generator)
        return self.shown

    def step(self, actions):
        reward = torch.exp(-30 * (actions - self.shown / 10).square().sum(1))
        style, diverged = actions.clone(), torch.arange(64) == 0
        reward[0] = style[0] = torch.nan
        return StepResult.of(reward, ~diverged, ~diverged, diverged, style)

    def reset(self, ids):
        pass


def test_ppo_learns_and_what_diverged_never_reaches_a_network():
    ppo = Ppo(OnPolicySettings(minibatch=128, hidden=(32,)), 2, torch.ones(2), seeded())
    discriminator = Discriminator(
        AdversarialSettings(discriminator_rate=0), drawing(torch.ones(9, 2)), seeded()
    )
    learner = OnPolicy(Echo(), ppo, {"style": discriminator})
    assert all(learner.iterate()["diverged"] == 8 for _ in range(60))
    assert all(value.isfinite().all() for value in learner.networks.state_dict().values())
    shown = torch.tensor([[1.0, -1.0], [-0.5, 0.0]])
    torch.testing.assert_close(ppo.policy(shown), shown / 10, atol=0.03, rtol=0)


def test_trpo_learns_and_never_leaves_its_region():
    settings = OnPolicySettings(minibatch=128, hidden=(32,), kl=0.02, anneal=1)
    learner = OnPolicy(Echo(), trpo := Trpo(settings, 2, torch.ones(2), seeded()))
    steps = [learner.iterate()["kl"] for _ in range(50)]
    assert 0.01 < max(steps) <= 0.02
    shown = torch.tensor([[1.0, -1.0], [-0.5, 0.0]])
    torch.testing.assert_close(trpo.policy(shown), shown / 10, atol=0.03, rtol=0)


def test_noise_free_simulations_act_on_the_mean_and_never_move_the_actor():
    def weights(spoil):
        ppo = Ppo(OnPolicySettings(hidden=(8,), noise_free=0.25), 2, torch.ones(2), seeded())
        rollout = collect(Echo(), ppo.actor, ppo.noise(64, 0))
        assert (rollout.actions == rollout.means).all(2).all(0).tolist() == [True] * 16 + [
            False
        ] * 48
        experience = ppo.digest(rollout, 0)
        experience.gains.view(8, 64)[:, :16] += spoil
        ppo.update(experience, 0)
        return ppo.actor.state_dict()

    torch.testing.assert_close(weights(0), weights(100), atol=0, rtol=0)
