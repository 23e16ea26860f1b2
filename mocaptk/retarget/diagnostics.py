"""Names what no body on a flat floor can perform: a wrong frame rate, stairs, slopes and seats."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.flight import AIRBORNE, TOO_HEAVY, centre_of_mass, fall, stretches
from mocaptk.character.kinematics import Bodies
from mocaptk.character.reference import Reference
from mocaptk.character.soles import sole
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import length, unit
from mocaptk.retarget.quality import LEAVE_OUT, QUALITY_LIMITS
from mocaptk.retarget.source import Source

_USUAL_RATES = np.array([24, 30, 60, 120, 240])
_TOO_LIGHT = 0.4  # g
_SWING = 0.47
"""Seconds. A leg swings like a pendulum, so in a full stride at any speed it takes about this."""
_SWINGS = {1.3: (0.31, 0.86), 0.9: (0.28, 1.05)}
"""By the least stride, in leg lengths: swing times beyond those of CMU's and ACCAD's takes."""
_WALKING_REACH, _RUNNING_REACH = 0.42, 0.32
"""Seconds in which a foot goes from furthest behind the hips to furthest ahead of them."""
_QUICKEST_REACH = 0.15  # seconds
_SPRINT = 6  # leg lengths a second
_STAIRS = 0.3  # the least rise over run
_STILL = 0.15  # m/s
_FLAT_FLOOR = f"Only a flat floor is simulated, so {LEAVE_OUT}."


def diagnose(
    character: Character,
    source: Source,
    aimed: Floats,
    reference: Reference,
    quality: Mapping[str, float],
) -> Iterator[str]:
    """Warnings. `aimed` is the reference's poses before they were put on the floor."""
    fps, recorded, bodies = reference.fps, character.place(aimed), character.place(reference.qpos)
    lift = np.ptp(reference.qpos[:, 2] - aimed[:, 2])
    if (unit(source.anatomy.upright(source.positions))[:, 2] < 0.3).all():
        yield "The body lies down or is upside down throughout. If it should stand, give --up."
    elif source.locked[1] and lift > AIRBORNE:
        yield (
            "The root never rises or falls, as in a clip that was exported in place, so its "
            "height was rebuilt from the feet. If there are jumps, export it with root motion."
        )
    elif wrong := _wrong_rate(character, source, recorded, bodies, reference, quality):
        evidence, speed, error = wrong
        likely = source.motion.fps / speed
        usual = _USUAL_RATES[np.abs(np.log(_USUAL_RATES / likely)).argmin()]
        yield (
            f"{evidence}, so {source.motion.fps:g} frames a second is probably too "
            f"{'fast' if speed > 1 else 'slow'}. "
            f"Try --fps {usual if abs(usual / likely - 1) < error else round(likely)}."
        )
    elif raised := _raised(character, bodies, fps) or _supported(character, bodies, fps):
        yield f"{raised} {_FLAT_FLOOR}"
    elif lift > 0.3 * character.anatomy.leg_length:
        floor = aimed[:, 2] - reference.qpos[:, 2]
        first, last = sorted([int(floor.argmin()), int(floor.argmax())])
        yield (
            f"The floor changes height by {lift:.1f} m {_span(first, last, fps)}, "
            "as on a slope or with a drifting suit. It was flattened, since only a flat floor is "
            f"simulated. If the slope matters, {LEAVE_OUT}."
        )


def _wrong_rate(
    character: Character,
    source: Source,
    recorded: Bodies,
    bodies: Bodies,
    reference: Reference,
    quality: Mapping[str, float],
) -> tuple[str, float, float] | None:
    """The evidence, how many times too fast the clip plays, and the relative error of that."""
    fps, size = reference.fps, character.anatomy.leg_length
    if (gravity := quality["gravity"]) > TOO_HEAVY:
        start = stretches(bodies.clearance.min(axis=1) > AIRBORNE, 5)[0].start
        return f"The jump at {start / fps:.1f} s falls at {gravity:.1f} g", gravity**0.5, 0.15

    # Grounding takes a slow jump for a drifting floor, so those are looked for before it.
    lowest = recorded.clearance.min(axis=1)
    for run in stretches(lowest > np.quantile(lowest, 0.2) + AIRBORNE, 0.4 * fps):
        if run.start and run.stop < len(lowest):
            heights = centre_of_mass(character, recorded)[run, 2]
            gravity, error = fall(heights, fps)
            drop = gravity * 9.81 * (len(heights) / fps) ** 2 / 8
            # The feet of someone who steps or sits on something do not follow the same arc.
            feet, wobble = fall(lowest[run], fps)
            is_flight = drop > 0.06 and error < 0.04 * drop and wobble < 0.15 * drop
            is_upright = (recorded.orientations[run, 0, 2, 2] > 0.7).all()
            if is_flight and is_upright and gravity < _TOO_LIGHT and 0.6 < feet / gravity < 2.5:
                return (
                    f"The jump at {run.start / fps:.1f} s falls at {gravity:.2f} g",
                    gravity**0.5,
                    0.15,
                )

    # Too fast a gait is blurred at the character's frame rate, so it is timed at its own.
    hurried = None
    if reaches := list(_reaches(source)):
        reach, travel = np.median(reaches, axis=0).tolist()
        usual = _RUNNING_REACH if travel > 0.85 else _WALKING_REACH
        evidence = f"Each leg swings forward in {reach:.2f} s, and not in about {usual} s"
        hurried = evidence, usual / reach, 0.4
        if reach < _QUICKEST_REACH and travel / reach > _SPRINT:
            return hurried

    # Kicks and cartwheels raise a foot, and do not count.
    at, strides = bodies.positions, []
    for foot, planted in zip(character.feet, reference.contacts.T, strict=True):
        is_low = character.anatomy.hips(at)[:, 2] - at[:, foot, 2] > 0.4 * size
        for run in stretches(~planted):
            if run.start and run.stop < len(planted) and is_low[run].all():
                stride = length(at[run.stop, foot] - at[run.start - 1, foot]) / size
                strides.append((stride, (run.stop - run.start + 1) / fps))
    for least, (shortest, longest) in _SWINGS.items():
        swings = [seconds for stride, seconds in strides if stride > least]
        if len(swings) < 2 or np.std(swings) > 0.15 * np.mean(swings):
            continue
        swing = float(np.median(swings))
        is_slow = min(swings) > longest and quality["longest_flight"] < 0.2 * swing
        if is_slow or max(swings) < shortest:
            evidence = f"Each leg swings through in {swing:.2f} s, and not in about {_SWING} s"
            is_confirmed = hurried and not is_slow and hurried[1] > 1.4
            return hurried if is_confirmed else (evidence, _SWING / swing, 0.4)
    return None


def _reaches(source: Source) -> Iterator[tuple[float, float]]:
    """For each long forward swing of a foot: its seconds, and the hips' travel in leg lengths."""
    body, at = source.anatomy, source.motion.positions
    hips, forward = body.hips(at), unit(body.forward(at))
    for leg in body.legs:
        ahead = np.vecdot(at[:, leg.end] - hips, forward) / body.leg_length
        # From each time that the foot is well behind the hips to the next that it is well ahead.
        middle = (ahead.min() + ahead.max()) / 2
        behind = stretches(ahead < middle - 0.2)
        before = stretches(ahead > middle + 0.2)
        for one, other in pairwise(sorted(behind + before, key=lambda run: run.start)):
            first, last = one.start + ahead[one].argmin(), other.start + ahead[other].argmax()
            if ahead[first] < middle < ahead[last] and first > 0 and last < len(at) - 1:
                travel = length(hips[last] - hips[first]) / body.leg_length
                yield float((last - first) / source.motion.fps), float(travel)


def _raised(character: Character, bodies: Bodies, fps: float) -> str | None:
    """What the body is on, in its longest time off the floor."""
    is_aloft = bodies.clearance.min(axis=1) >= AIRBORNE
    runs = stretches(is_aloft, QUALITY_LIMITS["longest_flight"] * fps + 0.5)
    if not runs:
        return None
    run = max(runs, key=lambda run: run.stop - run.start)
    feet = bodies.positions[run][:, character.feet]
    footprints = feet[length(rate(feet[..., :2], fps)) < 2 * _STILL]
    hips = character.anatomy.hips(bodies.positions[run])
    is_seated = (hips[:, 2] - feet[..., 2].min(axis=1) < 0.75 * character.anatomy.leg_length) & (
        length(rate(hips, fps)) < _STILL
    )
    if is_seated.mean() > 0.5:
        what = "sitting on a high seat"
    elif len(footprints) < 0.3 * len(feet):
        what = "hanging, riding or floating"
    elif np.ptp(footprints[:, 2]) < 2 * AIRBORNE:
        what = "standing on a step or a platform"
    else:
        low, high = footprints[[footprints[:, 2].argmin(), footprints[:, 2].argmax()]]
        is_steep = high[2] - low[2] > _STAIRS * length((high - low)[:2])
        what = "on stairs, a ladder or a steep slope" if is_steep else "on a slope or uneven ground"
    return f"The body is off the floor {_span(run.start, run.stop - 1, fps)}, as if {what}."


def _supported(character: Character, bodies: Bodies, fps: float) -> str | None:
    """When the body rests with its centre of mass beyond its feet, and on nothing else."""
    body, centre, at = character.anatomy, centre_of_mass(character, bodies), bodies.positions
    is_down = bodies.clearance < AIRBORNE
    ankles = np.any(
        [character.moved_by[leg.end] > character.moved_by[leg.middle] for leg in body.legs], axis=0
    )
    is_resting = ~is_down[:, ~character.moved_by[:, ankles].any(axis=1)].any(axis=1)
    is_resting &= (length(rate(centre, fps)) < _STILL) & is_down[:, character.feet].any(axis=1)
    if is_resting.sum() < fps:
        return None
    # The support lies wholly to one side of the centre of mass if some direction says so.
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    overhang = np.full((len(centre), len(angles)), np.inf)
    for foot in character.feet:
        down = is_resting & is_down[:, foot]
        points = centre[down, None] - sole(
            character, foot, at[down, foot], bodies.orientations[down, foot]
        )
        beyond = points[..., :2] @ np.array([np.cos(angles), np.sin(angles)])
        overhang[down] = np.minimum(overhang[down], beyond.min(axis=1))
    runs = stretches(is_resting & (overhang.max(axis=1) > 0.08 * body.leg_length), fps)
    if not runs:
        return None
    run = max(runs, key=lambda run: run.stop - run.start)
    pose = np.median(at[run], axis=0)
    hips = body.hips(pose)
    knees = (pose[[leg.middle for leg in body.legs]] - hips)[:, :2] @ body.forward(pose)[:2]
    is_seated = hips[2] < 0.95 * body.leg_length and knees.min() > 0
    what = "sitting on a seat" if is_seated else "leaning on something, or frozen in mid-step"
    return f"The weight is not over the feet {_span(run.start, run.stop - 1, fps)}, as if {what}."


def _span(first: int, last: int, fps: float) -> str:
    return f"from {first / fps:.1f} to {last / fps:.1f} s"
