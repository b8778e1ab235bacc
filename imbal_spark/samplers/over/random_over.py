"""Random over-sampling, plain or smoothed (ROSE; Menardi and Torelli, 2014)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._features.transfer import value_range
from imbal_spark._labels.classes import find_class
from imbal_spark._neighbors.join import find_neighbourhoods
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import PART
from imbal_spark._spark.frames import repeat_rows
from imbal_spark._spark.table import INTERNAL
from imbal_spark._synthesis.synthesis import Noise
from imbal_spark._synthesis.synthetic import synthetic_rows
from imbal_spark._utils.params import AMOUNT, ParamType, param
from imbal_spark._utils.text import quote_all
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.base import FeatureSampler, Request

_SHRINKAGE = ParamType(
    "a number of at least 0, or a dict of one for each class that grows",
    lambda value: all(map(AMOUNT.accepts, value.values() if isinstance(value, Mapping) else [value])),
    lambda value: dict(value) if isinstance(value, Mapping) else float(value),
    lambda text: {label: float(each) for label, each in text.items()} if isinstance(text, Mapping) else float(text),
)


@dataclass(frozen=True, kw_only=True)
class RandomOverSampler(FeatureSampler):
    """Keep every row, and copy the rows of each small class until it has exactly the target size.

    Rows are copied evenly: all equally often, and a random choice of them once more. One Spark action, on the small
    classes, makes that choice. With `shrinkage`, the copies' numeric features get Gaussian noise, `id_col` is null in
    them, and one more action measures the features.
    """

    direction = "over"

    shrinkage: float | Mapping[Any, float] | None = param(
        None, _SHRINKAGE, "for random-over: noise on the copies, where 1 is the usual bandwidth"
    )

    def _resample(self, request: Request) -> DataFrame:
        table = request.table
        if not request.changing:
            return table.restore(table.df)
        factors = self._factors(request)
        return table.restore(
            table.df.union(self._smoothed(request, factors) if any(factors.values()) else _copies(request))
        )

    def _factors(self, request: Request) -> dict[int, float]:
        """The shrinkage of each class that grows, by its position."""
        classes = request.groups.classes
        if not isinstance(self.shrinkage, Mapping):
            return {classes.index(label): self.shrinkage or 0.0 for label in request.changing}
        given = {find_class(label, classes, "shrinkage"): each for label, each in self.shrinkage.items()}
        if missing := [label for label in request.changing if label not in given]:
            raise ParameterError(
                f"shrinkage has no value for these classes, which grow: {quote_all(missing)}. Add them."
            )
        return {classes.index(label): given[label] for label in request.changing}

    def _smoothed(self, request: Request, factors: Mapping[int, float]) -> DataFrame:
        features, groups = self._features(request), request.groups
        parents = find_neighbourhoods(*request.growth(), features, 0, standardize=False, exact=True)
        noise = Noise.of(
            parents.metrics, factors, sum(groups.counts.values()), [value_range(each) for each in features]
        )
        return synthetic_rows(request.table, features, parents, groups, request.id_field, noise=noise)


def _copies(request: Request) -> DataFrame:
    selection, _, new = request.growth()
    each, once_more = divmod(new, selection.sizes)
    rows = selection.attach(
        selection.assign_parts(Quotas.take(selection.sizes, once_more)), **{f"{INTERNAL}each": each}
    )
    rows = rows.selectExpr(*request.table.refs, f"{INTERNAL}each + {PART} AS {INTERNAL}times")
    return repeat_rows(rows, f"{INTERNAL}times", f"{INTERNAL}index", total=int(new.sum())).selectExpr(
        *request.table.refs
    )
