"""How faithful and how physical a reference is."""

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.flight import AIRBORNE, TOO_HEAVY, apparent_gravity
from mocaptk.character.reference import Reference
from mocaptk.character.soles import at_contact, sole
from mocaptk.motion.rotations import length, unit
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
"""A clip with a figure above its limit is worth a look before training on it."""

_AT_LIMIT = 1e-3  # radians


def assess(character: Character, source: Source, reference: Reference) -> dict[str, float]:
    """The figures of `QUALITY_LIMITS`. docs/retargeting.md defines them."""
    bodies, angles = character.place(reference.qpos), reference.qpos[:, 7:]
    directions = []
    for at, anatomy in ((bodies.positions, character.anatomy), (source.positions, source.anatomy)):
        joints = at[:, [limb[:3] for limb in anatomy.limbs[: len(character.anatomy.limbs)]]]
        directions.append(unit(np.diff(joints, axis=2)))
    errors = np.arccos(np.clip(np.sum(directions[0] * directions[1], axis=-1), -1, 1))

    slides: list[Floats] = [np.zeros(0)]
    for foot, planted in zip(character.feet, reference.contacts.T, strict=True):
        points = sole(character, foot, bodies.positions[:, foot], bodies.orientations[:, foot])
        if (stays := planted[1:] & planted[:-1]).any():
            slips = at_contact((points[1:] + points[:-1])[..., 2] / 2, np.diff(points, axis=0))
            slides.append(length(slips[stays, :2]) * reference.fps)
    slide = np.concatenate(slides)

    accelerations = np.diff(reference.qpos[:, :3], 2, axis=0) * reference.fps**2
    grounded = np.flatnonzero([True, *(bodies.clearance.min(axis=1) < AIRBORNE), True])
    margins = np.minimum(angles - character.limits[:, 0], character.limits[:, 1] - angles)
    return {
        "limb_error_deg": float(np.degrees(errors.mean())),
        "foot_slide": float(slide.mean()) if len(slide) else 0.0,
        "penetration_mm": 1000 * max(0.0, -float(bodies.clearance.min())),
        "time_at_limits": float(np.mean(margins[:, character.driven] < _AT_LIMIT)),
        "peak_acceleration": float(length(accelerations).max(initial=0)),
        "longest_flight": float(np.diff(grounded).max() - 1) / reference.fps,
        "gravity": apparent_gravity(character, reference),
    }
