"""Random under-sampling."""

from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from imbal_spark._labels.mark import Change
from imbal_spark._labels.weights import factor_by_class
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import PART
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import FLAG, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.base import Sampler
from imbal_spark.samplers.request import SamplingPlan, SamplingRequest
from imbal_spark.samplers.weights import WeightParams


@public_api()
@dataclass(frozen=True, kw_only=True)
class RandomUnderSampler(WeightParams, Sampler):
    """Keep a random choice of each large class, of exactly its target size.

    Notes
    -----
    One Spark action finds where to cut, and shuffles only a hash of each row. The result is a filter of the input. With
    `replacement`, the classes that shrink are shuffled whole.

    Examples
    --------
    >>> smaller = im.RandomUnderSampler(sampling_strategy=0.25, random_state=7).fit_resample(df)
    >>> im.class_counts(smaller).counts
    {0: 400, 1: 100}
    """

    direction = "under"

    replacement: bool = param(False, FLAG, "draw with replacement")
    weighted: bool = param(
        False,
        FLAG,
        "add weights that stand for the dropped rows",
        "A row weighs its class's rows before over its rows after, so an estimator that takes the weights learns the "
        "real base rate. An unlabelled row's weight is null.",
    )

    @property
    def added_weight_col(self) -> str | None:
        return self.output_col if self.weighted else None

    def _check_columns(self, table: Table) -> None:
        if self.weighted:
            self._check_weight_columns(table)

    def _plan(self, request: SamplingRequest) -> SamplingPlan:
        return replace(super()._plan(request), is_weighted=self.weighted)

    def _resample(self, request: SamplingRequest) -> DataFrame:
        rows = self._choose_rows(request)
        if not self.weighted:
            return request.table.restore(rows)
        factors = {label: size / max(1, request.targets[label]) for label, size in request.groups.counts.items()}
        return self._restore_with_weights(request.table, rows, factor_by_class(factors, request.groups.label))

    def _choose_rows(self, request: SamplingRequest) -> DataFrame:
        if not request.changing_classes:
            return request.table.df

        if self.replacement:
            shrinking = request.select_classes(request.changing_classes)
            drawn = shrinking.selection.draw(shrinking.targets).selectExpr(*request.table.refs)
            return request.rows_outside(request.changing_classes).union(drawn)

        rows = request.select_all().assign_parts(Quotas.take(request.groups.sizes, request.group_targets))
        return rows.where(f"{PART} = 1")

    def _describe_change(self, request: SamplingRequest, plan: SamplingPlan) -> Change | None:
        if not request.changing_classes:
            return None
        if self.replacement:
            return "added"
        return "weighted" if self.weighted else "dropped"
