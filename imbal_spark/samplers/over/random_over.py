"""Random over-sampling, plain or smoothed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._features.transfer import value_range
from imbal_spark._labels.classes import find_class
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._neighbors.within_classes import find_neighborhoods
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import PART
from imbal_spark._spark.frames import repeat_rows
from imbal_spark._spark.table import INTERNAL
from imbal_spark._synthesis.noise import Noise
from imbal_spark._synthesis.synthetic_rows import make_synthetic_rows
from imbal_spark._utils.params import AMOUNT, ParamType, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import quote_all
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.distance import FeatureSampler
from imbal_spark.samplers.request import SamplingRequest

_N_COPIES = f"{INTERNAL}n_copies"
_N_FOR_ALL = f"{INTERNAL}n_for_all"
_COPY_NUMBER = f"{INTERNAL}copy_number"


def _is_shrinkage(value: Any) -> bool:
    factors = value.values() if isinstance(value, Mapping) else [value]
    return all(AMOUNT.accepts(factor) for factor in factors)


def _as_shrinkage(value: Any) -> float | dict[Any, float]:
    return {label: float(factor) for label, factor in value.items()} if isinstance(value, Mapping) else float(value)


_SHRINKAGE = ParamType(
    "a number of at least 0, or a dict of one for each class that grows",
    _is_shrinkage,
    convert=_as_shrinkage,
    parse=_as_shrinkage,
)


@public_api()
@dataclass(frozen=True, kw_only=True)
class RandomOverSampler(FeatureSampler):
    """Copy the rows of each small class until it has exactly its target size.

    Rows are copied evenly: all of them equally often, and a random choice of them once more.

    Notes
    -----
    One Spark action, on the small classes, makes that choice. With `shrinkage`, one more measures the features.

    References
    ----------
    For `shrinkage`: Menardi and Torelli (2014), "Training and assessing classification rules with imbalanced data".

    Examples
    --------
    >>> copied = im.RandomOverSampler(sampling_strategy={1: 300}).fit_resample(df)
    >>> im.class_counts(copied).counts
    {0: 900, 1: 300}
    """

    direction = "over"

    shrinkage: float | Mapping[Any, float] | None = param(
        None,
        _SHRINKAGE,
        "for random-over: noise on the copies, where 1 is the usual bandwidth",
        "The noise is Gaussian, and goes on numeric features only. A dict gives a value for each class that grows. "
        "Noisy copies have null in id_col.",
    )

    def _resample(self, request: SamplingRequest) -> DataFrame:
        if not request.changing_classes:
            return request.unchanged_rows()
        shrinkage = self._shrinkage_by_class(request)
        copies = self._make_noisy_copies(request, shrinkage) if any(shrinkage.values()) else _make_copies(request)
        return request.table.restore(request.table.df.union(copies))

    def _shrinkage_by_class(self, request: SamplingRequest) -> dict[int, float]:
        """For each class that grows, by its position."""
        growing = request.changing_classes
        if isinstance(self.shrinkage, Mapping):
            classes = request.groups.classes
            given = {find_class(label, classes, "shrinkage"): factor for label, factor in self.shrinkage.items()}
        else:
            given = dict.fromkeys(growing, self.shrinkage or 0.0)

        missing = [label for label in growing if label not in given]
        if missing:
            raise ParameterError(
                f"shrinkage has no value for these classes, which grow: {quote_all(missing)}. Add them."
            )
        return dict(zip(request.positions_of(growing), (given[label] for label in growing), strict=True))

    def _make_noisy_copies(self, request: SamplingRequest, shrinkage: Mapping[int, float]) -> DataFrame:
        features = self._choose_features(request)
        growing = request.select_classes(request.changing_classes)
        fit_metric = partial(DistanceMetric.fit, standardize=False)
        bases = find_neighborhoods(growing, features, k=0, fit_metric=fit_metric, exact=True)
        n_labelled = sum(request.groups.counts.values())
        value_ranges = [value_range(feature) for feature in features]
        noise = Noise.by_silvermans_rule(bases.metrics, shrinkage, n_labelled, value_ranges)
        return make_synthetic_rows(request.table, features, bases, request.groups, request.id_field, variation=noise)


def _make_copies(request: SamplingRequest) -> DataFrame:
    growing = request.select_classes(request.changing_classes)
    selection = growing.selection
    refs = request.table.refs

    # The rows that are copied once more than the others are part 1, and all others part 0.
    n_for_all, n_extra = divmod(growing.n_new, selection.sizes)
    rows = selection.assign_parts(Quotas.take(selection.sizes, n_extra))
    rows = selection.add_group_values(rows, **{_N_FOR_ALL: n_for_all})
    rows = rows.selectExpr(*refs, f"{_N_FOR_ALL} + {PART} AS {_N_COPIES}")
    return repeat_rows(rows, _N_COPIES, _COPY_NUMBER, total=int(growing.n_new.sum())).selectExpr(*refs)
