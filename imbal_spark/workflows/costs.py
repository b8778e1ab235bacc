"""Measuring decisions by each row's own costs: the cheapest threshold, and the rule of `Model.with_costs` beside it."""

import math
from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._labels.weights import is_finite, is_weight, weight_value
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import pluralize, quote_all
from imbal_spark.errors import DataError
from imbal_spark.metrics.cost_comparison import Alternatives
from imbal_spark.metrics.evaluate import evaluate
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.models.costs import Costs

_MIN_NEGATIVE_TO_POSITIVE_SHARE = 0.5
"""The share of the negative rows on which an alert could pay, over that share of the positive rows, below which the
costs count as a leak. It is near 0 for a column of losses, and near 1 for an amount that every payment has."""


@dataclass(frozen=True)
class CostedRows:
    """Scored rows, with what each costs with an alert and without."""

    df: DataFrame
    """`probability`, `weight`, `amount`, `expected_saving` and `saving_if_certain`; and `positive`, `if_alert` and
    `if_silent`, which are null without a label."""
    costs: Costs

    @classmethod
    def of(
        cls,
        scored: DataFrame,
        costs: Costs,
        *,
        label_col: str,
        pos_label: Label,
        score_col: str,
        weight_col: str | None,
    ) -> "CostedRows":
        """Raises if a labelled row lacks a cost. One Spark action."""
        table = Table.of(scored)
        label = table.find(label_col, "label_col")
        probability = table.find(score_col, "score_col").col
        weight = weight_value(table.find_optional(weight_col, "weight_col"))

        def column(name: str) -> Column:
            return table.find(name, "A cost").col.cast("double")

        outcomes = costs.outcomes(column)
        is_positive = F.expr(label_sql(label)) == label_literal(pos_label, label)
        rows = table.df.select(
            probability.alias("probability"),
            F.when(is_weight(weight), weight).otherwise(1.0).alias("weight"),  # An unlabelled row needs no weight.
            costs.expected_saving(probability, column).alias("expected_saving"),
            costs.expected_saving(F.lit(1.0), column).alias("saving_if_certain"),
            (column(costs.amount_col) if costs.amount_col else F.lit(0.0)).alias("amount"),
            is_positive.alias("positive"),
            (F.when(is_positive, outcomes.tp).when(~is_positive, outcomes.fp) + outcomes.review).alias("if_alert"),
            F.when(is_positive, outcomes.fn).when(~is_positive, outcomes.tn).alias("if_silent"),
        )
        costed = cls(rows.where("weight > 0"), costs)
        costed._check_costs()
        return costed

    def cheapest_threshold(self) -> float:
        """The threshold of the least total cost.

        Let a row count as positive if its alert saves money, with the size of its saving or loss as its weight. The
        least cost is then the fewest weighted mistakes, which the score aggregation finds exactly.
        """
        saving = (F.col("if_silent") - F.col("if_alert")) * F.col("weight")
        rows = self.df.where(saving != 0).select(
            (saving > 0).alias("label"), "probability", F.abs(saving).alias("weight")
        )
        lowest_score_by_class = dict(map(tuple, rows.groupBy("label").min("probability").collect()))
        if len(lowest_score_by_class) < 2:
            return lowest_score_by_class.get(True, math.inf)
        result = evaluate(rows, pos_label=True, weight_col="weight")
        return result.best_threshold("cost", cost_fp=1, cost_fn=1).threshold

    def measure(self, threshold: float) -> Alternatives:
        """One Spark action. As in the model, a row that lacks a cost is left to the threshold."""
        by_threshold = F.col("probability") >= threshold
        saving = F.col("expected_saving")
        by_rule = F.when(is_finite(saving), saving >= 0).otherwise(by_threshold)
        sums = [F.sum(F.expr(f"weight * {value}")).alias(value) for value in ("amount", "if_alert", "if_silent")]
        keys = [F.col("positive"), by_threshold.alias("by_threshold"), by_rule.alias("by_rule")]
        cells = self.df.groupBy(*keys).agg(F.sum("weight").alias("weight"), *sums).collect()

        def point(decided_by: str | None) -> OperatingPoint:
            def total(value: str, positive: bool | None, is_alert: bool) -> float:
                chosen = [cell for cell in cells if cell["positive"] is positive]
                amount = math.fsum(cell[value] for cell in chosen if bool(decided_by and cell[decided_by]) == is_alert)
                return round(amount) if value == "weight" and amount.is_integer() else amount

            has_amounts = self.costs.amount_col is not None
            return OperatingPoint(
                threshold=threshold,
                tp=total("weight", True, True),
                fp=total("weight", False, True),
                fn=total("weight", True, False),
                tn=total("weight", False, False),
                amount_caught=total("amount", True, True) if has_amounts else None,
                amount_missed=total("amount", True, False) if has_amounts else None,
                cost=sum(total("if_alert", each, True) + total("if_silent", each, False) for each in (True, False)),
                unlabelled=total("weight", None, True) + total("weight", None, False),
                unlabelled_alerts=total("weight", None, True),
            )

        return Alternatives(replace(point(None), threshold=math.inf), point("by_threshold"), point("by_rule"))

    def costs_tell_label(self) -> bool:
        """Whether an alert could pay on far fewer negative rows than positive ones. One Spark action.

        That is the mark of a column such as the loss, which is 0 or empty until a row is known to be fraud.
        """
        saving = F.col("saving_if_certain")
        could_pay = F.avg((is_finite(saving) & (saving > 0)).cast("int"))
        share = {row[0]: row[1] for row in self.df.groupBy("positive").agg(could_pay).collect()}
        return share[False] < _MIN_NEGATIVE_TO_POSITIVE_SHARE * share[True]

    def _check_costs(self) -> None:
        has_costs = is_finite(F.col("if_alert")) & is_finite(F.col("if_silent"))
        bad_rows = self.df.where(F.col("positive").isNotNull() & ~has_costs).count()
        if bad_rows:
            raise DataError(
                f"A cost in {quote_all(self.costs.columns)} is missing or infinite in "
                f"{pluralize(bad_rows, 'held-out row')}, so their total is unknown. Fill it."
            )
