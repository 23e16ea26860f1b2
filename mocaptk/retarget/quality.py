"""Metrics of how faithful and how physical a reference is, and the warning for each."""

from collections.abc import Callable, Mapping
from typing import SupportsFloat

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.flight import AIRBORNE, TOO_HEAVY, apparent_gravity, stretches
from mocaptk.character.reference import Reference
from mocaptk.character.soles import slips, sole
from mocaptk.motion.rotations import length, unit
from mocaptk.retarget.smoothing import acceleration
from mocaptk.retarget.source import Source

QUALITY_LIMITS = {
    "limb_error_deg": 10.0,
    "foot_slide": 0.05,
    "penetration_mm": 10.0,
    "time_at_limits": 0.1,
    "peak_acceleration": 200.0,
    "longest_flight": 1.2,
    "gravity": TOO_HEAVY,
}
"""A clip with a metric above its limit is worth a look before training on it."""

LEAVE_OUT = "leave that part out with `train --clips NAME@START:STOP`"

_WARNINGS = {
    "limb_error_deg": "The limbs point {value:.0f} degrees away from the recording's on average"
    "{when}. Check the rig and the up axis that `mocaptk inspect FILE` shows, and correct them "
    "with --rig or --up. If they are right, the character's joints cannot make these poses.",
    "foot_slide": "Planted feet slide at {value:.2f} m/s on average{when}. Check that the legs do "
    f"not cross there in the recording, or {LEAVE_OUT}.",
    "penetration_mm": "The body goes up to {value:.0f} mm under the floor{when}. "
    f"Check the recording there, or {LEAVE_OUT}.",
    "time_at_limits": "The joints spend {value:.0%} of their time at a limit{when}. Check the rig "
    "that `mocaptk inspect FILE` shows, or widen the character's joint ranges.",
    "peak_acceleration": "The root jerks at up to {value:.0f} m/s^2{when}, which no body can do. "
    f"Check the frame rate (--fps), smooth the recording there, or {LEAVE_OUT}.",
    "longest_flight": "The body is off the floor for {value:.1f} s. Stairs, a slope or a seat? "
    f"Only a flat floor is simulated, so {LEAVE_OUT}.",
    "gravity": "Jumps fall at {value:.1f} g, so the frame rate is too high. Correct it with --fps.",
}
_OF_JOINT_ANGLES = {
    "foot_slide": "Planted feet slide at {value:.2f} m/s on average{when}, as they do in the file. "
    "A policy that keeps its grip will stray from the clip's path.",
    "time_at_limits": "The joints spend {value:.0%} of their time at a limit{when}. Check that the "
    "clip was made for this model.",
}
_OF_FLIGHT = ("longest_flight", "gravity")
_AT_LIMIT = 1e-3  # radians


def explain(
    quality: Mapping[str, float],
    worst: Mapping[str, float] | None = None,
    wording: Mapping[str, str] | None = None,
) -> list[str]:
    """A warning for each metric that is over its limit, with the time at which it is `worst`."""
    texts = {**_WARNINGS, **(wording or {})}
    return [
        texts[key].format(value=value, when=f", most at {worst[key]:.1f} s" if worst else "")
        for key, value in quality.items()
        if value > QUALITY_LIMITS[key]
    ]


def measure(
    character: Character, source: Source | None, reference: Reference
) -> tuple[dict[str, float], list[str]]:
    """The metrics of `QUALITY_LIMITS`, which docs/retargeting.md defines, and their warnings.

    With a `source`, flight and gravity get none, since `diagnose` tells their causes apart.
    A clip in a robot's own joint angles has no source, and so no limb error.
    """
    bodies, angles, fps = character.place(reference.qpos), reference.qpos[:, 7:], reference.fps
    errors = _limb_errors(character, bodies.positions, source) if source else np.zeros(1)

    slides, held = np.zeros(reference.frames), reference.contacts[1:] & reference.contacts[:-1]
    for foot, is_held in zip(character.feet, held.T, strict=True):
        points = sole(character, foot, bodies.positions[:, foot], bodies.orientations[:, foot])
        slides[1:] += length(slips(points)) * is_held * fps

    lowest = bodies.clearance.min(axis=1)
    margins = np.minimum(angles - character.limits[:, 0], character.limits[:, 1] - angles)
    by_frame: dict[str, tuple[Floats, Callable[[Floats], SupportsFloat]]] = {
        "limb_error_deg": (np.degrees(errors), np.mean),
        "foot_slide": (slides / max(held.sum(), 1), np.sum),
        "penetration_mm": (1000 * np.maximum(-lowest, 0), np.max),
        "time_at_limits": (np.mean(margins[:, character.driven] < _AT_LIMIT, axis=1), np.mean),
        "peak_acceleration": (acceleration(reference.qpos[:, :3], fps), np.max),
    }
    quality = {key: float(total(values)) for key, (values, total) in by_frame.items()}
    worst = {key: each[0].argmax() / fps for key, each in by_frame.items()}
    warnings = explain(quality, worst, {} if source else _OF_JOINT_ANGLES)
    flights = [run.stop - run.start for run in stretches(lowest >= AIRBORNE)]
    quality["longest_flight"] = max(flights, default=0) / fps
    quality["gravity"] = apparent_gravity(character, bodies, fps)
    return quality, warnings + explain({} if source else {key: quality[key] for key in _OF_FLIGHT})


def _limb_errors(character: Character, positions: Floats, source: Source) -> Floats:
    """(frames,) the mean angle in radians between the character's bones and the source's."""
    directions = []
    for at, anatomy in ((positions, character.anatomy), (source.positions, source.anatomy)):
        joints = at[:, [limb[:3] for limb in anatomy.limbs[: len(character.anatomy.limbs)]]]
        directions.append(unit(np.diff(joints, axis=2)))
    cosines = np.vecdot(directions[0], directions[1]).clip(-1, 1)
    return np.asarray(np.arccos(cosines).mean(axis=(1, 2)))
