"""Chooses the networks that a run exports as ONNX. docs/exports.md says how they chain."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mocaptk.arrays import Floats
from mocaptk.envs.protocol import Layout, Policy
from mocaptk.learn.onnx import Network
from mocaptk.stages import progress
from mocaptk.stages.runs import Run


def networks_of(run: Run) -> tuple[Network, dict[str, Network]]:
    """A run's policy, and by name the other networks that it needs to act."""
    env = run.task(1, "evaluation", 0)
    learner, others = run.trained(env), {}
    ranges = run.assignment.spaces.ranges if run.method.is_external else ()
    policy = _policy(learner.policy_for(env), env.observation_layout, env.action_layout, ranges)
    if run.base:
        low_level, rest = networks_of(run.base)
        others = {"low_level": low_level, **rest}
    if "encoder" in learner.networks:
        others["encoder"] = _encoder(learner.networks["encoder"], env.windows)
    if "muscles" in learner.networks:
        muscles = run.character.muscle_names
        others["muscles"] = _muscles(learner.networks["muscles"], muscles, env.action_layout)
    if getattr(run.settings, "waypoints", None):
        progress.say("The model holds no waypoints. Give it each in turn as its desired_goal.")
    return policy, others


def _policy(
    policy: Policy, observations: Layout, actions: Layout, ranges: Sequence[Floats]
) -> Network:
    """`ranges` are the half-widths, centres, and lower and upper limits of a Box of actions."""

    def scaled(inputs: Tensor) -> Tensor:
        half, centre, least, most = map(torch.from_numpy, ranges)
        return (policy(inputs) * half + centre).maximum(least).minimum(most)

    return Network(
        scaled if ranges else policy,
        {"observations": (sum(observations.values()),)},
        ("actions", (sum(actions.values()),)),
        {"observations": observations, "actions": actions},
    )


def _encoder(encoder: Any, windows: Any) -> Network:
    def encode(frames: Tensor) -> Tensor:
        return normalize(encoder.together(encoder.each(encoder.normaliser(frames)).mean(1)), dim=1)

    layout, latents = windows.library.senses.layout | {"turn": 1}, windows.latents
    styles = dict(zip(windows.styles.names, latents[windows.typicals()].tolist(), strict=True))
    return Network(
        encode,
        {"frames": ("window", sum(layout.values()))},
        ("latent", (latents.shape[1],)),
        {"frames": layout, "styles": styles},
    )


def _muscles(network: torch.nn.Module, muscles: Sequence[str], joints: Layout) -> Network:
    return Network(
        network,
        {"muscle_torques": (len(muscles), len(joints)), "torques": (len(joints),)},
        ("activations", (len(muscles),)),
        {"muscles": list(muscles), "joints": list(joints)},
    )
