"""k-means SMOTE."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.allocation import allocate
from imbal_spark._neighbors.blocks import BlockedPoints, RowSubset
from imbal_spark._neighbors.clustering import CLUSTERER, fit_centres
from imbal_spark._neighbors.coordinates import Coordinates
from imbal_spark._neighbors.feature_reader import N_NEW
from imbal_spark._neighbors.neighborhoods import Neighborhoods
from imbal_spark._neighbors.voronoi import find_nearest_centres
from imbal_spark._selection.quotas import apportion
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Floats, Ints, split_by_value
from imbal_spark._utils.params import (
    AMOUNT,
    RATE,
    ParamType,
    auto_or,
    integer,
    is_integer,
    param,
)
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.over.base import InterpolatingSampler
from imbal_spark.samplers.over.border import WEIGHT, find_class_neighbors
from imbal_spark.samplers.request import SamplingRequest

_SAMPLE_ROWS = 50_000
"""The rows that the clusters are fitted to: a hundred for each of 500 clusters."""

_SPREAD_SAMPLE_ROWS = (20, 200)
"""Rows of a class in a cluster whose distances give their mean. The more clusters there are, the fewer it is."""

_WEIGHT_SCALE = 2**52
"""Turns shares into whole numbers with all their digits."""

_KMEANS = ParamType(
    f"a number of clusters, or {CLUSTERER.expects}",
    lambda value: integer(1).accepts(value) or CLUSTERER.accepts(value),
    convert=lambda value: int(value) if is_integer(value) else CLUSTERER.convert(value),
    parse=int,
)


@public_api()
@dataclass(frozen=True, kw_only=True)
class KMeansSMOTE(InterpolatingSampler):
    """SMOTE within those k-means clusters of all rows in which the class is common, and most in the sparsest.

    The clusters are fitted to a sample of 50,000 rows. A growing class without any such cluster is an error.

    Notes
    -----
    This takes one Spark action if the table fits a closure, and about ten otherwise.

    References
    ----------
    Douzas, Bacao and Last (2018), "Improving imbalanced learning through a heuristic oversampling method based on
    k-means and SMOTE".

    Examples
    --------
    >>> sampler = im.KMeansSMOTE(kmeans_estimator=20, cluster_balance_threshold=0.2, id_col="id")
    >>> im.class_counts(sampler.fit_resample(df)).counts
    {0: 900, 1: 900}
    """

    k_neighbors: int = param(2, integer(1), "how many nearest neighbours a new row may lie towards")
    kmeans_estimator: Any = param(
        None, _KMEANS, "for kmeans-smote: the number of clusters, by default 8", "Or the clustering itself."
    )
    cluster_balance_threshold: str | float = param(
        "auto",
        auto_or(RATE),
        "for kmeans-smote: the least share of a cluster's rows that the class must have",
        '"auto" is half of the class\'s share of all new rows, so 0.5 for two classes.',
    )
    density_exponent: str | float = param(
        "auto",
        auto_or(AMOUNT),
        "for kmeans-smote: the power of the mean distance in a cluster's sparsity",
        '"auto" is the number of features, as in the paper. imbalanced-learn derives it from the rows of a cluster.',
    )

    def _find_neighborhoods(self, request: SamplingRequest, features: Sequence[Feature]) -> Neighborhoods:
        n_new = request.select_labelled().n_new
        with self._load_points(request, features) as loaded:
            points = loaded.points
            coordinates = self._divide_into_clusters(points)
            is_chosen = self._choose_clusters(points, n_new)
            problem = "has no cluster in which its share reaches cluster_balance_threshold"
            self._require_bases(request, is_chosen.sum(axis=1), problem, "Lower that, raise kmeans_estimator")

            spreads = _measure_spreads(points, coordinates, is_chosen)
            sizes = points.sizes.reshape(is_chosen.shape)
            cluster_new = self._share_by_sparsity(sizes, spreads, is_chosen, n_new, points.capacity.width).ravel()
            is_used = cluster_new > 0
            bases = RowSubset(lambda block: is_used[block.groups], points.sizes * is_used)
            find_class_neighbors(points, bases, bases, self.k_neighbors)
            points.assign(lambda block: {WEIGHT: np.ones(len(block), np.int8)})
            allocate(points, N_NEW, bases, WEIGHT, 1, cluster_new)
            return self._join_bases(request, loaded, bases.size, self.k_neighbors)

    def _divide_into_clusters(self, points: BlockedPoints) -> Coordinates:
        estimator = self.kmeans_estimator
        if estimator is None or is_integer(estimator):
            estimator = KMeans(n_init=1) if estimator is None else KMeans(estimator, n_init=1)
        sample = points.collect(points.rows.sample(points.capacity.limit_sample(_SAMPLE_ROWS) / points.rows.size))
        if estimator.n_clusters > len(sample):
            raise ParameterError(f"kmeans_estimator has more clusters than the {len(sample):,} rows to fit. Lower it.")
        if estimator.n_clusters * len(points.sizes) > limits.MAX_CLASS_GROUPS:
            raise ParameterError(
                f"Clusters x classes x strata are more than {limits.MAX_CLASS_GROUPS:,}. Use fewer clusters or strata."
            )
        coordinates = Coordinates.fit(sample.points)
        centres = fit_centres(estimator, coordinates.of(sample.points), self.random_state)
        points.divide_groups(
            lambda block: find_nearest_centres(coordinates.of(block.points), centres).keys[:, 0], len(centres)
        )
        return coordinates

    def _choose_clusters(self, points: BlockedPoints, n_new: Ints) -> Bools:
        """A line for each group as it was, and a column for each cluster."""
        sizes = points.sizes.reshape(len(n_new), -1)
        classes = points.group_classes[:: sizes.shape[1]]
        strata = points.group_strata[:: sizes.shape[1]]
        cluster_sizes = np.zeros((strata.max() + 1, sizes.shape[1]), np.int64)
        np.add.at(cluster_sizes, strata, sizes)
        min_share: Any = self.cluster_balance_threshold
        if min_share == "auto":
            min_share = np.bincount(classes, n_new)[classes, None] / n_new.sum() / 2
        return (n_new > 0)[:, None] & (sizes > self.k_neighbors) & (sizes >= min_share * cluster_sizes[strata])

    def _share_by_sparsity(self, sizes: Ints, spreads: Floats, is_chosen: Bools, n_new: Ints, width: int) -> Ints:
        """A cluster's sparsity is a power of the mean distance between the class's rows in it, over their number."""
        exponent: Any = width if self.density_exponent == "auto" else self.density_exponent
        shares = np.zeros(is_chosen.shape, np.int64)
        for group in np.flatnonzero(n_new):
            chosen = np.flatnonzero(is_chosen[group])
            spread = spreads[group, chosen]
            sparsity = (spread / spread.max() if spread.any() else spread + 1) ** exponent / sizes[group, chosen]
            shares[group, chosen] = apportion(
                int(n_new[group]), np.rint(sparsity / sparsity.sum() * _WEIGHT_SCALE).astype(np.int64)
            )
        return shares


def _measure_spreads(points: BlockedPoints, coordinates: Coordinates, is_chosen: Bools) -> Floats:
    """For each group and cluster, the mean distance between the rows of its class in that cluster, over all strata."""
    n_clusters = is_chosen.shape[1]
    class_clusters = points.group_classes * n_clusters + np.arange(is_chosen.size) % n_clusters
    sizes = np.bincount(class_clusters, points.sizes * is_chosen.ravel())
    n_sampled = np.clip(points.capacity.limit_sample(_SAMPLE_ROWS) / np.count_nonzero(sizes), *_SPREAD_SAMPLE_ROWS)
    sample = points.collect(points.rows.sample(is_chosen.ravel() * n_sampled / np.maximum(1, sizes)[class_clusters]))
    spreads = np.zeros(len(sizes))
    for class_cluster, rows in split_by_value(class_clusters[sample.groups]):
        if len(rows) > 1:
            spreads[class_cluster] = pdist(coordinates.of(sample.points[rows])).mean()
    return spreads[class_clusters].reshape(is_chosen.shape)
