"""A random forest in which each tree sees its own balanced draw (Chen, Liaw and Breiman, 2004)."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from imbal_spark._utils.arrays import Floats, Matrix

_SEED_LIMIT = 2**31
"""scikit-learn's estimators take seeds below this."""


class BalancedForest(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier for the classes 0 and 1. `ratio` is that of minority to majority rows in a draw."""

    def __init__(self, tree: Any, n_trees: int, ratio: float, replacement: bool, random_state: int = 0) -> None:
        self.tree = tree
        self.n_trees = n_trees
        self.ratio = ratio
        self.replacement = replacement
        self.random_state = random_state

    def fit(self, x: Matrix, y: np.ndarray, sample_weight: Floats | None = None) -> "BalancedForest":
        random = np.random.default_rng(self.random_state)
        minority, majority = sorted((np.flatnonzero(y == label) for label in (0, 1)), key=len)
        n_majority = min(len(majority), round(len(minority) / self.ratio))
        self.classes_ = np.arange(2)
        self.estimators_ = []
        for _ in range(self.n_trees):
            drawn = np.append(
                random.choice(minority, len(minority), replace=self.replacement),
                random.choice(majority, n_majority, replace=self.replacement),
            )
            tree = clone(self.tree)
            seeds = [name for name in tree.get_params() if name.endswith("random_state")]
            tree.set_params(**dict.fromkeys(seeds, int(random.integers(_SEED_LIMIT))))
            weights = {} if sample_weight is None else {"sample_weight": sample_weight[drawn]}
            self.estimators_.append(tree.fit(x[drawn], y[drawn], **weights))
        return self

    def predict_proba(self, x: Matrix) -> Floats:
        return np.mean([tree.predict_proba(x) for tree in self.estimators_], axis=0)
