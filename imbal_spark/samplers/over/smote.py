"""SMOTE and SMOTE-NC."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.metric import DistanceMetric, MetricFitter
from imbal_spark._neighbors.neighborhoods import Neighborhoods
from imbal_spark._neighbors.within_classes import find_neighborhoods
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import COLUMNS, ParamType, from_settings, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.distance import warn_of_dominant_feature
from imbal_spark.samplers.over.base import InterpolatingSampler, KNeighborsParams
from imbal_spark.samplers.request import SamplingRequest

_CATEGORICAL_FEATURES = ParamType(
    'a list of column names (positions and masks do not apply to a DataFrame), or "auto"',
    COLUMNS.accepts,
    convert=lambda value: value if isinstance(value, str) and value == "auto" else COLUMNS.convert(value),
)


@public_api()
@dataclass(frozen=True, kw_only=True)
class SMOTE(KNeighborsParams, InterpolatingSampler):
    """Add rows that lie between a row and one of its k nearest neighbours of the same class.

    Every row is kept, and every row of a growing class is used as a base equally often, give or take one. Features may
    be numbers, categories or both. A new row has its base row's values in all other columns, and null in `id_col`.

    Notes
    -----
    One Spark action infers the features if there are strings, one reads the features of the classes that grow, and one
    finds the neighbours. Other classes stay in the JVM. Above 12 million feature values, or 1 million under Spark
    Connect, the search is a block join, which takes about six actions.

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer (2002), "SMOTE: synthetic minority over-sampling technique".

    Examples
    --------
    >>> balanced = im.SMOTE(k_neighbors=3, id_col="id").fit_resample(df)
    >>> im.class_counts(balanced).counts
    {0: 900, 1: 900}
    """

    def _find_neighborhoods(self, request: SamplingRequest, features: Sequence[Feature]) -> Neighborhoods:
        growing = request.select_classes(request.changing_classes)
        neighborhoods = find_neighborhoods(
            growing,
            features,
            self.k_neighbors,
            fit_metric=self._make_metric_fitter(request, features),
            exact=self._is_exact,
        )
        warn_of_dominant_feature(features, list(neighborhoods.metrics.values()))
        return neighborhoods

    def _make_metric_fitter(self, request: SamplingRequest, features: Sequence[Feature]) -> MetricFitter:
        return partial(DistanceMetric.fit, standardize=self.standardize)

    def _as_plain_smote(self) -> "SMOTE":
        return self


@public_api()
@dataclass(frozen=True, kw_only=True)
class SMOTENC(SMOTE):
    """SMOTE for numbers and categories, under imbalanced-learn's name. `SMOTE` itself gives the same rows.

    A new row's category is the commonest one among its base row's neighbours.

    Examples
    --------
    >>> shops = df.selectExpr("x0", "x1", "id % 3 AS shop", "label")
    >>> balanced = im.SMOTENC(categorical_features=["shop"]).fit_resample(shops)
    >>> sorted(row.shop for row in balanced.select("shop").distinct().collect())
    [0, 1, 2]
    """

    categorical_features: str | Sequence[str] = param(
        "auto",
        _CATEGORICAL_FEATURES,
        "columns of numbers that are categories",
        "They are added to categorical_cols. Strings, booleans and repeated ids are categories in any case.",
    )

    def _check_columns(self, table: Table) -> None:
        super()._check_columns(table)
        table.find_all(self._named_categories(), "categorical_features")

    def _choose_features(self, request: SamplingRequest) -> list[Feature]:
        return self._as_plain_smote()._choose_features(request)

    def _as_plain_smote(self) -> SMOTE:
        categorical_cols = (*self.categorical_cols, *self._named_categories())
        return from_settings(SMOTE, self.get_params(deep=False) | {"categorical_cols": categorical_cols})

    def _named_categories(self) -> Sequence[str]:
        return () if self.categorical_features == "auto" else self.categorical_features
