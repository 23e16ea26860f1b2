import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mocaptk.learn.modules.discriminator import LOSSES, AdversarialSettings, Discriminator
from mocaptk.learn.modules.distributions import Categorical, Gaussian
from mocaptk.learn.modules.encoder import uniformity
from mocaptk.learn.modules.networks import Normaliser


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=6))
def test_running_statistics_match_numpy(sizes):
    rows, normaliser = 3 + 2 * torch.randn(sum(sizes), 4, generator=seeded()), Normaliser(4)
    for batch in rows.split(sizes):
        normaliser.update(batch)
    np.testing.assert_allclose(normaliser.mean, rows.numpy().mean(0), atol=1e-4)
    np.testing.assert_allclose(normaliser.variance, rows.numpy().var(0), atol=1e-4)


def drawing(rows):
    return lambda count, generator: rows[torch.randint(len(rows), (count,), generator=generator)]


@pytest.mark.parametrize("loss", list(LOSSES))
def test_the_discriminator_pays_for_looking_like_the_reference(loss):
    real, fake = (torch.randn(500, 6, generator=seeded(n)) + 3 * n for n in (0, 1))
    settings = AdversarialSettings(loss=loss, gradient_penalty=1)
    discriminator = Discriminator(settings, drawing(real), seeded())
    for _ in range(100):
        discriminator.fit(fake)
    assert (
        discriminator.style_reward(real).mean()
        > 0.9
        > 0.3
        > discriminator.style_reward(fake).mean()
    )


def test_the_logistic_reward_is_its_closed_form():
    scores = torch.linspace(-20, 20, 41, dtype=torch.float64)
    expected = -(1 - scores.sigmoid()).clamp(min=1e-4).log()
    torch.testing.assert_close(LOSSES["logistic"].reward(scores), expected, atol=1e-3, rtol=0)


def test_a_conditional_discriminator_rejects_a_true_motion_under_another_s_latent():
    latents = torch.eye(4).repeat(100, 1)
    motions = 3 * latents + 0.3 * torch.randn(400, 4, generator=seeded())
    real, swapped = (torch.cat([motions, each], 1) for each in (latents, latents.roll(1, 1)))
    settings = AdversarialSettings(gradient_penalty=0.1, discriminator_rate=3e-3)
    conditional, plain = (
        Discriminator(settings, drawing(real), seeded(), condition=4, conditional=c)
        for c in (True, False)
    )
    for _ in range(60):
        conditional.fit(torch.cat([-motions, latents], 1))
    assert (
        conditional.style_reward(real).mean() > 0.8 > 0.3 > conditional.style_reward(swapped).mean()
    )
    assert torch.equal(plain.style_reward(real), plain.style_reward(swapped))


def test_a_recurrent_discriminator_tells_trajectories_by_their_order():
    rising = torch.randn(400, 5, 2, generator=seeded()).sort(1).values
    real, fake = rising.flatten(1), rising.flip(1).flatten(1)
    settings = AdversarialSettings(
        gradient_penalty=0.1, discriminator_rate=5e-3, discriminator_hidden=(16,)
    )
    discriminator = Discriminator(settings, drawing(real), seeded(), history=5)
    for _ in range(30):
        discriminator.fit(fake)
    assert (
        discriminator.style_reward(real).mean()
        > 0.8
        > 0.4
        > discriminator.style_reward(fake).mean()
    )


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
