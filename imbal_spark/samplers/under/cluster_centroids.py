"""Cluster centroids."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from sklearn.cluster import KMeans

from imbal_spark._neighbors.blocks import RowSubset
from imbal_spark._neighbors.clustering import CLUSTERER, find_clusters
from imbal_spark._neighbors.graph import MEDOID
from imbal_spark._neighbors.graph_join import join_clusters
from imbal_spark._neighbors.metric import SparseStatistics
from imbal_spark._synthesis.averaging import Averaging
from imbal_spark._synthesis.synthetic_rows import make_synthetic_rows
from imbal_spark._utils.params import choice, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.distance import DistanceSampler, remaining_rows
from imbal_spark.samplers.request import CountedRows, SamplingRequest


@public_api()
@dataclass(frozen=True, kw_only=True)
class ClusterCentroids(DistanceSampler):
    """Cut each large class into as many clusters as its target by k-means, and keep one row for each.

    A class is sampled down to 200 rows for each cluster. If it is still large, it is first cut into cells of near rows,
    each of which gets its share of the clusters, so the time is linear in the rows.

    Notes
    -----
    This takes one Spark action if the table fits a closure, and about six otherwise.

    References
    ----------
    Lin, Tsai, Hu and Jhang (2017), "Clustering-based undersampling in class-imbalanced data".

    Examples
    --------
    >>> smaller = im.ClusterCentroids(id_col="id").fit_resample(df)
    >>> im.class_counts(smaller).counts
    {0: 100, 1: 100}
    """

    direction = "under"

    estimator: Any = param(None, CLUSTERER, "the clustering; by default KMeans", "Its n_clusters and seed are set.")
    voting: str = param(
        "auto",
        choice("auto", "hard", "soft"),
        "for cluster-centroids: keep each cluster's most central row (hard), or its mean (soft)",
        "A mean has the commonest of each category, the central row's values in other columns, and null in id_col. "
        '"auto" is "hard" if a feature is a sparse vector, and otherwise "soft".',
    )

    def _resample(self, request: SamplingRequest) -> DataFrame | CountedRows:
        labels = request.changing_classes
        n_clusters = request.changing_targets
        if not n_clusters.any():
            return request.table.restore(request.rows_outside(labels) if labels else request.table.df)

        features = self._choose_features(request)
        with self._load_points(request, features) as loaded:
            points = loaded.points
            estimator = KMeans(n_init=1) if self.estimator is None else self.estimator
            members = find_clusters(points, n_clusters, estimator, self.random_state)

            has_sparse_vector = any(isinstance(each, SparseStatistics) for each in loaded.metrics[0].statistics)
            if self.voting == "hard" or (self.voting == "auto" and has_sparse_vector):
                medoids = RowSubset(lambda block: block.state[MEDOID] == block.keys, n_clusters)
                points.drop(points.of_classes(request.positions_of(labels)).minus(medoids))
                return remaining_rows(request, loaded)
            rows = loaded.rows.where(request.groups.in_classes(labels))
            clusters = join_clusters(loaded, rows, members.size, int(n_clusters.sum()))

        table = request.table
        means = make_synthetic_rows(table, features, clusters, request.groups, request.id_field, variation=Averaging())
        return table.restore(request.rows_outside(labels).union(means))
