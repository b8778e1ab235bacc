"""How a model gets from probabilities to a predicted class. The fields of both rules are saved with the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from imbal_spark._utils.params import Label
from imbal_spark._utils.text import format_threshold, pluralize, quote
from imbal_spark.metrics.scores import CLASSES, POS_LABEL


@dataclass(frozen=True)
class ThresholdDecision:
    """For two classes: the positive one, from a threshold on its probability."""

    neg_label: Label
    pos_label: Label
    threshold: float

    @property
    def classes(self) -> list[Label]:
        return sorted([self.neg_label, self.pos_label])

    def predict(self, probability: Column) -> Column:
        """The predicted label, as text."""
        return F.when(probability >= self.threshold, str(self.pos_label)).otherwise(str(self.neg_label))

    def column_metadata(self) -> dict[str, Any]:
        return {POS_LABEL: self.pos_label}

    def describe(self, size: str) -> str:
        return f"for {quote(self.pos_label)}: {size}, threshold {format_threshold(self.threshold)}"


@dataclass(frozen=True)
class ClassDecision:
    """For more classes: the one of the least expected cost or, without costs, of the greatest probability over prior.

    The latter gives the best balanced accuracy. Of equally good classes, the first wins.
    """

    classes: Sequence[Label]
    priors: Sequence[float]
    costs: Sequence[Sequence[float]] | None
    """A row for each true class, and a column for each predicted one."""

    def predict(self, probabilities: Column) -> Column:
        """The predicted label, as text."""
        if self.costs is None:
            gains = F.zip_with(probabilities, F.lit(list(self.priors)), lambda probability, prior: probability / prior)
        else:
            costs_by_prediction = F.array(*(F.lit(list(column)) for column in zip(*self.costs, strict=True)))
            gains = F.transform(costs_by_prediction, lambda costs: -_dot(probabilities, costs))
        # On Spark 3.5, F.array_position takes no column as the value.
        best = F.call_function("array_position", gains, F.array_max(gains)).cast("int")
        return F.element_at(F.lit([str(label) for label in self.classes]), best)

    def column_metadata(self) -> dict[str, Any]:
        return {CLASSES: list(self.classes)}

    def describe(self, size: str) -> str:
        return f"for {pluralize(len(self.classes), 'class', 'classes')}: {size}"


Decision = ThresholdDecision | ClassDecision


def _dot(left: Column, right: Column) -> Column:
    return F.aggregate(F.zip_with(left, right, lambda a, b: a * b), F.lit(0.0), lambda total, term: total + term)
