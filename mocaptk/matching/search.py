"""Exact nearest-neighbour search, as plain arrays that a store can keep ready-built."""

from typing import NamedTuple

import numpy as np

from mocaptk.arrays import Floats, Ints, compiled

LEAF = 32
"""Rows per leaf. They are stored by column, so that SIMD compares many at once."""
FAN = 16
"""Children per node, stored likewise. A node stands for four levels of a binary KD-tree."""
SCAN_ROWS = 200
"""Up to this many rows, brute force is faster than the tree."""

_FAR = 1e15  # pads the last leaf and nodes: no query comes near, and its square is still finite
_BLOCK = 9  # columns between checks for an early exit from a leaf


class Search(NamedTuple):
    """A KD-tree over the rows' principal axes, with a tight box around each subtree.

    The rotation changes no distance, but it lets axis-aligned cuts and boxes follow the data.
    """

    centre: Floats
    axes: Floats
    """(columns, columns) principal axes, by decreasing variance."""
    order: Ints
    """(rows,) the original row of each slot in the leaves."""
    leaves: Floats
    """(leaves, columns, LEAF)."""
    boxes: Floats
    """(nodes, 2, columns, FAN): the low and the high corner of each child. The root is last."""
    children: Ints
    """(nodes,) the number of the first child, counting the leaves and then the nodes."""

    @classmethod
    def over(cls, rows: Floats) -> "Search":
        """Build the tree for a table (rows, columns)."""
        centre = rows.mean(axis=0, dtype=float)
        sample = rows[:: len(rows) // 50_000 + 1] - centre
        axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1].copy()
        blocks = np.array_split(rows, len(rows) // 50_000 + 1)
        rotated = np.concatenate([((block - centre) @ axes).astype(np.float32) for block in blocks])
        order = np.arange(len(rows))
        _partition(rotated, order)
        leaves = _grouped(rotated, LEAF, _FAR)
        low, high = leaves.min(axis=2), np.maximum.reduceat(rotated, range(0, len(rows), LEAF))
        boxes: list[Floats] = []
        children, first = [], 0
        while not boxes or len(low) > 1:
            level = np.stack([_grouped(low, FAN, _FAR), _grouped(high, FAN, -_FAR)], axis=1)
            boxes.append(level)
            children.append(first + FAN * np.arange(len(level)))
            first += len(low)
            low, high = level[:, 0].min(axis=2), level[:, 1].max(axis=2)
        return cls(centre, axes, order, leaves, np.concatenate(boxes), np.concatenate(children))

    def nearest(self, queries: Floats, count: int = 1) -> tuple[Floats, Ints]:
        """Distances and row numbers, (queries, count) each, nearest first."""
        method = _scan if len(self.order) <= SCAN_ROWS else _descend
        rotated = ((queries - self.centre) @ self.axes).astype(np.float32)
        shape = len(queries), min(count, len(self.order))
        squares, slots = np.full(shape, _FAR**2 / 2, np.float32), np.zeros(shape, np.int64)
        method(self, rotated, squares, slots)
        return np.sqrt(squares), self.order[slots]


def _partition(rows: Floats, order: Ints) -> None:
    """Sort both in place, so that every aligned run of LEAF x 2^n rows is a subtree."""
    if len(rows) <= LEAF:
        return
    cut = LEAF << ((len(rows) - 1) // LEAF).bit_length() - 1
    widest = rows[:: len(rows) // 256 + 1].var(axis=0).argmax()
    halves = rows[:, widest].argpartition(cut)
    rows[:], order[:] = rows.take(halves, axis=0), order[halves]
    _partition(rows[:cut], order[:cut])
    _partition(rows[cut:], order[cut:])


def _grouped(rows: Floats, size: int, filler: float) -> Floats:
    """(rows, columns) to (groups, columns, size)."""
    padded = np.pad(rows, [(0, -len(rows) % size), (0, 0)], constant_values=filler)
    return np.ascontiguousarray(padded.reshape(-1, size, rows.shape[1]).swapaxes(1, 2))


@compiled
def _scan(search: Search, queries: Floats, squares: Floats, slots: Ints) -> None:
    sums = np.empty(LEAF, np.float32)
    for n in range(len(queries)):
        for leaf in range(len(search.leaves)):
            _visit(search.leaves, leaf, queries[n], sums, squares[n], slots[n])


@compiled
def _descend(search: Search, queries: Floats, squares: Floats, slots: Ints) -> None:
    """Search depth first, nearest child first, and prune boxes beyond the worst neighbour yet."""
    leaves, boxes = search.leaves, search.boxes
    sums, gaps = np.empty(LEAF, np.float32), np.empty(FAN, np.float32)
    stack, bounds = np.empty(16 * FAN, np.int64), np.empty(16 * FAN, np.float32)
    for n in range(len(queries)):
        query, best, found = queries[n], squares[n], slots[n]
        stack[0], bounds[0], top = len(leaves) + len(boxes) - 1, 0, 1
        while top:
            top -= 1
            if bounds[top] >= best[-1]:
                continue
            node = stack[top] - len(leaves)
            if node < 0:
                _visit(leaves, stack[top], query, sums, best, found)
                continue
            gaps[:] = 0
            for column in range(len(query)):
                value, low, high = query[column], boxes[node, 0, column], boxes[node, 1, column]
                for child in range(len(gaps)):
                    gap = max(low[child] - value, value - high[child])
                    gap = gap + abs(gap)  # twice the gap, or 0 inside: `max` would be a branch
                    gaps[child] += gap * gap
            bottom = top
            for child in range(FAN):
                bound = gaps[child] / 4
                if bound < best[-1]:
                    at, top = top, top + 1
                    while at > bottom and bounds[at - 1] < bound:
                        stack[at], bounds[at] = stack[at - 1], bounds[at - 1]
                        at -= 1
                    stack[at], bounds[at] = search.children[node] + child, bound


@compiled
def _visit(
    leaves: Floats, leaf: int, query: Floats, sums: Floats, best: Floats, found: Ints
) -> None:
    """Merge a leaf's rows into the sorted squared distances `best` and their slots `found`."""
    sums[:] = 0
    worst = best[-1]
    for start in range(0, len(query), _BLOCK):
        for column in range(start, min(start + _BLOCK, len(query))):
            value = query[column]
            for row in range(len(sums)):
                difference = leaves[leaf, column, row] - value
                sums[row] += difference * difference
        candidates = 0
        for row in range(len(sums)):
            candidates += sums[row] < worst
        if not candidates:
            return
    for row in range(LEAF):
        if sums[row] < best[-1]:
            at = len(best) - 1
            while at and best[at - 1] > sums[row]:
                best[at], found[at] = best[at - 1], found[at - 1]
                at -= 1
            best[at], found[at] = sums[row], leaf * LEAF + row
