"""Fitted members as plain data, and the weighted mean of their margins.

Array code: no Spark.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imbal_spark._learning.trees import Forest
from imbal_spark._utils.arrays import Floats

Scorer = Callable[[Floats], Floats]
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

    def apply(self, x: Floats) -> Floats:
        if self.fill.size:
            x = np.where(np.isnan(x), self.fill, x)
        if self.bounds.size:
            x = np.clip(x, self.bounds[0], self.bounds[1])
        return x


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted estimator, in one of three forms.

    Its output is `bias` plus the sum of `trees`, or `bias` plus `coefficients` times the preprocessed row. An estimator
    that is neither is kept `pickled`, and gives the output itself.
    """

    is_probability: bool
    """Whether the output is a probability, rather than a margin."""
    bias: float = 0.0
    trees: Sequence[np.ndarray] = ()
    coefficients: Floats = field(default_factory=lambda: np.empty(0))
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    pickled: bytes = b""
    smoothing: float = BALANCED_SMOOTHING
    """Added to a probability and to its complement, which keeps the log-odds of 0 and 1 finite."""

    def output_function(self) -> Scorer:
        """Build the function that gives the estimator's own output."""
        if self.pickled:
            estimator = pickle.loads(self.pickled)
            return lambda x: estimator_output(estimator, self.preprocessing.apply(x))
        if len(self.coefficients):
            return self._linear_output
        forest = Forest(self.trees)
        return lambda x: forest.predict(x) + self.bias

    def to_margin(self, output: Floats, *, as_vote: bool) -> Floats:
        """Turn the output into log-odds, or into a vote of 1 or -1."""
        if self.is_probability:
            output = np.log((output + self.smoothing) / (1 - output + self.smoothing))
        return np.where(output > 0, 1.0, -1.0) if as_vote else output

    def _linear_output(self, x: Floats) -> Floats:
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
                trees += [_with_values(tree, weight * tree["value"]) for tree in member.trees]
            elif len(member.trees) == 1:
                (tree,) = member.trees
                leaf_margins = member.to_margin(tree["value"] + member.bias, as_vote=self.votes)
                trees.append(_with_values(tree, weight * leaf_margins))
            else:
                separate_members.append((member, weight, member.output_function()))
        forest = Forest(trees)
        total_weight = sum(self.weights)

        def score(x: Floats) -> Floats:
            if not len(x):
                return np.empty(0)  # A pickled estimator would refuse an empty matrix.
            total = forest.predict(x) + bias
            for member, weight, output_of in separate_members:
                total += weight * member.to_margin(output_of(x), as_vote=self.votes)
            return total / total_weight

        return score


def _with_values(tree: np.ndarray, values: Floats) -> np.ndarray:
    changed = tree.copy()
    changed["value"] = values
    return changed


def outputs_probability(estimator: Any) -> bool:
    """Whether `estimator_output` gives probabilities for this estimator, rather than margins."""
    return not hasattr(estimator, "decision_function")


def estimator_output(estimator: Any, x: Floats) -> Floats:
    """The finest score of the positive class that a fitted scikit-learn classifier gives."""
    if not outputs_probability(estimator):
        return estimator.decision_function(x)
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(x)[:, 1]
    return estimator.predict(x).astype(float)
