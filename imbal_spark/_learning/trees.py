"""Sums of decision trees, scored in NumPy.

Small trees are scored by leaf masks (QuickScorer; Lucchese and others, 2015). Number a tree's leaves from the left, and
give each a bit of a mask. A split that sends a row right rules out the leaves of its left side, and the row ends in the
first leaf that no split rules out. The thresholds of a feature cut its values into intervals, and a table gives the
mask that all the feature's splits leave in each interval. So a row costs one look-up for each feature, for many trees
at once. A tree with more leaves than a mask has bits is walked from its root.

Array code: no Spark.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from imbal_spark._utils.arrays import Bools, Floats, Ints, Matrix, expand_runs, run_offsets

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

_MASK_TYPES = {8: np.uint8, 16: np.uint16, 32: np.uint32}
"""By the number of leaves that they hold. A group of trees takes the narrowest that serves, as it is the quickest."""

_TREES_PER_GROUP = 256
"""A group's tables have a row for each threshold and a column for each tree, so they grow with its size squared."""

_MASKS_PER_STEP = 1 << 17
"""Rows times trees that are scored together: enough to hide NumPy's overhead, and few enough to stay in the cache."""

_DENSE_VALUES_PER_STEP = 1 << 21
"""Sparse rows are made dense a few at a time, in 16 MB."""

_FLOAT32_FRACTION_BITS = 23
"""In an IEEE 754 single, the exponent stands above this many bits."""

_FLOAT32_EXPONENT_BIAS = 127
"""An IEEE 754 single stores its exponent plus this number."""


class Forest:
    """The sum of the trees' leaf values. A row's sum does not depend on the rows beside it."""

    def __init__(self, trees: Sequence[np.ndarray]) -> None:
        self._trees = trees
        small_trees = [tree for tree in trees if count_leaves(tree) <= max(_MASK_TYPES)]
        self._large_trees = [tree for tree in trees if count_leaves(tree) > max(_MASK_TYPES)]
        thresholds = _thresholds_by_feature(small_trees)
        # NaN sorts above infinity, into an interval of its own.
        self._interval_ends = {feature: np.append(each, np.inf) for feature, each in thresholds.items()}
        self._groups = [
            _TreeGroup.of(small_trees[start : start + _TREES_PER_GROUP], thresholds)
            for start in range(0, len(small_trees), _TREES_PER_GROUP)
        ]

    def predict(self, x: Matrix) -> Floats:
        if not sparse.issparse(x):
            return self._predict_dense(x)
        narrowed, features = self._on_used_features
        x = x[:, features]
        rows_per_step = max(1, _DENSE_VALUES_PER_STEP // len(features))
        steps = (x[start : start + rows_per_step].toarray() for start in range(0, x.shape[0], rows_per_step))
        return np.concatenate([np.empty(0), *map(narrowed._predict_dense, steps)])

    @cached_property
    def _on_used_features(self) -> tuple["Forest", Ints]:
        """The same trees for a matrix of only the features that they use, and those features."""
        all_features = np.concatenate([[0], *(tree["feature"] for tree in self._trees)])
        features = np.unique(all_features[all_features >= 0])
        renumbered = [tree.copy() for tree in self._trees]
        for tree in renumbered:
            tree["feature"] = np.where(tree["feature"] < 0, -1, np.searchsorted(features, tree["feature"]))
        return Forest(renumbered), features

    def _predict_dense(self, x: Floats) -> Floats:
        intervals = np.empty((len(self._interval_ends), len(x)), np.int64)
        for position, (feature, ends) in enumerate(self._interval_ends.items()):
            intervals[position] = ends.searchsorted(x[:, feature])
        total = np.zeros(len(x))
        for group in self._groups:
            group.add_leaf_values(intervals, total)
        for tree in self._large_trees:
            total += tree["value"][find_leaves(tree, x)]
        return total


def count_leaves(tree: np.ndarray) -> int:
    return (len(tree) + 1) // 2


def _thresholds_by_feature(trees: Sequence[np.ndarray]) -> dict[int, Floats]:
    nodes = np.concatenate([np.empty(0, NODE), *trees])
    features = np.unique(nodes["feature"][nodes["feature"] >= 0]).tolist()
    return {feature: np.unique(nodes["threshold"][nodes["feature"] == feature]) for feature in features}


@dataclass(frozen=True)
class _NumberedNodes:
    """The nodes of several trees in one array, with the leaves of each tree numbered from the left."""

    nodes: np.ndarray
    tree: Ints
    """The tree that each node belongs to."""
    first_leaf: Ints
    """The number of the leftmost leaf at or below each node."""
    left_leaves: Ints
    """How many leaves lie on the left side of each split."""

    @classmethod
    def of(cls, trees: Sequence[np.ndarray], max_depth: int) -> "_NumberedNodes":
        sizes = np.array([len(tree) for tree in trees])
        nodes = np.concatenate(trees)
        tree, _ = expand_runs(sizes)
        splits = np.flatnonzero(nodes["feature"] >= 0)
        roots = run_offsets(sizes)[tree[splits]]
        left = nodes["left"][splits] + roots
        right = nodes["right"][splits] + roots

        # Each pass settles one more level: the counts from the leaves up, and then the numbers from the root down.
        leaves_below = np.ones(len(nodes), np.int64)
        for _ in range(max_depth):
            leaves_below[splits] = leaves_below[left] + leaves_below[right]
        first_leaf = np.zeros(len(nodes), np.int64)
        for _ in range(max_depth):
            first_leaf[left] = first_leaf[splits]
            first_leaf[right] = first_leaf[splits] + leaves_below[left]

        left_leaves = np.zeros(len(nodes), np.int64)
        left_leaves[splits] = leaves_below[left]
        return cls(nodes, tree, first_leaf, left_leaves)


@dataclass(frozen=True)
class _MaskTable:
    """The leaves that one feature's splits leave possible."""

    masks: np.ndarray
    """A column for each tree, and a row for each interval between the group's thresholds. The last row is for NaN."""
    row_of_interval: Ints
    """The row for each interval between the thresholds of the whole forest, which are finer."""

    @classmethod
    def of(
        cls, numbered: _NumberedNodes, feature: int, full_masks: np.ndarray, forest_thresholds: Floats
    ) -> "_MaskTable":
        splits = np.flatnonzero(numbered.nodes["feature"] == feature)
        tree = numbered.tree[splits]
        left_side = ((1 << numbered.left_leaves[splits]) - 1) << numbered.first_leaf[splits]
        without_left_side = (~left_side).astype(full_masks.dtype)

        thresholds, threshold_index = np.unique(numbered.nodes["threshold"][splits], return_inverse=True)
        top_row = len(thresholds)
        nan_row = top_row + 1
        masks = np.tile(full_masks, (nan_row + 1, 1))
        # A split sends the interval just above its threshold to the right, and so all higher intervals too.
        np.bitwise_and.at(masks, (threshold_index + 1, tree), without_left_side)
        masks[:nan_row] = np.bitwise_and.accumulate(masks[:nan_row])
        nan_goes_right = ~numbered.nodes["missing_left"][splits]
        np.bitwise_and.at(masks[nan_row], tree[nan_goes_right], without_left_side[nan_goes_right])
        return cls(masks, np.append(np.searchsorted(thresholds, forest_thresholds), [top_row, nan_row]))


@dataclass(frozen=True)
class _TreeGroup:
    """Small trees that are scored together."""

    features: Ints
    """The positions, among the forest's features, of those that these trees use."""
    masks: np.ndarray
    """The `_MaskTable.masks` of those features, one below the other."""
    row_of_interval: Ints
    """Their `_MaskTable.row_of_interval`, end to end, as rows of `masks`."""
    first_intervals: Ints
    """Where each feature begins in `row_of_interval`."""
    values: Floats
    """By tree and leaf. With masks of one byte it is by tree and mask, which saves finding the first leaf."""

    @classmethod
    def of(cls, trees: Sequence[np.ndarray], forest_thresholds: Mapping[int, Floats]) -> "_TreeGroup":
        max_leaves = max(map(count_leaves, trees))
        bits = min(bits for bits in _MASK_TYPES if bits >= max_leaves)
        mask_type = _MASK_TYPES[bits]
        full_masks = np.full(len(trees), (1 << bits) - 1, mask_type)

        numbered = _NumberedNodes.of(trees, max_depth=bits)
        is_leaf = numbered.nodes["feature"] < 0
        features = np.unique(numbered.nodes["feature"][~is_leaf]).tolist()
        tables = [_MaskTable.of(numbered, feature, full_masks, forest_thresholds[feature]) for feature in features]
        first_rows = run_offsets(np.array([len(table.masks) for table in tables], np.int64))
        rows = [table.row_of_interval + first for table, first in zip(tables, first_rows, strict=True)]

        values = np.zeros((len(trees), bits))
        values[numbered.tree[is_leaf], numbered.first_leaf[is_leaf]] = numbered.nodes["value"][is_leaf]
        if mask_type is np.uint8:
            every_mask = np.maximum(np.arange(1 << bits), 1).astype(np.uint8)  # No row has the mask 0.
            values = np.ascontiguousarray(values[:, _lowest_set_bit(every_mask)])
        return cls(
            features=np.searchsorted(list(forest_thresholds), features),
            masks=np.vstack([np.empty((0, len(trees)), mask_type), *(table.masks for table in tables)]),
            row_of_interval=np.concatenate([np.empty(0, np.int64), *rows]),
            first_intervals=run_offsets(np.array([len(each) for each in rows], np.int64)),
            values=values,
        )

    def add_leaf_values(self, intervals: Ints, total: Floats) -> None:
        """Add the trees' values to `total`, in place. `intervals` has a row for each feature of the forest."""
        n_trees, values_per_tree = self.values.shape
        tree_offsets = np.arange(n_trees) * values_per_tree
        rows_per_step = _MASKS_PER_STEP // n_trees
        for start in range(0, len(total), rows_per_step):
            rows = slice(start, start + rows_per_step)
            masks = self._masks_of(intervals[self.features, rows])
            value_index = masks if masks.dtype == np.uint8 else _lowest_set_bit(masks)
            total[rows] += self.values.take(value_index + tree_offsets).sum(axis=1)

    def _masks_of(self, intervals: Ints) -> np.ndarray:
        """Each row's mask in each tree. A few rows look up all their features at once, which saves calls of NumPy."""
        mask_rows = self.row_of_interval.take(intervals + self.first_intervals[:, None])
        if mask_rows.size * len(self.values) <= _MASKS_PER_STEP:
            return np.bitwise_and.reduce(self.masks.take(mask_rows, axis=0), axis=0)
        masks = self.masks.take(mask_rows[0], axis=0)
        for rows_of_feature in mask_rows[1:]:
            masks &= self.masks.take(rows_of_feature, axis=0)
        return masks


def _lowest_set_bit(masks: np.ndarray) -> np.ndarray:
    """The position of each mask's lowest set bit, read from the exponent that this bit has as a float."""
    lowest_bit = (masks & -masks).astype(np.float32)
    return (lowest_bit.view(np.int32) >> _FLOAT32_FRACTION_BITS) - _FLOAT32_EXPONENT_BIAS


def goes_left(values: Floats, threshold: Floats, missing_left: Bools) -> Bools:
    return (values <= threshold) | (np.isnan(values) & missing_left)


def find_leaves(tree: np.ndarray, x: Floats) -> Ints:
    """The node in which each row ends. All rows that have not reached a leaf move down one level at a time."""
    feature = np.ascontiguousarray(tree["feature"])
    threshold = np.ascontiguousarray(tree["threshold"])
    missing_left = np.ascontiguousarray(tree["missing_left"])
    right_and_left_child = np.column_stack([tree["right"], tree["left"]]).ravel()

    last_node = np.zeros(len(x), np.int64)
    rows = np.arange(len(x))
    node = last_node.copy()
    while len(rows):
        is_left = goes_left(x[rows, feature[node]], threshold[node], missing_left[node])
        node = right_and_left_child[2 * node + is_left]
        last_node[rows] = node
        is_split = feature[node] >= 0
        rows = rows[is_split]
        node = node[is_split]
    return last_node
