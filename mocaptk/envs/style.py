"""Style: move like the reference, in one's own time. The reward is left to a discriminator."""

import torch
from torch import Tensor

from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.sim.protocol import Simulator

X = dict(k=2, gap=1, jv=1, base=0.0, low=0.0, phase=0)


class StyleEnv(ImitationEnv):
    follows_time = False

    def __init__(self, sim: Simulator, library: Library, seed: int) -> None:
        super().__init__(sim, library, seed)
        self.observation_layout = library.senses.layout
        self._mean_pose = library.qpos[:, 7:].mean(0).float()
        self._size = 78 if X["jv"] else 50
        rows = [torch.arange(len(library.qpos))]
        for _ in range((X["k"] - 1) * X["gap"]):
            rows.append(library.previous[rows[-1]])
        self._histories = library.sensed.features[torch.stack(rows, dim=1), : self._size]
        self.reference_style = self._histories[:, :: X["gap"]].flatten(1)
        self.memory["history"] = self._histories[self.row]
        self.reset(torch.arange(self.count))

    def observe(self) -> Tensor:
        return self.sensed.features.clone()

    def _base_targets(self) -> Tensor:
        return self._mean_pose

    def _begin(self, ids: Tensor, rows: Tensor) -> None:
        self.memory["history"][ids] = self._histories[rows]

    def _judge(self, diverged: Tensor) -> Outcome:
        history = torch.cat(
            [self.sensed.features[:, None, : self._size], self.memory["history"][:, :-1]], dim=1
        )
        self.memory["history"] = history
        failed = (self.fallen | (self.sensed.features[:, 0] < X["low"])) & ~diverged
        over = (self.age >= EPISODE_STEPS) | diverged
        style = history[:, :: X["gap"]].flatten(1).clone()
        return Outcome(
            torch.full((self.count,), X["base"]), failed, over & ~failed, diverged, style
        )
