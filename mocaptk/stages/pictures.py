"""The pictures that an evaluation leaves in a run's folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mocaptk import files
from mocaptk.envs.latent import LatentEnv
from mocaptk.errors import MocaptkError
from mocaptk.render.gait_charts import plot_activations, plot_pushes
from mocaptk.render.styles import plot_confusion, plot_latents
from mocaptk.stages import progress
from mocaptk.stages.kinds import ACTIVATIONS, CONFUSION, LATENTS, PUSHES


def draw(folder: Path, env: Any, figures: dict[str, Any]) -> list[str]:
    """Returns their paths."""
    pictures = {folder / name: picture for name, picture in _pictures(env, figures)}
    try:
        for path, picture in pictures.items():
            files.write(path, picture)
    except MocaptkError as error:
        progress.say(f"warning: no pictures were written. {error}")
        return []
    return list(map(str, pictures))


def _pictures(env: Any, figures: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
    if isinstance(env, LatentEnv):
        known = env.windows
        points = [
            each.numpy(force=True) for each in (known.latents, known.style, known.is_recorded)
        ]
        yield CONFUSION, plot_confusion({row["style"]: row["seen_as"] for row in figures["styles"]})
        yield LATENTS, plot_latents(points[0], points[1], points[2], known.styles.names)
    if "muscles" in figures:
        yield ACTIVATIONS, plot_activations(figures["muscles"], figures["stance"])
    if "pushes" in figures:
        yield PUSHES, plot_pushes(figures["pushes"])
