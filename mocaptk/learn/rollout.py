"""Experience from a batch of environments, and the advantages that follow from it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mocaptk.envs.protocol import Env, Outcome, Policy


@dataclass(frozen=True)
class Rollout:
    """Each tensor starts (steps, environments)."""

    observations: Tensor
    """With one more step at the end: where the next rollout starts."""
    means: Tensor
    """The actions before noise."""
    actions: Tensor
    outcome: Outcome


@torch.inference_mode()
def collect(env: Env, policy: Policy, noise: Tensor) -> Rollout:
    """Step once for each row of `noise` (steps, environments, actions), restarting what ends."""
    observations, means, outcomes = [env.observe()], [], []
    for shake in noise:
        means.append(policy(observations[-1]))
        outcome = env.step(means[-1] + shake)
        outcomes.append(vars(outcome))
        ended = (outcome.terminated | outcome.truncated).nonzero()[:, 0]
        if len(ended):
            env.reset(ended)
        observations.append(env.observe())
    fields = [key for key, value in outcomes[0].items() if value is not None]
    stacked = Outcome(**{key: torch.stack([step[key] for step in outcomes]) for key in fields})
    mean = torch.stack(means)
    return Rollout(torch.stack(observations), mean, mean + noise, stacked)


def advantages(outcome: Outcome, values: Tensor, discount: float, trace: float) -> Tensor:
    """Generalised advantage estimates, given values (steps + 1, environments).

    A failure ends the return. A truncated step gets no advantage, so the step before it
    bootstraps from its value, and whatever came out of it is never used. So it is with a switch of
    task, which the policy can neither foresee nor take credit for.
    """
    cut = outcome.truncated
    if outcome.switched is not None:
        cut = cut | outcome.switched & ~outcome.terminated
    carry = discount * ~outcome.terminated
    surprise = torch.where(cut, 0, outcome.reward + carry * values[1:] - values[:-1])
    carry = trace * carry * ~cut
    for step in reversed(range(len(surprise) - 1)):
        surprise[step] += carry[step] * surprise[step + 1]
    return surprise
