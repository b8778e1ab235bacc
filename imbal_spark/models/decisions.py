"""How a model gets from probabilities to a predicted class. The fields of both rules are saved with the model.

A rule predicts by a position among its `labels`. An *alert* is any prediction but the label at `usual_position`.

Array code: no Spark.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import format_threshold, pluralize, quote
from imbal_spark.models.costs import Costs


@dataclass(frozen=True)
class ThresholdDecision:
    """For two classes: the positive one, from a threshold on its probability or where an alert pays."""

    neg_label: Label
    pos_label: Label
    threshold: float
    costs: Costs | None = None
    """With them, the threshold decides only the rows that lack one of their costs."""

    usual_position = 0

    @property
    def labels(self) -> Sequence[Label]:
        return [self.neg_label, self.pos_label]

    @property
    def cost_cols(self) -> list[str]:
        return self.costs.columns if self.costs else []

    def predict(self, probabilities: Floats, cost_values: Mapping[str, Floats]) -> Ints:
        is_alert = probabilities >= self.threshold
        if self.costs:
            with np.errstate(invalid="ignore", over="ignore"):
                savings = self.costs.expected_saving(probabilities, cost_values.__getitem__)
            is_alert = np.where(np.isfinite(savings), savings >= 0, is_alert)
        return is_alert.astype(np.int64)

    def describe(self, size: str) -> str:
        rule = f"alerts where {self.costs}" if self.costs else f"threshold {format_threshold(self.threshold)}"
        return f"for {quote(self.pos_label)}: {size}, {rule}"


@dataclass(frozen=True)
class ClassDecision:
    """For more classes: the one of the least expected cost or, without costs, of the greatest probability over prior.

    The latter gives the best balanced accuracy. Of equally good classes, the first wins.
    """

    classes: Sequence[Label]
    priors: Sequence[float]
    costs: Sequence[Sequence[float]] | None
    """A row for each true class, and a column for each predicted one."""

    @property
    def labels(self) -> Sequence[Label]:
        return self.classes

    @property
    def usual_position(self) -> int:
        return int(np.argmax(self.priors))

    @property
    def cost_cols(self) -> list[str]:
        return []

    def predict(self, probabilities: Floats, cost_values: Mapping[str, Floats]) -> Ints:
        if self.costs is None:
            return (probabilities / self.priors).argmax(axis=1)
        # With a BLAS product, a row's rounding would depend on its position in the batch.
        expected_costs = np.zeros_like(probabilities)
        for of_true_class, costs in zip(probabilities.T, self.costs, strict=True):
            expected_costs += np.outer(of_true_class, costs)
        return expected_costs.argmin(axis=1)

    def describe(self, size: str) -> str:
        return f"for {pluralize(len(self.classes), 'class', 'classes')}: {size}"


Decision = ThresholdDecision | ClassDecision
