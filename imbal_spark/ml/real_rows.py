"""A pipeline's training rows as they would be without its samplers, and what the samplers made of each class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.column import label_sql
from imbal_spark._labels.weights import factor_by_class
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.params import Label
from imbal_spark.metrics.recorded_priors import Priors
from imbal_spark.metrics.scores import positive_class
from imbal_spark.samplers.base import BaseSampler, SamplingPlan
from imbal_spark.samplers.class_weighter import ClassWeighter

_FACTOR = f"{INTERNAL}factor"


@dataclass(frozen=True)
class RealRows:
    """Lazy. Each row carries the factor by which its class grew, so it stays true under any recoding of the label."""

    with_factors: DataFrame

    @classmethod
    def of(cls, df: DataFrame) -> "RealRows":
        return cls(df.withColumn(_FACTOR, F.lit(1.0)))

    @property
    def df(self) -> DataFrame:
        return self.with_factors.drop(_FACTOR)

    def transformed(self, transformer: Any) -> "RealRows":
        return RealRows(transformer.transform(self.with_factors))

    def resampled(self, sampler: BaseSampler, plan: SamplingPlan) -> "RealRows":
        table = Table.of(self.with_factors)
        if not table.has(_FACTOR):
            return self
        factors: Mapping[Label, float]
        if isinstance(sampler, ClassWeighter):
            factors = sampler.factors(plan.before)
        else:
            factors = {label: plan.after[label] / rows for label, rows in plan.before.items()}
        so_far = table.find(_FACTOR, "factor")
        now = so_far.col * factor_by_class(factors, table.find(sampler.label_col, "label_col"))
        return RealRows(table.restore(table.df.withColumn(so_far.ref, now)))

    def priors(self, label_col: str) -> Priors | None:
        """Of an MLlib classifier's two classes, by one Spark action. None for more, or if a stage lost the factors."""
        table = Table.of(self.with_factors)
        if not table.has(_FACTOR):
            return None
        label = table.find(label_col, "labelCol")
        factor = table.find(_FACTOR, "factor").col
        rows = table.df.select(F.expr(label_sql(label)).cast("long").alias("index"), factor.alias("factor")).dropna()
        lines = sorted(rows.groupBy("index").agg(F.count("*"), F.sum("factor")).limit(3).collect())
        before: dict[Label, int] = {index: size for index, size, _ in lines}
        after: dict[Label, float] = {index: size for index, _, size in lines}
        if len(lines) != 2 or not all(after.values()):
            return None
        return Priors(before, after, int(positive_class(before, None, label)))
