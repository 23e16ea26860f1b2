"""Style: move like the reference, in one's own time. The reward is left to a discriminator."""

import torch
from torch import Tensor

from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.sim.protocol import Simulator

SHOWN = (0, 4, 8)
"""How many frames ago each pose that the discriminator sees was. Neighbouring frames show it
mostly the exploration noise; a quarter of a second shows it the cadence."""
COLLAPSED = 0.7
"""An episode ends when the root sinks below this share of its lowest in any clip."""


class StyleEnv(ImitationEnv):
    """An action is an offset in radians from the clips' mean pose."""

    follows_time = False

    def __init__(self, sim: Simulator, library: Library, seed: int) -> None:
        super().__init__(sim, library, seed)
        self.observation_layout = library.senses.layout
        self._mean_pose = library.qpos[:, 7:].mean(0).float()
        self._lowest = COLLAPSED * float(library.qpos[:, 2].min())
        self._judged = library.senses.part["root_spin"].stop
        rows = [torch.arange(len(library.qpos))]
        for _ in range(max(SHOWN)):
            rows.append(library.previous[rows[-1]])
        self._past_rows = torch.stack(rows, dim=1)
        self.reference_style = self._features_at(self._past_rows[:, SHOWN]).flatten(1)
        """(frames, features): what `Outcome.style` would be for a perfect imitation."""
        self.memory["history"] = self._features_at(self._past_rows[self.row])
        self.reset(torch.arange(self.count))

    def observe(self) -> Tensor:
        return self.sensed.features.clone()

    def _features_at(self, rows: Tensor) -> Tensor:
        return self.library.sensed.features[rows, : self._judged]

    def _base_targets(self) -> Tensor:
        return self._mean_pose

    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        self.memory["history"][ids] = self._features_at(self._past_rows[rows])

    def _judge(self, diverged: Tensor) -> Outcome:
        now = self.sensed.features[:, None, : self._judged]
        history = self.memory["history"] = torch.cat([now, self.memory["history"][:, :-1]], dim=1)
        failed = self.fallen | (self.state.qpos[:, 2] < self._lowest)
        over, style = self.age >= EPISODE_STEPS, history[:, SHOWN].flatten(1)
        return Outcome.of(torch.zeros(self.count), failed, over, diverged, style)
