"""Fitted members as plain data, and the weighted mean of their margins.

Array code: no Spark.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from imbal_spark._learning.boosters import load_booster
from imbal_spark._learning.sigmoid import Sigmoid
from imbal_spark._learning.trees import Forest
from imbal_spark._utils.arrays import Floats, Matrix

Scorer = Callable[[Matrix], Floats]
"""A function from a feature matrix to a number for each row."""

BALANCED_SMOOTHING = 0.01
"""The smoothing of a member that was trained on balanced classes: one vote in a forest of 100 trees."""


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """What is done to the rows before a member sees them. An empty array turns its step off."""

    fill: Floats = field(default_factory=lambda: np.empty(0))
    """What stands in for a missing value in each column."""
    bounds: Floats = field(default_factory=lambda: np.empty((2, 0)))
    """The least and the greatest value of each column, as two rows."""

    def apply(self, x: Matrix) -> Matrix:
        """In a sparse matrix, only the stored values are changed."""
        if sparse.issparse(x):
            fill = self.fill[x.indices] if self.fill.size else self.fill
            bounds = self.bounds[:, x.indices] if self.bounds.size else self.bounds
            return sparse.csr_matrix((Preprocessing(fill, bounds).apply(x.data), x.indices, x.indptr), x.shape)
        if self.fill.size:
            x = np.where(np.isnan(x), self.fill, x)
        if self.bounds.size:
            x = np.clip(x, self.bounds[0], self.bounds[1])
        return x


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted estimator, in one of four forms.

    Its output is `bias` plus the sum of `trees`, or `bias` plus `coefficients` times the preprocessed row. A
    `booster` of LightGBM or XGBoost gives the output itself, and so does any other estimator, which is kept `pickled`.
    """

    is_probability: bool
    """Whether the output is a probability, rather than a margin."""
    bias: float = 0.0
    trees: Sequence[np.ndarray] = ()
    coefficients: Floats = field(default_factory=lambda: np.empty(0))
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    pickled: bytes = b""
    booster: bytes = b""
    """In the text format of its `library`."""
    library: str | None = None
    smoothing: float = BALANCED_SMOOTHING
    """Added to a probability and to its complement, which keeps the log-odds of 0 and 1 finite."""
    covers: Sequence[Floats] = ()
    """For each tree, the training rows that reached each node. Only reasons need them."""
    center: Floats = field(default_factory=lambda: np.empty(0))
    """The mean training row of a linear or pickled member, after preprocessing. Only reasons need it."""

    def output_function(self) -> Scorer:
        """Build the function that gives the estimator's own output."""
        if self.pickled:
            estimator = pickle.loads(self.pickled)
            return lambda x: estimator_output(estimator, self.preprocessing.apply(x))
        if self.library:
            return load_booster(self.library, self.booster)
        if len(self.coefficients):
            return self._linear_output
        forest = Forest(self.trees)
        return lambda x: forest.predict(x) + self.bias

    def to_margin(self, output: Floats, *, as_vote: bool) -> Floats:
        """Turn the output into log-odds, or into a vote of 1 or -1."""
        if self.is_probability:
            output = np.log((output + self.smoothing) / (1 - output + self.smoothing))
        return np.where(output > 0, 1.0, -1.0) if as_vote else output

    def _linear_output(self, x: Matrix) -> Floats:
        if sparse.issparse(x):
            return self.preprocessing.apply(x) @ self.coefficients + self.bias
        # With a BLAS product, a row's rounding would depend on its position in the batch.
        terms = np.multiply(self.preprocessing.apply(x), self.coefficients, order="C")
        return terms.sum(axis=1) + self.bias


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Members, whose weighted mean margin is the ensemble's margin."""

    members: Sequence[Member]
    weights: Sequence[float]
    votes: bool = False
    """Whether only the sign of each member's margin counts."""

    @classmethod
    def mean(cls, members: Sequence[Member], *, votes: bool = False) -> "Ensemble":
        """The ensemble in which all members weigh the same."""
        return cls(members, [1.0] * len(members), votes)

    def scorer(self) -> Scorer:
        """Build the function that gives each row's margin. That takes time, so build it once for many batches.

        Where a member's weighted margin can be written into its leaves, its trees join one forest, which is quicker to
        score than many small ones. The other members are scored one by one.
        """
        trees = []
        bias = 0.0
        separate_members = []
        for member, weight in zip(self.members, self.weights, strict=True):
            output_is_margin = not (member.is_probability or self.votes)
            if member.trees and output_is_margin:
                bias += weight * member.bias
                trees += [with_values(tree, weight * tree["value"]) for tree in member.trees]
            elif len(member.trees) == 1:
                (tree,) = member.trees
                leaf_margins = member.to_margin(tree["value"] + member.bias, as_vote=self.votes)
                trees.append(with_values(tree, weight * leaf_margins))
            else:
                separate_members.append((member, weight, member.output_function()))
        forest = Forest(trees)
        total_weight = sum(self.weights)

        def score(x: Matrix) -> Floats:
            if not x.shape[0]:
                return np.empty(0)  # A pickled estimator would refuse an empty matrix.
            total = forest.predict(x) + bias
            for member, weight, output_of in separate_members:
                total += weight * member.to_margin(output_of(x), as_vote=self.votes)
            return total / total_weight

        return score


@dataclass(frozen=True, eq=False)
class CalibratedEnsembles:
    """An ensemble and its sigmoid for the positive one of two classes, or else for each class against the rest."""

    ensembles: Sequence[Ensemble]
    sigmoids: Sequence[Sigmoid]

    @property
    def members(self) -> list[Member]:
        return [member for ensemble in self.ensembles for member in ensemble.members]

    def scorer(self) -> Scorer:
        """Build the function that gives each row's probability or, for many classes, a row of them that sums to 1."""
        scorers = [ensemble.scorer() for ensemble in self.ensembles]

        def probabilities(x: Matrix) -> Floats:
            log_odds = [
                slope * scorer(x) + intercept for scorer, (slope, intercept) in zip(scorers, self.sigmoids, strict=True)
            ]
            if len(log_odds) == 1:
                return expit(log_odds[0])
            return softmax(-np.logaddexp(0, -np.column_stack(log_odds)), axis=1)

        return probabilities


def with_values(tree: np.ndarray, values: Floats) -> np.ndarray:
    changed = tree.copy()
    changed["value"] = values
    return changed


def outputs_probability(estimator: Any) -> bool:
    """Whether `estimator_output` gives probabilities for this estimator, rather than margins."""
    return not hasattr(estimator, "decision_function")


def estimator_output(estimator: Any, x: Matrix) -> Floats:
    """The finest score of the positive class that a fitted scikit-learn classifier gives."""
    if not outputs_probability(estimator):
        return estimator.decision_function(x)
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(x)[:, 1]
    return estimator.predict(x).astype(float)
