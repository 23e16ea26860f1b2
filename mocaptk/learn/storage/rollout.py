"""On-policy rollouts from a batch of environments, and their advantages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from mocaptk.envs.base import Env, StepResult


@dataclass(frozen=True)
class Rollout:
    """Each tensor starts (steps, environments)."""

    observations: Tensor
    """With one more step at the end, where the next rollout starts."""
    means: Tensor
    """The actions before noise."""
    actions: Tensor
    result: StepResult


@dataclass(frozen=True, kw_only=True)
class Batch:
    """A rollout that is ready to learn from, with a row for each step of each environment."""

    inputs: Tensor
    """Normalised observations."""
    means: Tensor
    """The actor's outputs. These and the noise are in standard deviations of the noise."""
    noise: Tensor
    advantages: Tensor
    returns: Tensor
    explored: Tensor
    """The indices of the rows in the actor's loss: those whose noise had an effect."""
    unit: Tensor
    """For each action, the factor from the network's output to `means`."""
    taught: Tensor | None = None
    """What a teacher would have done, in the units of `means`."""
    cloning_weight: float = 0

    def take(self, rows: Tensor) -> "Batch":
        names = "inputs", "means", "noise", "advantages", "returns"
        columns = {name: getattr(self, name).index_select(0, rows) for name in names}
        taught = None if self.taught is None else self.taught.index_select(0, rows)
        return replace(self, **columns, explored=rows, taught=taught)


@torch.inference_mode()
def collect(env: Env, actor: Callable[[Tensor], Tensor], noise: Tensor) -> Rollout:
    """Step once for each row of `noise` (steps, environments, actions), restarting what ends."""
    observations, means, results = [env.observe()], [], []
    for row in noise:
        means.append(actor(observations[-1]))
        results.append(result := env.step(means[-1] + row))
        if len(ended := (result.terminated | result.truncated).nonzero()[:, 0]):
            env.reset(ended)
        observations.append(env.observe())
    mean, stacked = torch.stack(means), StepResult(**_stacked([vars(each) for each in results]))
    return Rollout(torch.stack(observations), mean, mean + noise, stacked)


def compute_advantages(
    result: StepResult, values: Tensor, discount: float, gae_lambda: float
) -> Tensor:
    """Generalised advantage estimates, given values (steps + 1, environments).

    A failure ends the return. A truncated step gets no advantage, so the step before it
    bootstraps from its value, and whatever came out of it is never used. The same goes for a switch
    of goal, which the policy can neither foresee nor take credit for.
    """
    cut = result.truncated
    if "switched" in result.extras:
        cut = cut | result.extras["switched"] & ~result.terminated
    carry = discount * ~result.terminated
    td_errors = torch.where(cut, 0, result.reward + carry * values[1:] - values[:-1])
    advantages, carry = td_errors, gae_lambda * carry * ~cut
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += carry[step] * advantages[step + 1]
    return advantages


def _stacked(steps: Sequence[Any]) -> Any:
    """Stack tensors, or mappings of them key by key."""
    if isinstance(steps[0], Tensor):
        return torch.stack(list(steps))
    return {name: _stacked([step[name] for step in steps]) for name in steps[0]}
