"""Tracking by muscles, as in MASS. The policy asks for torques, and a muscle network meets them."""

from dataclasses import replace

import torch
from torch import Tensor

from mocaptk.envs.base import Networks
from mocaptk.envs.character import CharacterEnv, Part
from mocaptk.envs.task import Action, CharacterTask, Reward
from mocaptk.envs.tasks.tracking import offset_from_reference
from mocaptk.sim.muscles import EXCITATIONS, MuscleSimulator, pd_gains
from mocaptk.sim.scene import FINE

_STRENGTHS = {"hip": 250.0, "knee": 200.0, "ankle": 200.0, "subtalar": 50.0, "mtp": 15.0}
"""The N m that an action of 1 asks of a joint, whose gain may be far lower than a servo's."""


def muscle_task(tracking: CharacterTask, effort_reward: float) -> CharacterTask:
    layout = tracking.action_layout
    strengths = torch.tensor([_STRENGTHS[joint.partition("_")[0]] for joint in layout])
    radians = strengths / torch.from_numpy(pd_gains(tracking.motions.character)).float()
    return replace(
        tracking,
        controller=MuscleControl,
        action=Action(
            lambda env, actions: offset_from_reference(env, actions * radians),
            layout,
            torch.ones_like(radians),
        ),
        rewards={**tracking.rewards, "effort": Reward(low_effort, effort_reward)},
        extras={**tracking.extras, "muscle_demands": _demands},
        physics=FINE,  # without self-collision, a policy walks with one leg through the other
        engine=MuscleSimulator,
    )


class MuscleControl(Part):
    def __init__(self, env: CharacterEnv) -> None:
        assert isinstance(env.sim, MuscleSimulator)
        self.sim = env.sim

    def prepare(self, env: CharacterEnv, networks: Networks, samples: int | None) -> None:
        self.sim.network = torch.no_grad()(networks["muscles"])

    def record(self, env: CharacterEnv) -> dict[str, Tensor]:
        return {"activations": self.sim.activations}


def low_effort(env: CharacterEnv) -> Tensor:
    return torch.exp(-20 * env.part(MuscleControl).sim.activations.square().mean(1))


def _demands(env: CharacterEnv) -> Tensor:
    """(num_envs, 1 + muscles, joints): the wanted torques in mid-step, then the peak torques."""
    demand = env.part(MuscleControl).sim.demands[EXCITATIONS // 2]
    return torch.cat([demand.torques[:, None], demand.peak_torques], dim=1)
