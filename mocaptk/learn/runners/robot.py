"""The model-based runner for a robot, whose policy sees less than its world model does."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from mocaptk.envs.base import Env, StepResult
from mocaptk.envs.onboard import Onboard
from mocaptk.learn.algorithms.onboard_tracking import OnboardLoss, onboard_actor
from mocaptk.learn.modules.unrolled import SkipMlp
from mocaptk.learn.runners.model_based import ModelBasedRunner, ModelBasedSettings, RolloutLoss
from mocaptk.parallel.distributed import ProcessGroup


class RobotRunner(ModelBasedRunner):
    """What it keeps of a step is the state and then the policy's last offsets."""

    # A maker's model is slow to simulate, and noisy sensors make a noisy gradient. Costly states
    # are not preferred: pushes and slippery floors make enough of them, and most are hopeless.
    _steps_an_update, _rollouts_a_simulation, _draws_a_rollout = 1, 1, 1

    def __init__(
        self,
        env: Env,
        onboard: Onboard,
        privileged: Callable[[], Tensor],
        leg_gaps: tuple[Tensor, Tensor],
        settings: ModelBasedSettings,
        generator: torch.Generator,
        group: ProcessGroup,
    ) -> None:
        """`privileged` gives the states. A step's `extras` also need the true `pd_targets`."""
        self._onboard, self._privileged, self._leg_gaps = onboard, privileged, leg_gaps
        super().__init__(env, onboard.table, settings, generator, group, len(onboard.default_pose))

    def _actor(self, hidden: Sequence[int]) -> SkipMlp:
        return onboard_actor(self._onboard, hidden, self._generator)

    def _rollout_loss(
        self, model: SkipMlp, policy: SkipMlp, shape: tuple[int, int], dtype: torch.dtype
    ) -> RolloutLoss:
        return OnboardLoss(
            self._onboard, self._leg_gaps, model, policy, shape, dtype, self._generator
        )

    def _step(self) -> tuple[StepResult, Tensor, Tensor]:
        onboard, observations, states = self._onboard, self.env.observe(), self._privileged()
        cues = onboard.cues(onboard.rows_of(observations))
        actions = onboard.act(self.networks["policy"], observations, cues)
        result = self.env.step(actions + self._exploration(actions) / onboard.action_scale)
        kept = torch.cat([states, onboard.last_offsets(observations, cues)], dim=1)
        return result, kept, result.extras["pd_targets"]

    def _starts(self, kept: Tensor, rows: Tensor) -> Tensor:
        """A robot cannot sense where it is, so it answers only for its drift within a rollout."""
        place = self._table.space.ground_position
        kept[:, place] = self._onboard.present(rows - 1)[:, place]
        return kept
