"""Sums of decision trees, scored in NumPy.

Small trees are scored by leaf masks (QuickScorer; Lucchese and others, 2015). Number a tree's leaves from the left.
A split that sends a row right rules out the leaves of its left side, and the row ends in the first leaf that no split
rules out. For each feature, a table gives what all its splits rule out in each interval between its thresholds.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints, expand_runs, run_offsets

NODE = np.dtype(
    [
        ("feature", "<i4"),
        ("left", "<i4"),
        ("right", "<i4"),
        ("missing_left", "?"),
        ("threshold", "<f8"),
        ("value", "<f8"),
    ]
)
"""A tree is an array of nodes, the root first and each child after its parent. A leaf has the feature -1.

A row goes left if its value is at most the threshold, or if it is missing and `missing_left` is set.
"""

_TREES_AT_ONCE = 256
_CELLS_AT_ONCE = 1 << 17
_MASK_TYPES = ((8, np.uint8), (16, np.uint16), (32, np.uint32))


class Forest:
    """The sum of the trees' leaf values. A row's sum does not depend on the rows beside it."""

    def __init__(self, trees: Sequence[np.ndarray]) -> None:
        small = [tree for tree in trees if len(tree) < 2 * _MASK_TYPES[-1][0]]
        self._large = [tree for tree in trees if len(tree) >= 2 * _MASK_TYPES[-1][0]]
        nodes = np.concatenate([np.empty(0, NODE), *small])
        self._thresholds = {
            int(feature): np.unique(nodes["threshold"][nodes["feature"] == feature])
            for feature in np.unique(nodes["feature"])
            if feature >= 0
        }
        groups = range(0, len(small), _TREES_AT_ONCE)
        self._masks = [_Masks.of(small[start : start + _TREES_AT_ONCE], self._thresholds) for start in groups]

    def __call__(self, x: Floats) -> Floats:
        total, intervals = np.zeros(len(x)), {}
        for feature, thresholds in self._thresholds.items():
            # NaN sorts above infinity, into an interval of its own.
            intervals[feature] = np.searchsorted(np.append(thresholds, np.inf), np.ascontiguousarray(x[:, feature]))
        for masks in self._masks:
            masks.add(intervals, total)
        for tree in self._large:
            total += _walk(tree, x)
        return total


@dataclass(frozen=True)
class _Masks:
    tables: dict[int, tuple[Ints, np.ndarray]]
    """By feature: the table's row for each of the forest's intervals, and the table, with a column for each tree."""
    every_leaf: np.ndarray
    values: Floats
    """By tree and leaf. With up to 8 leaves, by tree and mask, which saves finding the first leaf."""

    @classmethod
    def of(cls, trees: Sequence[np.ndarray], thresholds: dict[int, Floats]) -> "_Masks":
        sizes = np.array([len(tree) for tree in trees])
        bits, dtype = next(kind for kind in _MASK_TYPES if sizes.max() < 2 * kind[0])
        nodes, tree = np.concatenate(trees), expand_runs(sizes)[0]
        left, right = (nodes[side] + run_offsets(sizes)[tree] for side in ("left", "right"))
        splits, leaves = np.flatnonzero(nodes["feature"] >= 0), np.flatnonzero(nodes["feature"] < 0)
        count, first = np.ones(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
        for _ in range(bits):
            count[splits] = count[left[splits]] + count[right[splits]]
        for _ in range(bits):
            first[left[splits]], first[right[splits]] = first[splits], first[splits] + count[left[splits]]

        values = np.zeros((len(trees), bits))
        values[tree[leaves], first[leaves]] = nodes["value"][leaves]
        every_leaf, tables = np.full(len(trees), np.iinfo(dtype).max, dtype), {}
        for feature in np.unique(nodes["feature"][splits]).tolist():
            mine = splits[nodes["feature"][splits] == feature]
            survivors = (~(((1 << count[left[mine]]) - 1) << first[mine])).astype(dtype)
            own, place = np.unique(nodes["threshold"][mine], return_inverse=True)
            table = np.tile(every_leaf, (len(own) + 2, 1))
            np.bitwise_and.at(table, (place + 1, tree[mine]), survivors)
            table[:-1] = np.bitwise_and.accumulate(table[:-1])
            goes_right = ~nodes["missing_left"][mine]
            np.bitwise_and.at(table[-1], tree[mine][goes_right], survivors[goes_right])
            tables[feature] = np.append(np.searchsorted(own, thresholds[feature]), [len(own), len(own) + 1]), table
        by_mask = values[:, _first_leaf(np.maximum(np.arange(256), 1).astype(np.uint8))]
        return cls(tables, every_leaf, np.ascontiguousarray(by_mask) if bits == 8 else values)

    def add(self, intervals: dict[int, Ints], total: Floats) -> None:
        lookups = [(rows.take(intervals[feature]), table) for feature, (rows, table) in self.tables.items()]
        offsets, step = np.arange(0, self.values.size, self.values.shape[1]), _CELLS_AT_ONCE // len(self.values)
        for start in range(0, len(total), step):
            part = total[start : start + step]
            masks = np.tile(self.every_leaf, (len(part), 1))
            for rows, table in lookups:
                masks &= table.take(rows[start : start + step], axis=0)
            leaves = masks if masks.dtype == np.uint8 else _first_leaf(masks)
            part += self.values.take(leaves + offsets).sum(axis=1)


def _first_leaf(masks: np.ndarray) -> np.ndarray:
    """The lowest set bit, read from the exponent that it has as a float."""
    return ((masks & -masks).astype(np.float32).view(np.int32) >> 23) - 127


def _walk(tree: np.ndarray, x: Floats) -> Floats:
    feature, threshold, missing_left = (
        np.ascontiguousarray(tree[name]) for name in ("feature", "threshold", "missing_left")
    )
    children = np.column_stack([tree["right"], tree["left"]]).ravel()
    ends = np.zeros(len(x), np.int64)
    rows, node = np.arange(len(x)), ends.copy()
    while len(rows):
        values = x[rows, feature[node]]
        node = children[2 * node + ((values <= threshold[node]) | (np.isnan(values) & missing_left[node]))]
        ends[rows] = node
        inner = feature[node] >= 0
        rows, node = rows[inner], node[inner]
    return tree["value"][ends]
