"""How much each feature of a row contributes to the output of a tree.

A small tree gets exact SHAP values (Lundberg and others, 2020). If only some of a row's features are known, the row
follows its own way at their splits, and divides at the others as the training rows did. A feature's value is its
Shapley value in that game. Take one leaf, and for each feature j on the way to it let `z[j]` be the share of the
training rows that pass j's splits, and `o[j]` be 1 if the row passes them, or else 0. The leaf then gives feature i

    value * (o[i] - z[i]) * (the integral from 0 to 1 of the product, over all j but i, of t * o[j] + (1 - t) * z[j]).

That product is a polynomial in t, so a few points of Gauss-Legendre quadrature give the integral exactly. Rows that
take the same side at every split have the same values, which are worked out once.

That work grows with the leaves, and would take hours for a forest of deep trees. In a large tree, each split on the
row's way therefore credits its feature with the change in the tree's mean output (Saabas, 2014). Either way, the
contributions and the base value add up to the output.

Array code: no Spark.
"""

from functools import cache

import numpy as np

from imbal_spark._learning.trees import count_leaves, find_leaves, goes_left
from imbal_spark._utils.arrays import Bools, Floats, Ints

_MAX_EXACT_LEAVES = 64
"""The sides that a row takes at the splits of such a tree fit one 64-bit integer."""

_TERMS_PER_STEP = 1 << 20
"""Terms of the integrals that are worked out together, in 8 MB."""

_MIN_COVER = 1e-12
"""Boosting can leave a node next to no weight, and the integrand is divided by shares of it."""


class TreeExplainer:
    """Explains one tree of `trees.NODE`s."""

    def __init__(self, tree: np.ndarray, covers: Floats) -> None:
        """`covers` has the training rows that reached each node."""
        is_leaf = tree["feature"] < 0
        self._tree = tree
        self._splits = np.flatnonzero(~is_leaf)
        self._parent = np.zeros(len(tree), np.int64)
        self._parent[tree["left"][self._splits]] = self._splits
        self._parent[tree["right"][self._splits]] = self._splits

        leaf_covers = np.maximum(covers, _MIN_COVER)
        self._covers = self._sum_over_leaves(leaf_covers)
        self._means = self._sum_over_leaves(leaf_covers * tree["value"]) / self._covers
        self.base_value = float(self._means[0])
        """The mean output over the training rows."""
        self.features, self._slot_of_split = np.unique(tree["feature"][self._splits], return_inverse=True)
        """The features that the tree uses. A feature's *slot* is its position among them."""

    def contributions(self, x: Floats) -> Floats:
        """A row for each of `features`, and a column for each row of `x`, which has only those features."""
        if count_leaves(self._tree) > _MAX_EXACT_LEAVES:
            return self._follow_paths(x)
        splits = self._tree[self._splits]
        is_left = goes_left(x.T[self._slot_of_split], splits["threshold"][:, None], splits["missing_left"][:, None])
        bits = 1 << np.arange(len(splits))
        _, first_rows, pattern_of_row = np.unique(bits @ is_left, return_index=True, return_inverse=True)
        return self._shapley_values(is_left[:, first_rows].T).T.take(pattern_of_row, axis=1)

    def _sum_over_leaves(self, values: Floats) -> Floats:
        """For each node, the sum of the values of the leaves at or below it."""
        sums = values.tolist()
        left, right = self._tree["left"].tolist(), self._tree["right"].tolist()
        for split in self._splits[::-1].tolist():  # A child comes after its parent.
            sums[split] = sums[left[split]] + sums[right[split]]
        return np.array(sums)

    def _shapley_values(self, is_left: Bools) -> Floats:
        """The values by slot, for each row of `is_left`, which has a column for each split."""
        leaf_of_term, slot_of_term, shares, needed_sides = self._terms()
        sides = np.hstack([is_left, ~is_left])
        passes = (~sides).astype(float) @ needed_sides == 0

        depth = np.bincount(leaf_of_term).max()
        points, weights = _quadrature((depth + 1) // 2)
        if_failed = np.outer(shares, 1 - points)
        if_passed = if_failed + points
        # As a sum of logarithms, each leaf's product is one matrix product for all rows.
        in_leaf = leaf_of_term[:, None] == np.arange(leaf_of_term.max() + 1)
        log_gains = (np.log(if_passed / if_failed)[:, None, :] * in_leaf[:, :, None]).reshape(len(shares), -1)
        log_products_if_all_fail = (in_leaf.T @ np.log(if_failed)).ravel()

        leaf_values = self._tree["value"][self._tree["feature"] < 0][leaf_of_term]
        # Either way a term is linear in its leaf's products, so its factors are laid out like `log_gains`.
        factors = [
            ((leaf_values * (o - shares))[:, None] * weights / own)[:, None, :] * in_leaf[:, :, None]
            for o, own in ((0, if_failed), (1, if_passed))
        ]
        failed_factors, passed_factors = (each.reshape(len(shares), -1).T for each in factors)
        in_slot = slot_of_term[:, None] == np.arange(len(self.features))

        values = []
        rows_per_step = max(1, _TERMS_PER_STEP // max(log_gains.shape))
        for start in range(0, len(passes), rows_per_step):
            step = passes[start : start + rows_per_step]
            products = np.exp(step @ log_gains + log_products_if_all_fail)
            values.append(np.where(step, products @ passed_factors, products @ failed_factors) @ in_slot)
        return np.vstack(values)

    def _terms(self) -> tuple[Ints, Ints, Floats, Floats]:
        """A *term* is a leaf and a feature on the way to it. Return each one's leaf, slot, share `z` and sides.

        The sides have a column for each term, and a row for the left side of each split and then for each right side.
        """
        n_splits = len(self._splits)
        number_of_split = dict(zip(self._splits.tolist(), range(n_splits), strict=True))
        parent, left, slots = self._parent.tolist(), self._tree["left"].tolist(), self._slot_of_split.tolist()
        step_shares = (self._covers / self._covers[self._parent]).tolist()

        terms: dict[tuple[int, int], int] = {}
        steps = []
        for leaf, node in enumerate(np.flatnonzero(self._tree["feature"] < 0).tolist()):
            while node:
                split = number_of_split[parent[node]]
                term = terms.setdefault((leaf, slots[split]), len(terms))
                steps.append((term, split if left[parent[node]] == node else n_splits + split, step_shares[node]))
                node = parent[node]

        term_of_step, side_of_step, share_of_step = map(np.array, zip(*steps, strict=True))
        shares = np.ones(len(terms))
        np.multiply.at(shares, term_of_step, share_of_step)
        needed_sides = np.zeros((2 * n_splits, len(terms)))
        needed_sides[side_of_step, term_of_step] = 1
        leaf_of_term, slot_of_term = np.array(list(terms)).T
        return leaf_of_term, slot_of_term, shares, needed_sides

    def _follow_paths(self, x: Floats) -> Floats:
        """Walk from each row's leaf up to the root."""
        narrowed = self._tree.copy()
        narrowed["feature"][self._splits] = self._slot_of_split
        values = np.zeros((len(self.features), len(x)))
        rows = np.arange(len(x))
        node = find_leaves(narrowed, x)
        while len(rows):
            parent = self._parent[node]
            values[narrowed["feature"][parent], rows] += self._means[node] - self._means[parent]
            rows = rows[parent > 0]
            node = parent[parent > 0]
        return values


@cache
def _quadrature(n_points: int) -> tuple[Floats, Floats]:
    """Points from 0 to 1 and their weights, which integrate any polynomial of a degree below `2 * n_points`."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2
