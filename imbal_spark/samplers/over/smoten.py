"""SMOTE-N: SMOTE for categories, with the value difference metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from imbal_spark._features.choice import Feature, whole_numbers_as_categories
from imbal_spark._features.class_shares import count_class_shares, with_share_coordinates
from imbal_spark._neighbors.metric import MetricFitter
from imbal_spark._neighbors.value_difference import ValueDifferenceMetric
from imbal_spark._utils.params import ParamType, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.over.smote import SMOTE
from imbal_spark.samplers.request import SamplingRequest

_NO_ENCODER = ParamType("None, as categories are read as they are", lambda value: False, parse=None)


@public_api()
@dataclass(frozen=True, kw_only=True)
class SMOTEN(SMOTE):
    """Add rows whose categories are each the commonest among a base row's k nearest neighbours of the same class.

    Two levels of a category are near if their rows divide alike among the classes. The squared distance of two rows is
    the sum, over categories and classes, of the squared differences in P(class | level). All labelled rows are counted.

    Strings, booleans and whole numbers are categories, also where the numbers are held as floats or as text. Arrays,
    vectors and columns that hold a fraction are measurements, which are compared and interpolated as in `SMOTE`. In the
    distance, the average category then weighs as much as the median measurement. List a column of fractions in
    `categorical_cols` to make it a category.

    Notes
    -----
    With two classes the neighbours are imbalanced-learn's. With more they may differ, as it adds up the absolute
    differences over the classes before it squares them. Its base row also has a vote, which here it has not.

    A tied vote goes to the nearest neighbour. A missing value is a level of its own in the distance, but wins no vote.
    As in `SMOTE`, a new row keeps its base row's value in dummy columns, and where that value or the one of a randomly
    drawn neighbour is missing.

    More than 32 classes are merged into 32 for the distance. If the growing classes have more than 500,000 levels in
    all, the rarest get the class shares of the whole table. That limit falls with the classes, to 30,000 at 32.

    Beyond the Spark actions of `SMOTE`, one looks for fractions if there are floats or decimals, and one counts the
    levels. `SMOTEENN` and `SMOTETomek` do not take this sampler; run the cleaner on its result.

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer (2002), "SMOTE: synthetic minority over-sampling technique", section 6.2.

    Stanfill and Waltz (1986), "Toward memory-based reasoning".

    Examples
    --------
    >>> orders = df.selectExpr("id % 3 * 10 AS shop", "IF(x0 > 0, 'card', 'cash') AS payment", "label")
    >>> balanced = im.SMOTEN().fit_resample(orders)
    >>> im.class_counts(balanced).counts
    {0: 900, 1: 900}
    >>> sorted(row.shop for row in balanced.select("shop").distinct().collect())
    [0, 10, 20]
    """

    _allows_numbers_as_text = True

    categorical_encoder: None = param(None, _NO_ENCODER, "only None, as categories need no encoding here")

    def _choose_features(self, request: SamplingRequest) -> list[Feature]:
        features = whole_numbers_as_categories(request.table, super()._choose_features(request))
        return with_share_coordinates(features, len(request.groups.classes))

    def _make_metric_fitter(self, request: SamplingRequest, features: Sequence[Feature]) -> MetricFitter:
        growing = request.positions_of(request.changing_classes)
        shares = count_class_shares(request.table, request.groups, features, growing)
        return partial(ValueDifferenceMetric.fit_with_shares, class_shares=shares, standardize=self.standardize)

    def _as_plain_smote(self) -> NoReturn:
        raise ParameterError(
            "smote cannot be a SMOTEN, as the cleaning does not use the value difference metric. Run SMOTEN first, "
            'and then EditedNearestNeighbours or TomekLinks with sampling_strategy="all" on its result.'
        )
