"""Charts of a CALM run's latent space, and of its styles' confusion matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.render.plots.charts import chart, png

_LONGEST_LABEL = 24
_LISTED = 10
"""Styles in the legend. The colours repeat after so many."""
_POINTS, _STEPS = 600, 100


def plot_confusion(styles: Sequence[Any]) -> bytes:
    """A PNG of the confusion matrix between commanded and classified styles."""
    shares = {row["style"]: row["seen_as"] for row in styles}
    rows, columns = list(shares), list(next(iter(shares.values())))
    table = np.array([list(row.values()) for row in shares.values()])
    side = min(3 + 0.5 * len(rows), 20)
    figure = chart(side + 1, side)
    axes = figure.add_subplot(xlabel="recognised as", ylabel="asked for")
    axes.imshow(table, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(columns)), map(_label, columns), rotation=45, ha="right")
    axes.set_yticks(range(len(rows)), map(_label, rows))
    for row, column in np.argwhere(table >= 0.005):
        share = table[row, column]
        colour = "white" if share > 0.6 else "black"
        axes.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour, size=9)
    return png(figure)


def plot_latents(latents: Floats, styles: Ints, recorded: Bools, names: Sequence[str]) -> bytes:
    """A PNG of latents (windows, size) embedded in 2D. Those of bent clips are drawn faintly."""
    firsts = np.unique(np.where(recorded, styles, -1), return_index=True)[1]
    shown = np.union1d(firsts, np.linspace(0, len(latents) - 1, _POINTS).astype(int))
    points, styles, recorded = _embed(latents[shown]), styles[shown], recorded[shown]
    figure, (xs, ys) = chart(7, 6), points.T
    axes = figure.add_subplot(title="Latents, by multidimensional scaling", aspect="equal")
    handles = []
    for number in range(len(names)):
        own, colour = styles == number, f"C{number % _LISTED}"
        axes.scatter(
            xs[own & ~recorded], ys[own & ~recorded], s=10, c=colour, alpha=0.15, linewidths=0
        )
        own &= recorded
        handles.append(axes.scatter(xs[own], ys[own], s=16, c=colour, linewidths=0))
    figure.legend(handles[:_LISTED], list(map(_label, names[:_LISTED])), loc="outside right center")
    return png(figure)


def _embed(latents: Floats) -> Floats:
    """Embed in 2D by SMACOF. PCA would overlap clusters that are all about equally far apart."""
    wanted, centred = cdist(latents, latents), latents - latents.mean(axis=0)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -2:]
    for _ in range(_STEPS):
        ratios = wanted / cdist(points, points).clip(min=1e-9)
        points = (ratios.sum(axis=1)[:, None] * points - ratios @ points) / len(points)
    return np.asarray(points)


def _label(text: str) -> str:
    """Shorten a name, and escape dollar signs, which would start a formula in Matplotlib."""
    return text[:_LONGEST_LABEL].replace("$", r"\$")
