"""Measuring a model on held-out rows: the validation rows pick its threshold, and the test rows are reported on.

A threshold looks too good on the rows that it was picked on, which is why there are two parts.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._labels.weights import without_class_factors
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.breakdown_columns import BreakdownColumns
from imbal_spark.metrics.cost_comparison import CostComparison
from imbal_spark.metrics.evaluate import evaluate
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.costs import Costs
from imbal_spark.models.model import Model
from imbal_spark.workflows.costs import CostedRows

log = logging.getLogger(__name__)

# Working names, because the user's rows may have columns called "probability" and "prediction".
_PROBABILITY = f"{INTERNAL}p"
_PREDICTION = f"{INTERNAL}y"


@dataclass(frozen=True)
class HeldOutResult:
    """A model's figures on the validation rows and on the test rows."""

    validation: Evaluation
    test: Evaluation
    validation_point: OperatingPoint
    """The best operating point of the validation rows. Its threshold is the one that was picked."""
    test_point: OperatingPoint
    """What that threshold does on the test rows."""
    costs: CostComparison | None = None
    """If it is set, both points are those of the decision that it keeps, which may be the cost rule."""


@dataclass(frozen=True, kw_only=True)
class HeldOutScorer:
    """Scores and measures held-out rows. These are two steps, so that a caller can keep the scores in between."""

    label_col: str
    weight_col: str | None
    amount_col: str | None
    rule: ThresholdRule
    """How the threshold is picked, unless `costs` has a kind of cost that no such rule takes."""
    breakdown: BreakdownColumns
    costs: Costs | None = None
    """Costs that differ from row to row. Their rule is tried beside the threshold."""
    trusts_costs: bool = False
    """Whether the columns of `costs` are known in time: they are features, which the leak search sees, or trusted."""

    def check_suits(self, classes: Sequence[Label], classifiers: Collection[Classifier]) -> None:
        """Refuse a setting that would have no effect with this number of classes."""
        if len(classes) > 2 and (self.rule != ThresholdRule() or self.amount_col or self.costs):
            raise ParameterError(
                f"A threshold's metric, its limits and amount_col are for two classes, but {quote(self.label_col)} has "
                f"{len(classes):,}. Leave them out and give any costs as cost_matrix, or merge the classes into two."
            )
        samplers = [sampler for classifier in classifiers for sampler in getattr(classifier, "sampler", ())]
        weighs_by_costs = any(getattr(sampler, "cost_matrix", None) for sampler in samplers)
        if len(classes) == 2 and any(classifier.cost_matrix for classifier in classifiers) and not weighs_by_costs:
            raise ParameterError(
                "With two classes, the threshold is picked on held-out rows, and cost_matrix would have no effect. Use "
                'the metric "cost" with cost_fp and cost_fn, or the method class-weight.'
            )

    def score(self, model: Model, df: DataFrame, kept_cols: Sequence[str] = ()) -> DataFrame:
        """The model's scores, with the columns that `measure` reads and `kept_cols`. Cached where Spark allows.

        A ClassWeighter's factors are taken out of the weights, because figures must be those of the real class shares.
        """
        rows = without_class_factors(df, self.label_col, self.weight_col)
        table = Table.of(model.transform(rows, probability_col=_PROBABILITY, prediction_col=_PREDICTION))
        cost_cols = self.costs.columns if self.costs else []
        names = [self.label_col, _PROBABILITY, _PREDICTION, self.weight_col, self.amount_col, *cost_cols, *kept_cols]
        fields = table.find_all((name for name in names if name is not None), "A setting")
        narrow = table.narrowed([*fields, *self.breakdown.find_fields(table).fields])
        return narrow.restore(pin(narrow.df, always=True))

    def measure(self, scored_validation: DataFrame, scored_test: DataFrame) -> HeldOutResult:
        """Evaluate both parts, pick the threshold on the first, and apply it to the second."""
        validation = self.evaluate(scored_validation, "validation")
        test = self.evaluate(scored_test, "test")
        if self.costs is None:
            validation_point = validation.best_threshold(**asdict(self.rule))
            test_point = self.rule.with_costs(test.at(validation_point.threshold, per=self.rule.per))
            return HeldOutResult(validation, test, validation_point, test_point)

        log.info("Trying each row's own costs beside the best threshold")
        validation_rows, test_rows = (
            CostedRows.of(
                scored,
                self.costs,
                label_col=self.label_col,
                pos_label=validation.pos_label,
                score_col=_PROBABILITY,
                weight_col=self.weight_col,
            )
            for scored in (scored_validation, scored_test)
        )
        if self.rule.metric == "cost":
            threshold = validation.best_threshold(**asdict(self.rule)).threshold
        else:
            threshold = validation_rows.cheapest_threshold()
        leaks = not self.trusts_costs and validation_rows.costs_tell_label()
        costs = CostComparison(str(self.costs), validation_rows.measure(threshold), test_rows.measure(threshold), leaks)
        return HeldOutResult(validation, test, costs.kept(costs.validation), costs.kept(costs.test), costs)

    def evaluate(self, scored: DataFrame, part_name: str) -> Any:
        """An `Evaluation`, or with more than two classes a `MulticlassEvaluation`."""
        log.info("Scoring the %s rows", part_name)
        columns = {"weight_col": self.weight_col, "amount_col": self.amount_col, **asdict(self.breakdown)}
        return evaluate(scored, self.label_col, score_col=_PROBABILITY, **columns)
