"""How well episodes imitate their clips. docs/evaluation.md defines each figure."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import FPS, local_positions
from mocaptk.character.soles import at_contact, sole
from mocaptk.envs.episodes import Episodes
from mocaptk.envs.imitation import ImitationEnv
from mocaptk.motion.rotations import length

_PLANTED_HEIGHT = 0.01  # metres
_PLANTED_SPEED = 0.7  # m/s: a foot that brushes the floor in mid-swing is much faster
_SWING_FRAMES = 3
_GAIT_SPEED = 0.2  # m/s: a clip slower than this is no gait


def measure(env: ImitationEnv, episodes: Episodes) -> dict[str, Any]:
    """Means over all frames up to each episode's end, or over episodes where a figure is theirs."""
    character, clips = env.sim.character, env.library.clips
    by_frame, by_episode = defaultdict(list), defaultdict(list)
    gaits, poses = {}, {}
    for number in np.unique(episodes.clips):
        clip = clips[number]
        reference = clip.play(0, clip.frames + _SWING_FRAMES)
        gaits[number] = _gait(character, reference.qpos, reference.qvel)
        poses[number] = local_positions(character, reference.qpos[: clip.frames])

    for episode, number in enumerate(episodes.clips):
        frames = episodes.steps[episode] + 1
        qpos, qvel = episodes.qpos[episode, :frames], episodes.qvel[episode, :frames]
        gait = _gait(character, qpos, qvel)
        for key, values in gait.items():
            by_frame[key].append(values)
        for key in ("speed", "cadence"):
            by_frame[f"reference_{key}"].append(np.full(frames, _mean([gaits[number][key]])))
        distances = _distances(local_positions(character, qpos[1:]), poses[number])
        by_episode["coverage_error_mm"].append(1000 * distances.min(axis=0).mean())
        if env.follows_time:
            wanted = clips[number].play(episodes.first_frames[episode], frames).qpos
            misses = _around_root(character, qpos[1:]) - _around_root(character, wanted[1:])
            by_frame["pose_error_mm"].append(1000 * length(misses).mean(axis=1))
            by_episode["root_height_error_mm"].append(1000 * np.abs(qpos - wanted)[:, 2].max())
        else:
            by_frame["pose_error_mm"].append(1000 * distances.min(axis=1))

    figures: dict[str, Any] = {"survival": float(episodes.survived.mean())}
    figures |= {key: _mean(parts) for key, parts in by_frame.items()}
    figures |= {key: float(np.mean(values)) for key, values in by_episode.items()}
    return figures | {"learned": is_learned(figures)}


def is_learned(figures: dict[str, Any]) -> bool:
    """It stays up and, where the clip is a gait, keeps its speed and cadence."""
    keeps_pace = figures["reference_speed"] < _GAIT_SPEED or all(
        abs(figures[key] - figures[f"reference_{key}"]) <= 0.1 * figures[f"reference_{key}"]
        for key in ("speed", "cadence")
    )
    return bool(figures["survival"] >= 0.95 and keeps_pace)


def _gait(character: Character, qpos: Floats, qvel: Floats) -> dict[str, Floats]:
    """Samples whose means are the speed, the cadence and the foot slide."""
    heights, speeds = _feet(character, qpos, qvel)
    planted = (heights < _PLANTED_HEIGHT) & (speeds < _PLANTED_SPEED)
    return {
        "speed": length(np.diff(qpos[:, :2], axis=0)) * FPS,
        "cadence": _landings(planted).sum(axis=1) * float(FPS),
        "foot_slide": speeds[heights <= 0],
    }


def _feet(character: Character, qpos: Floats, qvel: Floats) -> tuple[Floats, Floats]:
    """(frames, 2) each: the height of each foot's lowest point, and its speed along the floor."""
    instant = 1e-5
    later = qpos + instant * np.insert(qvel, 3, 0, axis=1)
    root = Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
    later[:, 3:7] = (root * Rotation.from_rotvec(instant * qvel[:, 3:6])).as_quat(scalar_first=True)
    bodies = character.place(np.stack([qpos, later]))
    speeds = []
    for foot in character.feet:
        now, then = sole(
            character, foot, bodies.positions[:, :, foot], bodies.orientations[:, :, foot]
        )
        speeds.append(length(at_contact(now[..., 2], then - now)[:, :2]) / instant)
    return bodies.clearance[0][:, character.feet], np.stack(speeds, axis=1)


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


def _mean(parts: list[Floats]) -> float:
    values = np.concatenate(parts)
    return float(values.mean()) if len(values) else 0.0
