"""A pipeline's training rows as they would be without its samplers, and what the samplers made of each class.

Each real row carries the factor by which the samplers grew or shrank its class. Summing those factors gives the class
sizes after resampling, under whatever coding later stages give the label.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pyspark import ml
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.column import aggregate_by_class, label_sql
from imbal_spark._labels.weights import factor_by_class
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.params import Label
from imbal_spark.metrics.recorded_priors import Priors
from imbal_spark.metrics.scores import positive_class
from imbal_spark.samplers.base import BaseSampler
from imbal_spark.samplers.class_weighter import ClassWeighter
from imbal_spark.samplers.request import SamplingPlan

_FACTOR = f"{INTERNAL}factor"


@dataclass(frozen=True)
class RealRows:
    """The real rows at one point of a pipeline. Only `priors` runs a Spark action."""

    with_factors: DataFrame
    """The rows with the column `_FACTOR`, unless a stage that selects columns has dropped it."""

    @classmethod
    def of(cls, df: DataFrame) -> "RealRows":
        return cls(df.withColumn(_FACTOR, F.lit(1.0)))

    @property
    def df(self) -> DataFrame:
        return self.with_factors.drop(_FACTOR)

    def after_transformer(self, transformer: ml.Transformer) -> "RealRows":
        return RealRows(transformer.transform(self.with_factors))

    def after_sampler(self, sampler: BaseSampler, plan: SamplingPlan) -> "RealRows":
        """Return the same rows, with the sampler's effect on each class multiplied into their factors."""
        table = Table.of(self.with_factors)
        if not table.has(_FACTOR):
            return self
        factor = table.find(_FACTOR, "factor")
        label = table.find(sampler.label_col, "label_col")
        new_factor = factor.col * factor_by_class(_class_factors(sampler, plan), label)
        return RealRows(table.restore(table.df.withColumn(factor.ref, new_factor)))

    def priors(self, label_col: str) -> Priors | None:
        """Return the priors of an MLlib classifier's two classes, by their indices. One Spark action.

        There are none if it has more classes, if the samplers left no row of one, or if a stage dropped the factors.
        """
        table = Table.of(self.with_factors)
        if not table.has(_FACTOR):
            return None
        label = table.find(label_col, "labelCol")
        factor = table.find(_FACTOR, "factor").col
        by_index, _ = aggregate_by_class(
            table.df.where(factor.isNotNull()),
            label,
            F.count("*").alias("before"),
            F.sum(factor).alias("after"),
            value=F.expr(label_sql(label)).cast("long"),
        )
        before = {index: sizes["before"] for index, sizes in by_index.items()}
        after = {index: sizes["after"] for index, sizes in by_index.items()}
        if len(by_index) != 2 or not all(after.values()):
            return None
        return Priors(before, after, int(positive_class(before, None, label)))


def _class_factors(sampler: BaseSampler, plan: SamplingPlan) -> Mapping[Label, float]:
    """Return how many times as much each class counts after the sampler, by its rows or by their weights."""
    if isinstance(sampler, ClassWeighter):
        return sampler.factors(plan.before)
    if plan.is_weighted:
        return dict.fromkeys(plan.before, 1.0)
    return {label: plan.after[label] / n_rows for label, n_rows in plan.before.items()}
