"""A task whose actions each hold for several of its steps."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from mocaptk.envs.protocol import Env, Outcome, Policy

_Task = TypeVar("_Task", bound=Env)


class Held(Generic[_Task]):
    """A step's reward is the mean of those that it is made of, with none after an episode ends."""

    def __init__(self, task: _Task, steps: int) -> None:
        self.task, self.samples_a_step = task, steps
        self.count, self.generator = task.count, task.generator
        self.observation_layout, self.action_layout = task.observation_layout, task.action_layout
        self.action_scale, self.action_limit = task.action_scale, task.action_limit

    def observe(self) -> Tensor:
        return self.task.observe()

    def step(self, actions: Tensor) -> Outcome:
        reward = torch.zeros(self.count)
        failed, over, diverged = torch.zeros(3, self.count, dtype=torch.bool).unbind()
        for _ in range(self.samples_a_step):
            outcome, going = self.task.step(actions), ~(failed | over)
            reward += going * outcome.reward / self.samples_a_step
            failed = failed | going & outcome.terminated
            over = over | going & outcome.truncated
            diverged = diverged | going & outcome.diverged
        return Outcome.of(reward, failed, over, diverged)

    def reset(self, ids: Tensor) -> None:
        self.task.reset(ids)

    def holding(self, policy: Policy) -> Policy:
        """A policy of this task, as one of the task within."""

        def actions() -> Iterator[Tensor]:
            while True:
                yield from [policy(self.observe())] * self.samples_a_step

        stream = actions()
        return lambda observations: next(stream)

    def state_dict(self) -> dict[str, Any]:
        return self.task.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.task.load_state_dict(state)
