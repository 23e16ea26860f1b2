"""How well episodes imitate their clips. docs/evaluation.md defines each figure."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.character.character import Character
from mocaptk.character.reference import FPS, local_positions
from mocaptk.character.soles import feet
from mocaptk.envs.imitation import ImitationEnv
from mocaptk.motion.rotations import length, turns_over
from mocaptk.trials.episodes import TARGETS, Episodes

_PLANTED_HEIGHT = 0.01  # metres
_TOUCHING = 0.002  # metres
_PLANTED_SPEED = 0.7  # m/s: a foot that brushes the floor in mid-swing is much faster
_SWING_FRAMES = 3
_GAIT_SPEED = 0.2  # m/s: a clip slower than this is no gait
_FEAT = 0.15  # metres: a lesser rise is neither a jump nor a kick
_HEIGHT_SHARE = 0.8

Samples = dict[str, ArrayLike]
"""Of one episode: for each figure, a value or one for each frame."""


def measure(env: ImitationEnv, episodes: Episodes) -> dict[str, Any]:
    """Figures for all episodes and, in `clips`, for each clip."""
    groups = {
        env.library.clips[number].name: _samples(env, episodes, number)
        for number in np.unique(episodes.clips)
    }
    rows = [
        {"clip": name, "episodes": len(group), **_summary(group)} for name, group in groups.items()
    ]
    return _summary([samples for group in groups.values() for samples in group]) | {"clips": rows}


def _summary(episodes: list[Samples]) -> dict[str, Any]:
    figures: dict[str, Any] = means(episodes)
    return figures | {"learned": is_learned(figures)}


def means(episodes: list[Samples]) -> dict[str, float]:
    """So a figure with a sample a frame counts every frame alike, and otherwise every episode."""
    return {key: _mean(np.hstack([samples[key] for samples in episodes])) for key in episodes[0]}


def _samples(env: ImitationEnv, episodes: Episodes, number: int) -> list[Samples]:
    """Of each episode on one clip."""
    character, clip = env.sim.character, env.library.clips[number]
    reference = clip.play(0, clip.frames + _SWING_FRAMES)
    own = means([gait(character, reference.qpos, reference.qvel)])
    poses = local_positions(character, reference.qpos[: clip.frames])
    results = []
    for episode in np.flatnonzero(episodes.clips == number).tolist():
        frames, survived = episodes.steps[episode] + 1, episodes.survived[episode]
        qpos, qvel = episodes.motion(episode)
        samples = lasted(episodes, episode) | gait(character, qpos, qvel)
        samples |= {f"reference_{key}": np.full(frames, own[key]) for key in ("speed", "cadence")}
        distances = _distances(local_positions(character, qpos[1:]), poses)
        samples["coverage_error_mm"] = 1000 * distances.min(axis=0).mean()
        samples["pose_error_mm"] = 1000 * distances.min(axis=1)
        if env.follows_time:
            wanted = clip.play(episodes.first_frames[episode], frames).qpos
            samples |= tracking_errors(character, qpos[1:], wanted[1:])
            samples["completed"] = survived and _is_performed(character, qpos, wanted)
        results.append(samples)
    return results


def lasted(episodes: Episodes, episode: int) -> Samples:
    return {
        "survival": episodes.survived[episode],
        "episode_seconds": episodes.steps[episode] / FPS,
    }


def commanded(character: Character, episodes: Episodes, episode: int) -> Samples:
    """Of an episode that had a goal."""
    qpos, qvel = episodes.motion(episode)
    command = episodes.notes["command"][episode, : len(qpos) - 1]
    samples = lasted(episodes, episode) | {
        "velocity_error": np.abs(np.diff(qpos[:, :2] @ (1, 1j)) * FPS - command),
        "commanded_speed": np.abs(command),
    }
    if "reached" in episodes.notes:
        reached = episodes.notes["reached"][episode, 1:][endings(episodes, episode)]
        samples["success"] = np.pad(reached, (0, TARGETS - len(reached)))
    return samples | gait(character, qpos, qvel)


def endings(episodes: Episodes, episode: int) -> Ints:
    """The steps at which a target was reached or missed."""
    ended = episodes.notes["reached"][episode] | episodes.notes["missed"][episode]
    return np.flatnonzero(ended[1 : episodes.steps[episode] + 1])


def tracking_errors(character: Character, qpos: Floats, wanted: Floats) -> Samples:
    misses = _around_root(character, qpos) - _around_root(character, wanted)
    return {
        "pose_error_mm": 1000 * length(misses).mean(axis=1),
        "root_height_error_mm": 1000 * np.abs(qpos - wanted)[:, 2].max(),
    }


def _is_performed(character: Character, qpos: Floats, wanted: Floats) -> bool:
    """It turns over if it should. Otherwise the root and each foot rise nearly as they should."""

    if turns_over(wanted[:, 3:7]):
        return turns_over(qpos[:, 3:7])

    def rises(poses: Floats) -> Floats:
        lifts = character.place(poses).clearance[:, character.feet].max(axis=0)
        return np.append(poses[:, 2].max() - poses[0, 2], lifts)

    due = rises(wanted)
    return bool(((rises(qpos) >= _HEIGHT_SHARE * due) | (due < _FEAT)).all())


def is_learned(figures: dict[str, Any]) -> bool:
    """It stays up and, where the clip is a gait, keeps its speed and cadence."""
    keeps_pace = figures["reference_speed"] < _GAIT_SPEED or all(
        abs(figures[key] - figures[f"reference_{key}"]) <= 0.1 * figures[f"reference_{key}"]
        for key in ("speed", "cadence")
    )
    return bool(figures["survival"] >= 0.95 and keeps_pace)


def gait(character: Character, qpos: Floats, qvel: Floats) -> Samples:
    """Samples whose means are the speed, the cadence and the foot slide."""
    heights, speeds = feet(character, qpos, qvel)
    planted = (heights < _PLANTED_HEIGHT) & (speeds < _PLANTED_SPEED)
    return {
        "speed": length(np.diff(qpos[:, :2], axis=0)) * FPS,
        "cadence": _landings(planted).sum(axis=1) * float(FPS),
        "foot_slide": speeds[heights <= 0],
    }


def footfalls(character: Character, qpos: Floats, qvel: Floats) -> tuple[Bools, list[Ints]]:
    """Whether each foot or its toes are on the floor, (frames, 2), and when each foot lands."""
    heights, speeds = feet(character, qpos, qvel)
    landed = _landings((heights < _PLANTED_HEIGHT) & (speeds < _PLANTED_SPEED))
    parents, clearance = character.tree.parents, character.place(qpos).clearance
    toes = [clearance[:, parents == foot].min(axis=1, initial=np.inf) for foot in character.feet]
    touching = np.minimum(heights, np.transpose(toes)) < _TOUCHING
    return touching, [_SWING_FRAMES + np.flatnonzero(side) for side in landed.T]


def _landings(planted: Bools) -> Bools:
    """Where a foot is planted after a swing. The first few frames cannot tell, and are left out."""
    landed = planted[_SWING_FRAMES:].copy()
    for back in range(1, _SWING_FRAMES + 1):
        landed &= ~planted[_SWING_FRAMES - back :][: len(landed)]
    return landed


def _around_root(character: Character, qpos: Floats) -> Floats:
    return character.place(qpos).positions - qpos[:, None, :3]


def _distances(these: Floats, those: Floats) -> Floats:
    """Mean body distance between every pose in (n, bodies, 3) and every one in (m, bodies, 3)."""
    bodies = these.shape[1]
    return np.asarray(sum(cdist(these[:, b], those[:, b]) for b in range(bodies)) / bodies)


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else 0.0
