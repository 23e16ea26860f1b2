"""The trials of CALM and of its director. docs/evaluation.md defines each figure."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.envs.directing import REACH, DirectingEnv, Puppet
from mocaptk.envs.held import Held
from mocaptk.envs.imitation import EPISODE_STEPS
from mocaptk.envs.latent import LatentEnv
from mocaptk.envs.protocol import Policy
from mocaptk.envs.recognition import SPAN
from mocaptk.formats.script import Step
from mocaptk.trials.episodes import TARGETS, Episodes, journey, record, roam
from mocaptk.trials.imitation import simulated
from mocaptk.trials.metrics import Samples, commanded, endings, gait, lasted, means
from mocaptk.trials.protocol import Order, Trials
from mocaptk.trials.stage import Stage

SETTLING, JUDGED = 2 * FPS, 4 * FPS
"""Frames that a character has to take up a style, and then over which it is recognised."""
_EVERY = 3
"""Frames between the windows that are recognised."""
_TOUR_SECONDS = 3.0


def _assess_latents(env: LatentEnv, policy: Policy) -> dict[str, Any]:
    known, character, everyone = env.windows, env.sim.character, torch.arange(env.count)
    asked = everyone % len(known.styles.names)
    switching = _play(env, policy, asked, asked, holds=False)
    samples = [
        lasted(switching, n) | gait(character, *switching.motion(n)) for n in range(env.count)
    ]
    played = _play(env, policy, asked, asked)
    confusion, outcomes = _confusion(env, played, asked), [*known.styles.names, "a fall"]
    own_speeds = known.by_style(env.library.qvel[:, :2].norm(dim=1))
    styles = []
    for style, shares in enumerate(confusion):
        motions = (played.motion(n)[1] for n in range(style, env.count, len(own_speeds)))
        speeds = np.hstack([np.abs(qvel[SETTLING:, :2] @ (1, 1j)) for qvel in motions])
        styles.append(
            {"style": known.styles.names[style], "recognised": float(shares[style])}
            | {"speed": float(speeds.mean()) if len(speeds) else None}
            | {"reference_speed": float(own_speeds[style])}
            | {"seen_as": dict(zip(outcomes, shares.tolist(), strict=True))}
        )
    return means(samples) | {
        "reference_speed": float(own_speeds.mean()),
        "held_survival": float(played.survived.mean()),
        "controllability": float(confusion.diagonal().mean()),
        "least_controllability": float(confusion.diagonal().min()),
        "styles": styles,
    }


def _study_latents(env: LatentEnv, policy: Policy) -> dict[str, Any]:
    asked = torch.arange(env.count) % len(env.windows.styles.names)
    played = _play(env, policy, asked, asked[torch.randperm(env.count, generator=env.generator)])
    shares = _confusion(env, played, asked).diagonal()
    return {
        "shuffled_controllability": float(shares.mean()),
        "shuffled_least_controllability": float(shares.min()),
        "shuffled_held_survival": float(played.survived.mean()),
        "classifier_accuracy": env.windows.recogniser.accuracy(),
    }


def _play(
    env: LatentEnv, policy: Policy, asked: Tensor, given: Tensor, holds: bool = True
) -> Episodes:
    """From a pose of another style than is `asked` for, with a latent of the one `given`.

    It `holds` to that latent, or else goes on to random ones.
    """
    env.start_at(torch.arange(env.count), env.windows.of_styles(asked, env.generator, other=True))
    env.give(env.windows.of_styles(given, env.generator), holds)
    steps = SETTLING + JUDGED if holds else EPISODE_STEPS
    return record(env, policy, lambda taken: taken >= steps)


def _confusion(env: LatentEnv, played: Episodes, asked: Tensor) -> Floats:
    """(styles asked for, styles + 1) shares of windows. The last column is those lost to a fall."""
    styles, due = len(env.windows.styles.names), len(range(0, JUDGED + 1 - SPAN, _EVERY))
    counts = np.zeros((min(styles, env.count), styles + 1))
    for number, style in enumerate(asked.tolist()):
        qpos = played.motion(number)[0][SETTLING:]
        seen = env.windows.recogniser(qpos, _EVERY) if len(qpos) > SPAN else np.zeros(0, int)
        counts[style] += np.append(np.bincount(seen, minlength=styles), due - len(seen))
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _stage_of_latents(env: LatentEnv, policy: Policy) -> Stage:
    return Stage(Puppet(env.sim, env.windows, policy, env.generator.initial_seed()), None)


def _perform_latents(env: LatentEnv, policy: Policy, order: Order) -> Performance:
    """Each style in turn."""
    tour = [Step(style, _TOUR_SECONDS) for style in env.windows.styles.names]
    return _stage_of_latents(env, policy).play(tour, order.most_steps)


def _assess_direction(held: Held[DirectingEnv], policy: Policy) -> dict[str, Any]:
    env, everyone = held.task, torch.arange(held.count)
    asked = env.travelling[everyone % len(env.travelling)]
    env.start_at(everyone, env.repertoire.of_styles(asked, env.generator, other=True))
    env.assign(everyone, asked)
    played = journey(env, held.holding(policy))
    samples = [_directed(env, played, n, int(style)) for n, style in enumerate(asked)]
    styles = [
        {"style": env.repertoire.styles.names[style]} | means(samples[n :: len(env.travelling)])
        for n, style in enumerate(env.travelling[: env.count])
    ]
    return means(samples) | {"styles": styles}


def _directed(env: DirectingEnv, played: Episodes, episode: int, style: int) -> Samples:
    samples, qpos = commanded(env.sim.character, played, episode), played.motion(episode)[0]
    recognised = env.repertoire.recogniser(qpos) == style
    samples["recognised"] = recognised
    if "reached" in played.notes:
        in_style = np.zeros(TARGETS, bool)
        for n, (start, stop) in enumerate(pairwise([0, *endings(played, episode)])):
            windows = recognised[min(start, len(recognised) - 1) : max(stop - SPAN, start + 1)]
            in_style[n] = windows.mean() > 0.5
        samples |= {"reached": samples["success"], "success": in_style & samples["success"]}
    return samples


def _stage_of_direction(held: Held[DirectingEnv], policy: Policy) -> Stage:
    env = held.task
    return Stage(Puppet(env.sim, env.repertoire, env.mover, env.generator.initial_seed()), policy)


def _perform_direction(held: Held[DirectingEnv], policy: Policy, order: Order) -> Performance:
    steps = min(round(FPS * (REACH.seconds[1] + REACH.spare_seconds)), order.most_steps)
    episode = roam(held.task, held.holding(policy), max(steps, order.steps))
    return simulated(held.task, episode, None, None)


LATENTS = Trials(
    _assess_latents,
    _perform_latents,
    lambda figures: [figures["survival"] + figures["controllability"]],
    study=_study_latents,
    stage=_stage_of_latents,
    cases=lambda env: len(env.windows.styles.names),
)
DIRECTION = Trials(
    _assess_direction,
    _perform_direction,
    lambda figures: [
        figures["survival"]
        + figures["recognised"]
        + figures.get("success", -figures["velocity_error"])
    ],
    stage=_stage_of_direction,
    cases=lambda held: len(held.task.travelling),
)
