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
from mocaptk.envs.episodes import Episodes, record, roam
from mocaptk.envs.held import Held
from mocaptk.envs.imitation import EPISODE_STEPS
from mocaptk.envs.latent import LatentEnv
from mocaptk.envs.metrics import Samples, commanded, gait, lasted, means
from mocaptk.envs.protocol import Policy
from mocaptk.envs.recognition import SPAN
from mocaptk.envs.stage import Stage
from mocaptk.envs.trials import Order, Trials, simulated
from mocaptk.formats.script import Step

SETTLING, JUDGED = 2 * FPS, 4 * FPS
"""Frames that a character has to take up a style, and then over which it is recognised."""
TARGETS = 2
"""In each episode of a director's evaluation."""
_EVERY = 3
"""Frames between the windows that are recognised."""
_TOUR_SECONDS = 3.0


def _assess_latents(env: LatentEnv, policy: Policy) -> dict[str, Any]:
    switching, known, character = roam(env, policy), env.windows, env.sim.character
    samples = [
        lasted(switching, n) | gait(character, *switching.motion(n)) for n in range(env.count)
    ]
    asked = torch.arange(env.count) % len(known.styles.names)
    played = _hold(env, policy, asked, asked)
    confusion, outcomes = _confusion(env, played, asked), [*known.styles.names, "a fall"]
    own_speeds = known.by_style(env.library.qvel[:, :2].norm(dim=1))
    styles = []
    for style, shares in enumerate(confusion):
        motions = (played.motion(n)[1] for n in range(style, env.count, len(own_speeds)))
        styles.append(
            {"style": known.styles.names[style], "recognised": float(shares[style])}
            | means([{"speed": np.abs(qvel[SETTLING:, :2] @ (1, 1j))} for qvel in motions])
            | {"reference_speed": float(own_speeds[style])}
            | {"seen_as": dict(zip(outcomes, shares.tolist(), strict=True))}
        )
    return means(samples) | {
        "reference_speed": float(own_speeds.mean()),
        "controllability": float(confusion.diagonal().mean()),
        "least_controllability": float(confusion.diagonal().min()),
        "styles": styles,
    }


def _study_latents(env: LatentEnv, policy: Policy) -> dict[str, Any]:
    asked = torch.arange(env.count) % len(env.windows.styles.names)
    played = _hold(env, policy, asked, asked[torch.randperm(env.count, generator=env.generator)])
    shares = _confusion(env, played, asked).diagonal()
    return {
        "shuffled_controllability": float(shares.mean()),
        "shuffled_least_controllability": float(shares.min()),
        "shuffled_survival": float(played.survived.mean()),
        "classifier_accuracy": env.windows.recogniser.accuracy(),
    }


def _hold(env: LatentEnv, policy: Policy, asked: Tensor, given: Tensor) -> Episodes:
    """From a pose of another style than is `asked` for, keep to a latent of the one `given`."""
    env.start_at(torch.arange(env.count), env.windows.of_styles(asked, env.generator, other=True))
    env.hold(env.windows.of_styles(given, env.generator))
    return record(env, policy, lambda taken: taken >= SETTLING + JUDGED)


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
    ended = torch.zeros(env.count)

    def is_over(taken: Tensor) -> Tensor:
        notes = env.notes()
        if "reached" not in notes:
            return taken >= EPISODE_STEPS
        return ended.add_((notes["reached"] | notes["missed"]) & (taken > 0)) >= TARGETS

    played = record(env, held.holding(policy), is_over)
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
        reached, missed = (
            played.notes[key][episode, 1 : len(qpos)] for key in ("reached", "missed")
        )
        arrivals, successes = np.zeros((2, TARGETS), bool)
        for n, (start, stop) in enumerate(pairwise([0, *np.flatnonzero(reached | missed)])):
            journey = recognised[min(start, len(recognised) - 1) : max(stop - SPAN, start + 1)]
            arrivals[n], successes[n] = reached[stop], reached[stop] and journey.mean() > 0.5
        samples |= {"reached": arrivals, "success": successes}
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
)
