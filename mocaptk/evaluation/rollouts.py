"""Plays a policy without noise in every environment of a batch, and records the episodes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.character import EPISODE_SECONDS, CharacterEnv
from mocaptk.envs.commands import LocationCommand
from mocaptk.envs.task import CharacterTask

TARGETS_AN_EPISODE = 2

Act = Callable[[Tensor], Tensor]


@dataclass(frozen=True, kw_only=True)
class Rollouts:
    """Arrays start (episodes, frames). Frame 0 is the start; those after `steps` mean nothing."""

    clips: Ints
    """The clip that each episode started on."""
    first_frames: Ints
    """The frame of that clip."""
    steps: Ints
    """How many steps each took, up to and including a fall."""
    survived: Bools
    qpos: Floats
    qvel: Floats
    records: dict[str, NDArray[Any]]
    """From `CharacterEnv.record`."""

    def motion(self, episode: int) -> tuple[Floats, Floats]:
        """An episode's `qpos` and `qvel`, up to its end."""
        frames = self.steps[episode] + 1
        return self.qpos[episode, :frames], self.qvel[episode, :frames]


def env_for(task: CharacterTask, policy: Policy, config: EnvConfig) -> CharacterEnv:
    env = task.make(config)
    env.prepare(policy.networks)
    return env


def actions_of(env: CharacterEnv, act: Act) -> Iterator[Tensor]:
    """The actions for each control step, with the environment's action repeat."""
    while True:
        yield from [act(env.observe())] * env.action_repeat


@torch.no_grad()
def roll_out(env: CharacterEnv, act: Act, is_over: Callable[[Tensor], Tensor]) -> Rollouts:
    """Play episodes that have just been started, until each falls or is over after its steps."""
    clips = env.motions.clip[env.row]
    first_frames, steps = env.row - env.motions.first[clips], torch.zeros_like(clips)
    fell, actions, state = torch.zeros_like(env.fallen), actions_of(env, act), env.sim.state()
    frames = [{"qpos": state.qpos, "qvel": state.qvel} | env.record()]
    while (running := ~fell & ~is_over(steps)).any():
        diverged = env.step_once(next(actions)).diverged
        steps += running
        fell |= running & (env.fallen | diverged)
        frames.append({"qpos": env.state.qpos, "qvel": env.state.qvel} | env.record())
    records = {k: torch.stack([f[k] for f in frames], dim=1).numpy(force=True) for k in frames[0]}
    return Rollouts(
        clips=clips.numpy(force=True),
        first_frames=first_frames.numpy(force=True),
        steps=steps.numpy(force=True),
        survived=~fell.numpy(force=True),
        qpos=records.pop("qpos").astype(float),
        qvel=records.pop("qvel").astype(float),
        records=records,
    )


def start_clips(env: CharacterEnv, clips: Tensor, steps: int) -> Tensor:
    """Start every episode on its clip, and return how many steps each should last.

    That is `steps` from a random frame of a clip that loops, or the whole of any other.
    """
    loops, lengths = env.motions.loops[clips], env.motions.lengths[clips]
    frames = (torch.rand(env.num_envs, generator=env.generator) * loops * lengths).long()
    env.start_at(torch.arange(env.num_envs), env.motions.first[clips] + frames)
    return torch.where(loops, steps, lengths - 1)


def play_clips(env: CharacterEnv, act: Act, seconds: int = EPISODE_SECONDS) -> Rollouts:
    """The clips take turns, or are sampled evenly if there are more clips than episodes."""
    known, count = len(env.motions.clips), env.num_envs
    clips = torch.arange(count) * max(known, count) // count % known
    lengths = start_clips(env, clips, seconds * env.character.fps)
    return roll_out(env, act, lambda steps: steps >= lengths)


def play_commands(env: CharacterEnv, act: Act) -> Rollouts:
    """Play episodes that have just been given commands, for 10 s or else for a few targets.

    Stopping by the clock would cut off more misses than hits, since misses take longer.
    """
    if not env.has(LocationCommand):
        return roll_out(env, act, lambda steps: steps >= EPISODE_SECONDS * env.character.fps)
    command, ended = env.part(LocationCommand), torch.zeros(env.num_envs)

    def is_over(steps: Tensor) -> Tensor:
        return ended.add_((command.reached | command.missed) & (steps > 0)) >= TARGETS_AN_EPISODE

    return roll_out(env, act, is_over)
