"""Fitted members as plain data, and their weighted sum of margins.

Array code: no Spark.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imbal_spark._learning.trees import Forest
from imbal_spark._utils.arrays import Floats

BALANCED_SMOOTHING = 0.01
"""The smoothing of a member that was trained on balanced classes: one vote in a forest of 100 trees."""


@dataclass(frozen=True, eq=False)
class Preparation:
    """What is done to the rows before a member sees them. An empty array turns its step off."""

    fill: Floats = field(default_factory=lambda: np.empty(0))
    """What stands in for a missing value in each column."""
    bounds: Floats = field(default_factory=lambda: np.empty((2, 0)))
    """The least and the greatest value of each column, as two rows."""

    def __call__(self, x: Floats) -> Floats:
        if self.fill.size:
            x = np.where(np.isnan(x), self.fill, x)
        if self.bounds.size:
            x = np.clip(x, self.bounds[0], self.bounds[1])
        return x


@dataclass(frozen=True, eq=False)
class Member:
    """Its output is `bias`, plus the trees, plus `coefficients` times the prepared row.

    An estimator that cannot be put so is kept `pickled`, and gives the output itself.
    """

    is_probability: bool
    """Whether the output is a probability, rather than a margin."""
    bias: float = 0.0
    trees: Sequence[np.ndarray] = ()
    coefficients: Floats = field(default_factory=lambda: np.empty(0))
    prepare: Preparation = field(default_factory=Preparation)
    pickled: bytes = b""
    smoothing: float = BALANCED_SMOOTHING
    """Added to a probability and to its complement, which keeps the log-odds of 0 and 1 finite."""

    def output(self) -> Callable[[Floats], Floats]:
        if self.pickled:
            estimator = pickle.loads(self.pickled)
            return lambda x: output_of(estimator, self.prepare(x))
        if len(self.coefficients):
            # A BLAS product would round a row by its place in the batch.
            return lambda x: np.multiply(self.prepare(x), self.coefficients, order="C").sum(axis=1) + self.bias
        forest = Forest(self.trees)
        return lambda x: forest(x) + self.bias

    def margin(self, output: Any, votes: bool) -> Any:
        """The log-odds, or the member's vote, 1 or -1."""
        if self.is_probability:
            output = np.log((output + self.smoothing) / (1 - output + self.smoothing))
        return np.where(output > 0, 1.0, -1.0) if votes else output


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: Sequence[Member]
    weights: Sequence[float]
    votes: bool = False

    @classmethod
    def mean(cls, members: Sequence[Member], votes: bool = False) -> "Ensemble":
        return cls(members, [1.0] * len(members), votes)

    def scorer(self) -> Callable[[Floats], Floats]:
        """The weighted mean margin of each row. Building it takes time, so build it once for many batches."""
        trees, others, bias = [], [], 0.0
        for member, weight in zip(self.members, self.weights, strict=True):
            is_sum = not (member.is_probability or self.votes)
            if not member.trees or not (is_sum or len(member.trees) == 1):
                others.append((member, weight, member.output()))
                continue
            bias += weight * member.bias * is_sum
            for tree in map(np.copy, member.trees):
                tree["value"] = weight * member.margin(tree["value"] + member.bias * (not is_sum), self.votes)
                trees.append(tree)
        forest, total_weight = Forest(trees), sum(self.weights)

        def score(x: Floats) -> Floats:
            total = forest(x) + bias
            for member, weight, output in others:
                total += weight * member.margin(output(x), self.votes)
            return total / total_weight

        return lambda x: score(x) if len(x) else np.empty(0)


def gives_probability(estimator: Any) -> bool:
    return not hasattr(estimator, "decision_function")


def output_of(estimator: Any, x: Floats) -> Floats:
    if not gives_probability(estimator):
        return estimator.decision_function(x)
    return estimator.predict_proba(x)[:, 1] if hasattr(estimator, "predict_proba") else estimator.predict(x) * 1.0
