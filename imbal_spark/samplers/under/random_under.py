"""Random under-sampling."""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from imbal_spark._labels.mark import Change
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import PART
from imbal_spark._utils.params import FLAG, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.base import Sampler
from imbal_spark.samplers.request import SamplingPlan, SamplingRequest


@public_api()
@dataclass(frozen=True, kw_only=True)
class RandomUnderSampler(Sampler):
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

    def _resample(self, request: SamplingRequest) -> DataFrame:
        table = request.table
        if not request.changing_classes:
            return request.unchanged_rows()

        if self.replacement:
            shrinking = request.select_classes(request.changing_classes)
            drawn = shrinking.selection.draw(shrinking.targets).selectExpr(*table.refs)
            return table.restore(request.rows_outside(request.changing_classes).union(drawn))

        rows = request.select_all().assign_parts(Quotas.take(request.groups.sizes, request.group_targets))
        return table.restore(rows.where(f"{PART} = 1"))

    def _describe_change(self, request: SamplingRequest, plan: SamplingPlan) -> Change | None:
        if not request.changing_classes:
            return None
        return "added" if self.replacement else "dropped"
