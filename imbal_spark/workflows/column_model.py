"""A small model that predicts the rare class from one column alone, for the search for leaks.

The column becomes one number a row: a category becomes its level's share of rare rows, and a number is put on a
compressed scale. A tree of a few leaves then learns which ranges of that number are rare.

Executors score with these models, so this module imports nothing of Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from imbal_spark._utils.arrays import Bools, Floats, Ints

_MAX_LEAVES = 8
"""A leak is a simple rule. A deeper tree would learn what a real model does from one rich measurement."""

_TIE_BREAK = 1e-12
"""What one percentile adds to a score. It is small enough to keep the order of the leaves."""

_MISSING = -1000
"""Stands for a missing number. The arcsinh of a feature is above -100, so one split sets the missing values apart."""


@dataclass(frozen=True)
class FeatureColumn:
    """One category or one number, which may be inside an array or a vector."""

    name: str
    """The user's column."""
    positions: slice
    """Where it is in the feature matrix: a category's one-hot columns, or a number's one column."""
    levels: Sequence[object] | None
    """A category's levels, where None is the level of empty cells. A number has none."""


@dataclass(frozen=True)
class ColumnModel:
    """A tree on one column."""

    column: FeatureColumn
    level_shares: Floats | None
    """For a category: the share of rare rows, by level number."""
    tree: DecisionTreeClassifier
    direction: float
    """1 if the rare rows have the higher values, and -1 otherwise."""
    percentiles: Floats
    """The percentiles of the rare rows' values times `direction`."""

    @classmethod
    def fit(cls, column: FeatureColumn, x: Floats, is_rare: Bools, weight: Floats) -> "ColumnModel":
        """Fit on the column's part of the feature matrix `x`."""
        block = x[:, column.positions]
        level_shares = None
        if column.levels is not None:
            level_shares = _rare_share_by_level(column.levels, block, is_rare, weight)
        values = _as_one_number(block, level_shares)

        tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=_MAX_LEAVES)
        tree.fit(values[:, None], is_rare, sample_weight=weight)
        direction = 1.0 if np.median(values[is_rare]) >= np.median(values[~is_rare]) else -1.0
        percentiles = np.percentile(direction * values[is_rare], range(100))
        return cls(column, level_shares, tree, direction, percentiles)

    def score(self, x: Floats) -> Floats:
        """Return the share of rare rows in each row's leaf.

        Within a leaf the value itself ranks the rows, which makes up for there being so few leaves.
        """
        values = _as_one_number(x[:, self.column.positions], self.level_shares)
        leaf_share = self.tree.predict_proba(values[:, None])[:, 1]
        percentile = np.searchsorted(self.percentiles, self.direction * values, side="right")
        return leaf_share + _TIE_BREAK * percentile


def _rare_share_by_level(levels: Sequence[object], one_hot: Floats, is_rare: Bools, weight: Floats) -> Floats:
    """A level that the sample lacks, such as a new refund reason, gets the share of all cells that are not empty."""
    level_numbers = _level_numbers(one_hot)
    n_levels = one_hot.shape[1] + 1
    total_weight = np.bincount(level_numbers, weight, minlength=n_levels)
    rare_weight = np.bincount(level_numbers, weight * is_rare, minlength=n_levels)

    is_filled = np.array([True, *(level is not None for level in levels)])
    share_of_filled = rare_weight[is_filled].sum() / (total_weight[is_filled].sum() or 1)
    return np.divide(rare_weight, total_weight, out=np.full(n_levels, share_of_filled), where=total_weight > 0)


def _as_one_number(block: Floats, level_shares: Floats | None) -> Floats:
    if level_shares is None:
        return np.nan_to_num(np.arcsinh(block[:, 0]), nan=_MISSING)
    return level_shares[_level_numbers(block)]


def _level_numbers(one_hot: Floats) -> Ints:
    """Number the levels from 1. A level that the encoder does not know is 0."""
    return (one_hot @ np.arange(1, one_hot.shape[1] + 1)).astype(np.int64)
