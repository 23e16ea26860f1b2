"""Charts of a gait's muscle activations, and of its recovery from pushes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mocaptk.render.plots.charts import chart, png

_COLUMNS = 8
_SIDES = {"l": "left", "r": "right"}


def plot_activations(rows: Sequence[Mapping[str, Any]], stance: float) -> bytes:
    """A PNG with a panel for each pair of muscles, over the cycle of its own leg."""
    pairs: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        name, _, side = row["muscle"].rpartition("_")
        pairs.setdefault(name, {})[side] = row["activation"]
    lines = -(-len(pairs) // _COLUMNS)
    figure = chart(1.7 * _COLUMNS, 1.5 * lines + 0.6)
    panels = figure.subplots(lines, _COLUMNS, sharex=True, sharey=True, squeeze=False)
    for axes, (name, sides) in zip(panels.flat, pairs.items(), strict=False):
        axes.axvspan(0, 100 * stance, color="0.92")
        for side, curve in sorted(sides.items()):
            axes.plot(np.linspace(0, 100, len(curve) + 1), [*curve, curve[0]], label=_SIDES[side])
        axes.set(title=name, xlim=(0, 100), ylim=(0, 1))
    figure.legend(handles=panels[0, 0].lines, loc="outside upper right", ncols=2)
    figure.supxlabel("% of the gait cycle, from the foot's landing. Stance is shaded.")
    figure.supylabel("activation")
    return png(figure)


def plot_pushes(table: Mapping[str, Any]) -> bytes:
    """A PNG of survival by a push's impulse and direction."""
    impulses, survival = np.array(table["impulses"]), np.array(table["survival"])
    angles = np.radians(table["directions_deg"])
    figure = chart(10, 4.6)
    axes: Any = figure.add_subplot(1, 2, 1, projection="polar", title="Pushed towards (N s)")
    half = np.pi / len(angles)
    edges = np.concatenate([[0], (impulses[1:] + impulses[:-1]) / 2, impulses[-1:]])
    fine = np.linspace(-half, 2 * np.pi - half, 8 * len(angles) + 1)
    mesh = axes.pcolormesh(fine, edges, survival.repeat(8, axis=1), cmap="Blues", vmin=0, vmax=1)
    medians = table["median_impulses"]
    axes.plot([*angles, angles[0]], [*medians, medians[0]], "C1.-")
    axes.set_theta_zero_location("N")
    axes.set_thetagrids([0, 90, 180, 270], ["front", "left", "back", "right"])
    figure.colorbar(mesh, label="survival", shrink=0.8)
    axes = figure.add_subplot(1, 2, 2, xlabel="impulse (N s)", ylabel="survival", ylim=(0, 1.02))
    axes.plot(impulses, survival.mean(axis=1), ".-")
    axes.axhline(0.5, color="C1", linewidth=1)
    axes.grid(alpha=0.3)
    return png(figure)
