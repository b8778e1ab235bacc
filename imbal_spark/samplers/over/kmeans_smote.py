"""k-means SMOTE."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.allocation import allocate
from imbal_spark._neighbors.blocks import RowSubset
from imbal_spark._neighbors.clustering import CLUSTERER
from imbal_spark._neighbors.feature_reader import N_NEW
from imbal_spark._neighbors.neighborhoods import Neighborhoods
from imbal_spark._neighbors.table_clusters import TableClusters
from imbal_spark._selection.quotas import apportion
from imbal_spark._utils.arrays import Bools, Ints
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
from imbal_spark.samplers.over.base import InterpolatingSampler
from imbal_spark.samplers.over.border import WEIGHT, find_class_neighbors
from imbal_spark.samplers.request import SamplingRequest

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
        labelled = request.select_labelled()
        with self._load_points(request, features) as loaded:
            points = loaded.points
            clusters = TableClusters.divide(points, self._make_kmeans(), self.random_state)
            is_chosen = self._choose_clusters(clusters, labelled.classes, labelled.n_new)
            problem = "has no cluster in which its share reaches cluster_balance_threshold"
            self._require_bases(request, is_chosen.sum(axis=1), problem, "Lower that, raise kmeans_estimator")

            n_new = self._share_by_sparsity(clusters, is_chosen, labelled.n_new).ravel()
            bases = RowSubset(lambda block: n_new[block.groups] > 0, points.sizes * (n_new > 0))
            find_class_neighbors(points, bases, bases, self.k_neighbors)
            points.assign(lambda block: {WEIGHT: np.ones(len(block), np.int8)})
            allocate(points, N_NEW, bases, WEIGHT, 1, n_new)
            return self._join_bases(request, loaded, bases.size, self.k_neighbors)

    def _make_kmeans(self) -> Any:
        if is_integer(self.kmeans_estimator):
            return KMeans(self.kmeans_estimator, n_init=1)
        return KMeans(n_init=1) if self.kmeans_estimator is None else self.kmeans_estimator

    def _choose_clusters(self, clusters: TableClusters, classes: Ints, n_new: Ints) -> Bools:
        min_share: Any = self.cluster_balance_threshold
        if min_share == "auto":
            min_share = np.bincount(classes, n_new)[classes, None] / n_new.sum() / 2
        return (n_new > 0)[:, None] & (clusters.sizes > self.k_neighbors) & (clusters.class_shares >= min_share)

    def _share_by_sparsity(self, clusters: TableClusters, is_chosen: Bools, n_new: Ints) -> Ints:
        """A cluster's sparsity is a power of the mean distance between the class's rows in it, over their number."""
        exponent: Any = clusters.points.capacity.width if self.density_exponent == "auto" else self.density_exponent
        spreads = clusters.measure_spreads(is_chosen)
        shares = np.zeros(is_chosen.shape, np.int64)
        for group in np.flatnonzero(n_new):
            chosen = is_chosen[group]
            spread = spreads[group, chosen]
            relative_spread = spread / spread.max() if spread.any() else np.ones(len(spread))
            sparsity = relative_spread**exponent / clusters.sizes[group, chosen]
            weights = np.rint(sparsity / sparsity.sum() * _WEIGHT_SCALE).astype(np.int64)
            shares[group, chosen] = apportion(int(n_new[group]), weights)
        return shares
