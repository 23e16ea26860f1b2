"""A robot's tracking policy, and its ONNX model in BeyondMimic's layout."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import embedding

from mocaptk.character.robot.deployment import clip_outputs, metadata
from mocaptk.envs.base import Layout, Networks
from mocaptk.envs.onboard import Cues
from mocaptk.envs.tasks.robot import RobotTask
from mocaptk.learn.modules.unrolled import SkipMlp
from mocaptk.learn.onnx import graph_to_onnx


@dataclass(frozen=True)
class RobotPolicy:
    """Implements `Policy`. It holds its task's clips, and looks ahead in them."""

    task: RobotTask
    network: SkipMlp
    networks: Networks = field(default_factory=dict)

    @property
    def observation_layout(self) -> Layout:
        return self.task.observation_layout

    @property
    def action_layout(self) -> Layout:
        return self.task.action_layout

    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        onboard = self.task.states.onboard
        return onboard.act(self.network, observations, onboard.cues(onboard.rows_of(observations)))

    def export(self) -> dict[str, bytes]:
        """The model holds the first clip. A `time_step` beyond either end stands for that end."""
        onboard, motions = self.task.states.onboard, self.task.motions
        reference = motions.clips[0].reference
        cues = onboard.cues(torch.arange(reference.frames))
        tables = clip_outputs(motions.character, reference)

        def forward(observations: Tensor, time_step: Tensor) -> list[Tensor]:
            frame = time_step.clamp(0, reference.frames - 1).long().squeeze(1)
            now = Cues(*(embedding(frame, each) for each in cues))
            shown = (embedding(frame, torch.as_tensor(each)) for each in tables.values())
            return [onboard.act(self.network, observations, now), *shown]

        inputs = {"obs": (1, sum(onboard.layout.values())), "time_step": (1, 1)}
        outputs = {"actions": (1, len(self.action_layout))}
        shapes = outputs | {name: (1, *table.shape[1:]) for name, table in tables.items()}
        texts = metadata(motions.character, list(onboard.layout))
        return {"": graph_to_onnx(forward, inputs, shapes, texts)}
