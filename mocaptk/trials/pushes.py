"""How hard a push a policy survives, from each side."""

from typing import Any

import numpy as np
import torch
from scipy.optimize import isotonic_regression
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.reference import FPS
from mocaptk.envs.imitation import ImitationEnv
from mocaptk.envs.protocol import Policy
from mocaptk.envs.pushes import forces
from mocaptk.errors import InputError
from mocaptk.trials.episodes import record

DIRECTIONS = 8
SPEEDS = (0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0)
"""m/s. A sweep's impulses are these times the character's mass."""
CASES = DIRECTIONS * len(SPEEDS)
_SETTLING, _RECOVERY = FPS, 3 * FPS


def sweep(env: ImitationEnv, policy: Policy) -> dict[str, Any]:
    """Of a fresh task with a multiple of CASES episodes, each pushed once after a second or two."""
    clip = env.library.clips[0]
    if not clip.loop and clip.frames <= 2 * _SETTLING + _RECOVERY:
        raise InputError(
            f"{clip.name} ends before a push could be recovered from. For --pushes, give --clips "
            f"one that loops or lasts over {(2 * _SETTLING + _RECOVERY) / FPS:g} s."
        )
    mass = float(env.sim.character.model.body_mass.sum())
    strengths = np.round(mass * np.array(SPEEDS), 1)
    angles = torch.arange(DIRECTIONS) * (2 * torch.pi / DIRECTIONS)
    cases = (torch.as_tensor(strengths).float()[:, None] * torch.exp(1j * angles)).flatten()
    impulses = cases.repeat(env.count // CASES)
    when = _SETTLING + torch.randint(FPS, (env.count,), generator=env.generator)
    env.start_trials(torch.zeros(env.count, dtype=torch.long), 2 * _SETTLING + _RECOVERY)

    def push(taken: Tensor) -> Tensor:
        impulses.mul_(torch.exp(1j * env.sensed.heading * (taken == when)))
        env.sim.push(forces(impulses, taken - when))
        return taken >= when + _RECOVERY

    survival = record(env, policy, push).survived.reshape(-1, len(SPEEDS), DIRECTIONS).mean(axis=0)
    table = {
        "clip": clip.name,
        "impulses": strengths.tolist(),
        "directions_deg": [360 * n / DIRECTIONS for n in range(DIRECTIONS)],
        "survival": survival.tolist(),
        "median_impulses": [median_impulse(strengths, each) for each in survival.T],
    }
    return {"median_impulse": median_impulse(strengths, survival.mean(axis=1)), "pushes": table}


def median_impulse(impulses: Floats, survival: Floats) -> float:
    """Where survival falls through a half, once it is made to fall steadily."""
    falling = isotonic_regression(survival, increasing=False).x
    kept = int((falling >= 0.5).sum())
    if kept in (0, len(impulses)):
        return float(impulses[max(kept - 1, 0)])
    return float(np.interp(0.5, falling[[kept, kept - 1]], impulses[[kept, kept - 1]]))
