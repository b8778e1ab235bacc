"""Generated data for demos and benchmarks."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._selection.quotas import apportion
from imbal_spark._spark.frames import count_tasks, generate_on_executors
from imbal_spark._utils.params import AMOUNT, SEED, SHARE, integer
from imbal_spark.datasets.clusters import Clusters
from imbal_spark.errors import ParameterError

_VALUES_PER_BLOCK = 1 << 19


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
    """A table of Gaussian clusters, with the columns `id`, `x0`, `x1`, ... and `label`.

    `weights` are the classes' shares, met to the row; if they sum to less than 1, one more class has the rest.
    Clusters have unit variance. In the first `n_informative` features (by default up to 5) their centres are drawn
    with the standard deviation `class_sep`; the other features are noise.

    Runs no Spark action. Executors make the rows at each read, the same on any cluster.
    """
    n_samples, n_features = integer(1).check("n_samples", n_samples), integer(1).check("n_features", n_features)
    informative = min(5, n_features) if n_informative is None else integer(0).check("n_informative", n_informative)
    if informative > n_features:
        raise ParameterError(f"n_informative={informative} is more than n_features={n_features}. Lower it.")
    shares = [round(SHARE.check("Each of weights", weight) * 10**12) for weight in weights]
    rest = 10**12 - sum(shares)
    if rest < -len(shares) or not shares:
        raise ParameterError(f"weights must be shares that sum to at most 1, not {list(weights)}.")
    counts = apportion(n_samples, np.array(shares + [rest] * (rest > len(shares))))

    seed = SEED.check("random_state", random_state)
    shape = len(counts), integer(1).check("n_clusters_per_class", n_clusters_per_class), n_features
    centres = np.random.default_rng(seed).standard_normal(shape) * AMOUNT.check("class_sep", class_sep)
    centres[:, :, informative:] = 0
    clusters = Clusters(centres, counts, -(-n_samples * n_features // _VALUES_PER_BLOCK), seed)
    schema = ", ".join(["id bigint", *(f"x{feature} double" for feature in range(n_features)), "label int"])
    return generate_on_executors(spark, clusters.blocks, count_tasks(spark, n_samples), clusters.block, schema)
