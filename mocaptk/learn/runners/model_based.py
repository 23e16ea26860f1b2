"""The model-based runner: simulate a little, fit the world model, and improve the policy in it."""

import copy
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor, nn

from mocaptk.arrays import StateDict
from mocaptk.envs.base import Env, Networks, StepResult
from mocaptk.envs.state_space import ReferenceTable
from mocaptk.evaluation.metric import Metric
from mocaptk.learn.algorithms.supertrack import ModelLoss, PolicyLoss, actor, world_model
from mocaptk.learn.base import Weights
from mocaptk.learn.modules.unrolled import SkipMlp, fast_dtype
from mocaptk.learn.optim import Soap
from mocaptk.learn.schedule import Schedule
from mocaptk.learn.storage.trajectories import Steps, TrajectoryBuffer
from mocaptk.learn.threads import one_thread, side_by_side
from mocaptk.parallel.distributed import ProcessGroup
from mocaptk.settings import within

_RATES = {"model": 1e-2, "policy": 5e-3}
_WEIGHT_DECAYS = {"model": 0.04, "policy": 0.2}
"""Without decay, the weights grow in a long run until most of the policy's units are dead."""
_FINE_TUNING = 0.4
"""The share of the rates with which a warm start learns."""
_AVERAGING = 0.1
_UPDATES = 8
"""Those of both networks in an iteration."""
_WINDOW = 3
"""Steps in a row that the model is trained to predict."""
_WINDOWS = 3
"""The size of the model's batch, for each simulation."""
_MOST_PRIORITY = 1.5
"""Rollouts start from some of the drawn states, chosen by the square of their cost up to this
limit. Stumbles are rare, and the policy must learn to recover from them."""
_TAKE_OFF_SECONDS, _TAKE_OFF_SPEED = 0.27, 0.8
"""So are jumps. A state counts as costly if the reference rises at over so many m/s soon after."""
_REPLAY_STEPS, _RECENT = 512, 0.4
"""How many of each simulation's steps are kept, and the share of them that rollouts start from."""

RolloutLoss = Callable[[Tensor, Tensor], tuple[Tensor, list[Tensor]]]
"""From starts and the rows that they aim for, to the mean cost and the policy's gradients."""


@dataclass(frozen=True)
class ModelBasedSettings:
    simulations: int = within(128, 1, 16_384)
    """The batches grow with this."""
    hidden: tuple[int, ...] = within((256, 128), 1, 4096)
    """The policy's layers. The world model has as many, all three quarters as wide as the first."""
    horizon: float = within(0.53, 0.1, 3)
    """The seconds of a rollout in the world model."""
    noise: float = within(0.15, 0, 1)
    """Radians. Each simulation explores with a deviation of its own, from none to this."""


_Settings = TypeVar("_Settings", bound=ModelBasedSettings)


def for_somersaults(settings: _Settings) -> _Settings:
    """A somersault is won or lost at its take-off, so its rollouts must reach the landing."""
    return replace(settings, horizon=0.8, noise=0.2)


class ModelBasedRunner:
    """Its `networks` are running averages of those that are being trained.

    The averages act and predict, and change only between updates. So the policy's update can run
    beside the simulation and the model's update, with the same result as if they took turns.
    """

    _steps_an_update, _rollouts_a_simulation, _draws_a_rollout = 2, 0.5, 8
    rank_local: Collection[str] = ("generator", "episodes", "replay")
    metrics: Sequence[Metric] = (
        Metric("model_error", "", "lower", "curves"),
        Metric("imagined_cost", "", "lower", "curves"),
        Metric("failures", "", "lower", "curves"),
    )

    def __init__(
        self,
        env: Env,
        table: ReferenceTable,
        settings: ModelBasedSettings,
        generator: torch.Generator,
        group: ProcessGroup,
        memory: int = 0,
    ) -> None:
        """The `extras` of a step must give the `row` that it aimed for, and if it was `pushed`.

        `memory` is how many numbers a subclass keeps after each state, for a rollout to start from.
        """
        self.env, self.samples, self.schedule = env, 0, Schedule()
        self._table, self._group, space, dtype = table, group, table.space, fast_dtype()
        self._generator = generator
        """The policy's. The model's update runs in the simulation's thread, and shares its own."""
        width = max(settings.hidden[0] * 3 // 4, 1)
        model = world_model(space, [width] * len(settings.hidden), generator)
        policy = self._actor(settings.hidden)
        self._trained = nn.ModuleDict({"model": model, "policy": policy}).requires_grad_(False)
        averages = {"model": copy.deepcopy(model), "policy": copy.deepcopy(policy)}
        self.networks = nn.ModuleDict(averages)
        self._optimisers = {
            name: Soap(network.parameters(), _RATES[name], group, dtype=dtype)
            for name, network in self._trained.items()
        }
        self._replay = TrajectoryBuffer(
            _REPLAY_STEPS, env.num_envs, space.size + memory, space.joints
        )
        self._windows = _WINDOWS * env.num_envs
        self._rollouts = max(int(self._rollouts_a_simulation * env.num_envs), 1)
        steps = max(round(settings.horizon * table.fps), 1)
        self._model_loss = ModelLoss(table, model, _WINDOW, self._windows, dtype)
        self._policy_loss = self._rollout_loss(
            averages["model"], policy, (steps, self._rollouts), dtype
        )
        self._candidates = self._rollouts * (self._draws_a_rollout if space.boldness <= 1 else 1)
        """In a somersault, the costly states are the hopeless ones, so none is preferred."""
        self._model_updates = max(round(4 * settings.horizon * self._rollouts_a_simulation), 1)
        """More imagined steps need a better model, and leave its thread the time to fit one."""
        self._noise = torch.linspace(settings.noise, 0, env.num_envs)[:, None]
        self._global_envs = group.sum_counts(env.num_envs)[0]
        self.seconds = dict.fromkeys(("simulation", "model", "policy"), 0.0)
        """The time that each has taken in this process. They overlap."""

    def _actor(self, hidden: Sequence[int]) -> SkipMlp:
        size = sum(self.env.observation_layout.values())
        return actor(self._table.space, size, hidden, self._generator)

    def _rollout_loss(
        self, model: SkipMlp, policy: SkipMlp, shape: tuple[int, int], dtype: torch.dtype
    ) -> RolloutLoss:
        return PolicyLoss(self._table, model, policy, *shape, dtype)

    def warm_up(self) -> None:
        """There is nothing to do before the first sample."""

    def warm_start(self, weights: Weights, rate: float = _FINE_TUNING) -> None:
        for networks in (self.networks, self._trained):
            networks.load_state_dict(weights)
        self.schedule.peak = rate

    @one_thread()
    def iterate(self) -> dict[str, float]:
        results: list[StepResult] = []
        while self._replay.added <= _WINDOW:
            self._store(self._collect(results))
        losses: list[list[Tensor]] = []

        def experience() -> tuple[list[Steps], Tensor]:
            return self._collect(results), self._update_model()

        while not losses or (len(losses) < _UPDATES and self.samples < self.schedule.end):
            cost, others = side_by_side(self._update_policy, experience, self._group)
            steps, error = others
            self._store(steps)
            pairs = zip(self.networks.parameters(), self._trained.parameters(), strict=True)
            for average, weight in pairs:
                average.lerp_(weight, _AVERAGING)
            losses.append([error, cost])
        means = [torch.stack(each).mean() for each in zip(*losses, strict=True)]
        means.append(torch.stack([result.reward for result in results]).mean())
        failures = sum(int(result.terminated.sum()) for result in results)
        diverged = sum(int(result.diverged.sum()) for result in results)
        logs = *map(float, self._group.means(means)), *self._group.sum_counts(failures, diverged)
        names = "model_error", "imagined_cost", "reward", "failures", "diverged"
        return dict(zip(names, logs, strict=True))

    def _collect(self, results: list[StepResult]) -> list[Steps]:
        steps = []
        with self._timed("simulation"):
            for _ in range(self._steps_an_update):
                result, states, targets = self._step()
                results.append(result)
                rows, ended = result.extras["row"], result.terminated | result.truncated
                steps.append(Steps(states, targets, rows, ~(ended | result.extras["pushed"])))
                if len(ids := ended.nonzero()[:, 0]):
                    self.env.reset(ids)
        return steps

    def _step(self) -> tuple[StepResult, Tensor, Tensor]:
        """A step's result, the states before it, and the servos' targets."""
        table, observations = self._table, self.env.observe()
        actions = self.networks["policy"](observations)
        actions += self._exploration(actions)
        result = self.env.step(actions)
        rows = result.extras["row"]
        return result, table.state_of(observations, rows), table.pd_targets[rows] + actions

    def _exploration(self, actions: Tensor) -> Tensor:
        """Radians."""
        return self._noise * torch.randn(actions.shape, generator=self.env.generator)

    def _store(self, steps: list[Steps]) -> None:
        for step in steps:
            self._replay.add(step)
        self.samples += len(steps) * self._global_envs

    def _update_model(self) -> Tensor:
        with self._timed("model"):
            for _ in range(self._model_updates):
                real = self._replay.draw(self._windows, _WINDOW + 1, self.env.generator)
                real = real._replace(states=real.states[..., : self._table.space.size])
                error = self._descend("model", *self._model_loss(real))
            return error

    def _update_policy(self) -> Tensor:
        with self._timed("policy"):
            real = self._replay.draw(self._candidates, 1, self._generator, _RECENT)
            space, rows = self._table.space, real.rows[0]
            states = self._starts(real.states[0], rows)
            costs = space.cost(states[:, : space.size], self._table.states[rows])
            jumps = self._table.rise_ahead(rows, _TAKE_OFF_SECONDS) - _TAKE_OFF_SPEED
            odds = (costs + 2 * jumps.clamp(min=0)).clamp(max=_MOST_PRIORITY).square()
            chosen = torch.multinomial(odds, self._rollouts, generator=self._generator)
            return self._descend("policy", *self._policy_loss(states[chosen], rows[chosen]))

    def _starts(self, kept: Tensor, rows: Tensor) -> Tensor:
        """What rollouts start from, given what was kept of real steps."""
        return kept

    def _descend(self, name: str, loss: Tensor, gradients: list[Tensor]) -> Tensor:
        optimiser, rate = self._optimisers[name], _RATES[name] * self.schedule.rate(self.samples)
        optimiser.param_groups[0]["lr"] = rate
        for weight, gradient in zip(self._trained[name].parameters(), gradients, strict=True):
            weight.mul_(1 - rate * _WEIGHT_DECAYS[name])
            weight.grad = gradient
        optimiser.step()
        return loss

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - start

    def env_networks(self) -> Networks:
        return {}

    def reward(self, result: StepResult) -> Tensor:
        return result.reward

    def state_dict(self) -> StateDict:
        return {
            "samples": self.samples,
            "schedule": asdict(self.schedule),
            "networks": self.networks.state_dict(),
            "trained": self._trained.state_dict(),
            "optimisers": {name: each.state_dict() for name, each in self._optimisers.items()},
            "generator": self._generator.get_state(),
            "episodes": self.env.state_dict(),
            "replay": self._replay.state_dict(),
        }

    def merge_ranks(self, states: list[StateDict]) -> StateDict:
        return {}

    def load_state_dict(self, state: StateDict) -> None:
        self.samples, self.schedule = state["samples"], Schedule(**state["schedule"])
        self.networks.load_state_dict(state["networks"])
        self._trained.load_state_dict(state["trained"])
        for name, optimiser in self._optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        self._generator.set_state(state["generator"].cpu())
        self.env.load_state_dict(state["episodes"])
        self._replay.load_state_dict(state["replay"])
