"""An imbalanced classification problem of any size, generated on the executors."""

from collections.abc import Iterable, Sequence

import numpy as np
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._selection.quotas import apportion
from imbal_spark._spark.frames import count_tasks, generate_on_executors
from imbal_spark._spark.table import check_session
from imbal_spark._utils.arrays import Ints, ceil_div
from imbal_spark._utils.params import AMOUNT, SEED, SHARE, integer
from imbal_spark._utils.public_api import public_api
from imbal_spark.datasets.clusters import GaussianClusters
from imbal_spark.errors import ParameterError

_VALUES_PER_BLOCK = 1 << 19
"""Feature values that are generated at a time: 4 MB. Another size would change the rows that a seed gives."""

_DEFAULT_INFORMATIVE_FEATURES = 5
"""A quarter of the default features, so that a model has both a signal to find and noise to ignore."""

_WEIGHT_SCALE = 10**12
"""Weights become whole multiples of one part in this many, so that the class sizes follow by exact arithmetic."""


@public_api()
def make_classification(
    spark: SparkSession,
    n_samples: int = 10_000,
    *,
    n_features: int = 20,
    n_informative: int | None = None,
    n_clusters_per_class: int = 2,
    weights: Sequence[float] = (0.99, 0.01),
    class_sep: float = 1.0,
    random_state: int = 0,
) -> DataFrame:
    """Generate an imbalanced classification problem, in which each class is a mixture of Gaussian clusters.

    The parameters are named as in scikit-learn's function of this name, but the rows are not the same.

    Parameters
    ----------
    spark : SparkSession
        The session in which to make the DataFrame.
    n_samples : int, default=10000
        The number of rows.
    n_features : int, default=20
        The number of features. Within a cluster, each has a variance of 1.
    n_informative : int, optional
        How many of the features, counted from the first, differ between clusters. The others are noise. By default it
        is 5, or all features if there are fewer.
    n_clusters_per_class : int, default=2
        The number of clusters in each class.
    weights : list of float, default=(0.99, 0.01)
        The share of each class, which is met to the row. If they sum to less than 1, one more class has the rest.
    class_sep : float, default=1.0
        The standard deviation with which the clusters' centres are drawn. A larger one makes the problem easier.
    random_state : int, default=0
        The seed.

    Returns
    -------
    DataFrame
        The columns are `id`, which numbers the rows from 0, the features `x0`, `x1` and so on, and `label`, which
        numbers the classes from 0.

    Notes
    -----
    It runs no Spark action. The executors generate the rows whenever they are read, the same on a cluster of any size.

    Examples
    --------
    >>> data = im.make_classification(spark, 500, n_features=3, weights=[0.8, 0.15])
    >>> data.columns
    ['id', 'x0', 'x1', 'x2', 'label']
    >>> im.class_counts(data).counts
    {0: 400, 1: 75, 2: 25}
    """
    check_session(spark, "make_classification")
    n_samples = integer(1).check("n_samples", n_samples)
    n_features = integer(1).check("n_features", n_features)
    n_informative = _count_informative_features(n_informative, n_features)
    class_sizes = _class_sizes(n_samples, weights)
    seed = SEED.check("random_state", random_state)
    n_clusters_per_class = integer(1).check("n_clusters_per_class", n_clusters_per_class)
    class_sep = AMOUNT.check("class_sep", class_sep)

    random = np.random.default_rng(seed)
    centers = random.standard_normal((len(class_sizes), n_clusters_per_class, n_features)) * class_sep
    centers[:, :, n_informative:] = 0
    n_blocks = ceil_div(n_samples * n_features, _VALUES_PER_BLOCK)
    clusters = GaussianClusters(centers, class_sizes, n_blocks, seed)

    feature_columns = [f"x{index} double" for index in range(n_features)]
    schema = ", ".join(["id bigint", *feature_columns, "label int"])
    return generate_on_executors(spark, n_blocks, count_tasks(spark, n_samples), clusters.generate_block, schema)


def _count_informative_features(n_informative: int | None, n_features: int) -> int:
    if n_informative is None:
        return min(_DEFAULT_INFORMATIVE_FEATURES, n_features)
    count: int = integer(0).check("n_informative", n_informative)
    if count > n_features:
        raise ParameterError(f"n_informative={count} is more than n_features={n_features}. Lower it.")
    return count


def _class_sizes(n_samples: int, weights: Sequence[float]) -> Ints:
    if not isinstance(weights, Iterable):
        raise ParameterError(f"weights must be a list of shares, such as [0.9, 0.1], not {weights!r}.")
    shares = [round(SHARE.check("Each of weights", weight) * _WEIGHT_SCALE) for weight in weights]
    rest = _WEIGHT_SCALE - sum(shares)
    # Each share may be off by one from rounding, so thirds neither exceed the whole nor leave room for another class.
    rounding_error = len(shares)
    if not shares or rest < -rounding_error:
        raise ParameterError(f"weights must be shares that sum to at most 1, not {list(weights)}.")
    if rest > rounding_error:
        shares.append(rest)
    return apportion(n_samples, np.array(shares))
