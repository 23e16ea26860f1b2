"""Style: move like the reference, in one's own time. A discriminator judges how well."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from mocaptk.character.soles import feet
from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.retries import Retries
from mocaptk.envs.senses import wrapped
from mocaptk.settings import table, within
from mocaptk.sim.protocol import Simulator

SHOWN = (0, 4, 8)
"""How many frames ago each pose that the discriminator sees was. Neighbouring frames show it
mostly the exploration noise; a quarter of a second shows it the cadence."""
COLLAPSED = 0.7
"""An episode ends when the root sinks below this share of its lowest in any clip."""

_BLUR = 0.5
"""Standard deviations of noise on the senses of a lesson, so that it teaches the way back."""


@dataclass(frozen=True)
class StyleSettings:
    weights: dict[str, float] = table(1.0, 1e-3, 1e3)
    """How much the clips that match each pattern count. The others count 1."""
    grip_reward: float = within(0.0, 0, 10)
    """The weight of feet that do not slide."""


class StyleEnv(ImitationEnv):
    """An action is an offset in radians from the clips' mean pose."""

    follows_time = False

    def __init__(
        self, sim: Simulator, library: Library, weights: Tensor, settings: StyleSettings, seed: int
    ) -> None:
        """`weights` (clips,) is how often each is shown to the discriminator, and started from."""
        super().__init__(sim, library, seed, weights=(weights / library.lengths)[library.clip])
        self.observation_layout = library.senses.layout
        self._grip_reward = settings.grip_reward
        self._mean_pose = library.qpos[:, 7:].mean(0).float()
        self._lowest = COLLAPSED * float(library.qpos[:, 2].min())
        self._judged = library.senses.part["root_spin"].stop
        rows = [torch.arange(len(library.qpos))]
        for _ in range(max(SHOWN)):
            rows.append(library.previous[rows[-1]])
        self._past_rows = torch.stack(rows, dim=1)
        self._frames = self._frame(library.sensed.features, library.turn[library.previous])
        # A clip's first frames have no history. They are shown only if it has no others.
        odds = torch.where(rows[-1] != rows[-2], 1, 1e-6)
        self._odds = odds * (weights / library.clip.bincount(odds))[library.clip]
        self.memory["history"] = self._frames[self._past_rows[self.row]]
        self.memory["heading"] = torch.zeros(self.count)
        self.retries = Retries(sim, self._episodic)
        self.reset(torch.arange(self.count))

    def step(self, actions: Tensor) -> Outcome:
        outcome = super().step(actions)
        self.retries.note(outcome.terminated)
        return outcome

    def reset(self, ids: Tensor) -> None:
        super().reset(ids)
        self.retries.restart(ids, self.generator)

    def _episodic(self) -> list[Tensor]:
        """All that has a row for each episode, beside the simulator."""
        return [self.row, self.age, *vars(self.sensed).values(), *self.memory.values()]

    def observe(self) -> Tensor:
        return self.sensed.features.clone()

    def examples(self, count: int, generator: torch.Generator) -> Tensor:
        """What `Outcome.style` would be for a perfect imitation."""
        return self._shown(self._frames[self._past_rows[self._draw(count, generator)]])

    def lessons(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Observations near the reference, and the actions that aim at its next frame."""
        return self._lessons_at(self._draw(count, generator), generator)

    def _draw(self, count: int, generator: torch.Generator) -> Tensor:
        return torch.multinomial(self._odds, count, replacement=True, generator=generator)

    def _lessons_at(self, rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        library, senses = self.library, self.library.sensed.features[rows]
        noise = torch.randn(senses.shape, generator=generator) * (_BLUR * senses.std(0) + 0.01)
        aims, lag = library.next[rows], torch.as_tensor(self.sim.character.servo_lag)
        targets = library.qpos[aims, 7:] + lag * library.qvel[aims, 6:]
        return senses + noise, targets.float() - self._mean_pose

    def _frame(self, features: Tensor, turn: Tensor) -> Tensor:
        return torch.cat([features[:, : self._judged], turn[:, None]], dim=1)

    def _shown(self, history: Tensor) -> Tensor:
        """A few poses, and the turn from the first to the last."""
        return torch.cat([history[:, SHOWN, :-1].flatten(1), history[:, :-1, -1:].sum(1)], dim=1)

    def _base_targets(self) -> Tensor:
        return self._mean_pose

    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        self.memory["history"][ids] = self._frames[self._past_rows[rows]]
        self.memory["heading"][ids] = self.sensed.heading[ids]

    def _judge(self, diverged: Tensor) -> Outcome:
        memory, sensed, state = self.memory, self.sensed, self.state
        now = self._frame(sensed.features, wrapped(sensed.heading - memory["heading"]))
        memory["history"] = torch.cat([now[:, None], memory["history"][:, :-1]], dim=1)
        memory["heading"] = sensed.heading.clone()
        reward = torch.zeros(self.count)
        if self._grip_reward:
            poses = state.qpos.double().numpy(force=True), state.qvel.double().numpy(force=True)
            heights, speeds = feet(self.sim.character, *poses)
            slide = torch.as_tensor(speeds * (heights <= 0)).sum(1).float()
            reward = self._grip_reward * torch.exp(-2 * slide)
        self.fallen |= state.qpos[:, 2] < self._lowest
        over, style = self.age >= EPISODE_STEPS, self._shown(memory["history"])
        return Outcome.of(reward, self.fallen, over, diverged, style)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"retries": self.retries.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.retries.load_state_dict(state["retries"])
