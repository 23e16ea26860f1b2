"""DAgger (Ross, Gordon and Bagnell, 2011), as the start of an on-policy run."""

from collections.abc import Callable

import torch
from torch import Tensor

from mocaptk import progress
from mocaptk.envs.base import Env
from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.algorithms.bc import BehaviourCloning, CloningSettings
from mocaptk.learn.modules.networks import soft_update
from mocaptk.learn.storage.rollout import collect

_ROUNDS, MOST_SAMPLES = 25, 100_000
"""A round is one of the agent's rollouts. Larger ones make fewer rounds."""
_EXPERT_ROUNDS = 2
_SAMPLES_A_STEP = 100
"""There is a gradient step for so many new samples."""
_AVERAGING = 0.3


def dagger(env: Env, agent: ActorCritic, expert: Callable[[], Tensor]) -> None:
    """Fit the actor to the `expert`, which gives its action for each environment's present state.

    The expert acts at first, and then the actor, always with the agent's exploration noise. The
    normaliser and the critic learn from the same rollouts. So the updates that follow meet no new
    kind of state, and have true advantages from the first.
    """
    actor, group = agent.actor, agent.group
    (size,) = group.sum_counts(agent.settings.steps * env.num_envs)
    rounds = min(_ROUNDS, max(MOST_SAMPLES // size, 1))
    seen: list[Tensor] = []
    labels: list[Tensor] = []

    def act(observations: Tensor) -> Tensor:
        seen.append(observations)
        labels.append(expert())
        return labels[-1] if number < _EXPERT_ROUNDS else actor(observations)

    def draw(count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(inputs), (count,), generator=generator)
        return inputs[rows], targets[rows]

    cloning = BehaviourCloning(
        actor, draw, agent.distribution, CloningSettings(minibatch=512), agent.generator, group
    )
    with progress.bar("cloning") as show:
        for number in range(rounds):
            batch = agent.make_batch(collect(env, act, agent.noise(env.num_envs, 0)), 0)
            agent.update_critic(batch, agent.minibatches(batch, torch.arange(len(batch.returns))))
            inputs, targets = torch.cat(seen), torch.cat(labels)
            loss = cloning.iterate(max(size // _SAMPLES_A_STEP, 1))["cloning_loss"]
            soft_update(agent.policy, actor, _AVERAGING if number else 1)
            show((number + 1) / rounds, f"loss {loss:.4f}")
    actor.load_state_dict(agent.policy.state_dict())
