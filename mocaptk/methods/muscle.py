"""Two levels: a tracker that asks for torques, and a muscle network that meets them."""

from dataclasses import dataclass

import torch

from mocaptk.envs.material import Material
from mocaptk.envs.muscle import EffortSettings, MuscleEnv
from mocaptk.envs.protocol import Env
from mocaptk.errors import InputError
from mocaptk.learn.coordinator import Coordinator
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.methods.method import Method, Network, Preset, Setup
from mocaptk.methods.track import TrackSettings, gaits_of, tracker, tracking_trials
from mocaptk.sim.muscles import MuscleSimulator
from mocaptk.trials.muscle import with_muscles


@dataclass(frozen=True)
class MuscleSettings(EffortSettings, TrackSettings):
    pass


_PRESET = Preset(
    MuscleSettings(simulations=125, steps=16, tolerance=1.5, noise=0.1, anneal_samples=1_200_000),
    1_200_000,
)


def _task(setup: Setup[Material], settings: MuscleSettings) -> Env:
    character = setup.material.character
    if not character.muscle_names:
        raise InputError(
            f"The character {character.name} has no muscles. Give --character myolegs, both to "
            "`ingest` and here, or use `track`."
        )
    sim = MuscleSimulator(character, setup.count, setup.physics)
    return MuscleEnv(sim, gaits_of(setup.material, settings), settings, setup.seed)


def _learner(env: MuscleEnv, settings: MuscleSettings, generator: torch.Generator) -> OnPolicy:
    return tracker(env, settings, generator, muscles=Coordinator(len(env.action_layout), generator))


MUSCLE = Method(
    _PRESET,
    _task,
    _learner,
    lambda settings: with_muscles(tracking_trials(settings)),
    Network("muscled", ("hidden", "lookahead"), sees_reference=True),
)
