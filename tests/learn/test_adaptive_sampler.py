"""Adaptive sampling of an episode's parameters."""

import torch
from scipy import stats

from mocaptk.learn.modules.sampler import AdaptiveSampler, SamplerSettings, metropolis


def test_metropolis_hastings_reproduces_a_known_density():
    def log_density(points):
        x, y = points.T
        return x.log() + 4 * (1 - x).log() - 3 * y

    generator = torch.Generator().manual_seed(0)
    x, y = metropolis(log_density, torch.full((4000, 2), 0.5), 100, generator).T
    assert stats.kstest(x, stats.beta(2, 5).cdf).pvalue > 0.01
    assert stats.kstest(y, stats.truncexpon(3, scale=1 / 3).cdf).pvalue > 0.01
    assert stats.kstest(y, stats.truncexpon(2, scale=1 / 2).cdf).pvalue < 1e-6


def test_the_sampler_learns_a_value_and_draws_from_its_density():
    generator = torch.Generator().manual_seed(0)
    sampler, draws = AdaptiveSampler(SamplerSettings(3), 2, generator), []
    for _ in range(300):
        parameters = torch.rand(256, 2, generator=generator)
        sampler.fit(
            parameters, 1 + 2 * parameters[:, 0] + 0.3 * torch.randn(256, generator=generator)
        )
        draws.append(sampler.chains.clone())
    x, y = torch.cat(draws[-100::10]).T
    assert stats.kstest(x, stats.truncexpon(3, scale=1 / 3).cdf).statistic < 0.04  # mean V is 2
    assert stats.kstest(y, "uniform").statistic < 0.04
