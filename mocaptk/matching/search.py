"""Exact nearest-neighbour search over features."""

import numpy as np
from scipy.spatial import KDTree

from mocaptk.arrays import Floats, Ints


class Search:
    """A KD-tree over the rows' principal axes.

    The turn changes no distance, but it lets the tree's axis-aligned cuts follow the data.
    """

    def __init__(self, rows: Floats) -> None:
        centred = rows - rows.mean(axis=0)
        self._axes = np.linalg.eigh(centred.T.astype(float) @ centred)[1]
        self._tree = KDTree(rows @ self._axes, balanced_tree=False)

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Distances and row numbers, (queries, count) each, nearest first."""
        ranks = range(1, min(count, self._tree.n) + 1)
        distances, rows = self._tree.query(queries @ self._axes, k=ranks)
        return distances, rows
