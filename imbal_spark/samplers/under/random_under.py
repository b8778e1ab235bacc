"""Random under-sampling."""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from imbal_spark._labels.mark import Change
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import PART
from imbal_spark._utils.params import FLAG, param
from imbal_spark.samplers.base import Request, Sampler, SamplingPlan


@dataclass(frozen=True, kw_only=True)
class RandomUnderSampler(Sampler):
    """Keep a random choice of each large class, of exactly the target size.

    One Spark action finds where to cut, shuffling only a hash of each row; the result is a filter. With
    `replacement`, the classes that shrink are shuffled to meet their draws.
    """

    direction = "under"

    replacement: bool = param(False, FLAG, "draw with replacement")

    def _resample(self, request: Request) -> DataFrame:
        table, targets = request.table, request.group_targets
        if not request.changing:
            return table.restore(table.df)
        if self.replacement:
            selection, shrinking = request.only(request.changing)
            drawn = selection.draw(targets[shrinking]).selectExpr(*table.refs)
            return table.restore(request.without(request.changing).union(drawn))
        dealt = request.everything().assign_parts(Quotas.take(request.groups.sizes, targets))
        return table.restore(dealt.where(f"{PART} = 1"))

    def _change(self, request: Request, plan: SamplingPlan) -> Change | None:
        if not request.changing:
            return None
        return "added" if self.replacement else "dropped"
