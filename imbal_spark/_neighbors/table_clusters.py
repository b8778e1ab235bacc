"""k-means clusters of all rows, whatever their class, and what each group is like in each of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock
from imbal_spark._neighbors.clustering import fit_centres
from imbal_spark._neighbors.coordinates import Coordinates
from imbal_spark._neighbors.voronoi import find_nearest_centres
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Floats, Ints, split_by_value
from imbal_spark.errors import ParameterError

_SAMPLE_ROWS = 50_000
"""The rows that the clusters are fitted to: a hundred for each of 500 clusters."""

_SPREAD_SAMPLE_ROWS = (20, 200)
"""Rows of a class in a cluster whose distances give their mean. The more clusters there are, the fewer it is."""


@dataclass(frozen=True)
class TableClusters:
    """Each result has a line for each group as it was before, and a column for each cluster."""

    points: BlockedPoints
    """Each of its groups is now the part of a former group in one cluster."""
    coordinates: Coordinates
    n_clusters: int

    @classmethod
    def divide(cls, points: BlockedPoints, kmeans: Any, seed: int) -> "TableClusters":
        """Fit the clusters to a sample, and divide the groups of `points` by them. Two passes."""
        sample = points.collect(points.rows.sample(points.capacity.limit_sample(_SAMPLE_ROWS) / points.rows.size))
        if kmeans.n_clusters > len(sample):
            raise ParameterError(f"There are more clusters than the {len(sample):,} rows to fit them to. Use fewer.")
        if kmeans.n_clusters * len(points.sizes) > limits.MAX_CLASS_GROUPS:
            raise ParameterError(
                f"Clusters x classes x strata are more than {limits.MAX_CLASS_GROUPS:,}. Use fewer clusters or strata."
            )
        coordinates = Coordinates.fit(sample.points)
        centres = fit_centres(kmeans, coordinates.of(sample.points), seed)

        def find_clusters(block: PointBlock) -> Ints:
            return find_nearest_centres(coordinates.of(block.points), centres).keys[:, 0]

        points.divide_groups(find_clusters, len(centres))
        return cls(points, coordinates, len(centres))

    @property
    def sizes(self) -> Ints:
        return self.points.sizes.reshape(-1, self.n_clusters)

    @property
    def class_shares(self) -> Floats:
        """The group's share of the cluster's rows in its stratum."""
        strata = self.points.group_strata[:: self.n_clusters]
        totals = np.zeros((strata.max() + 1, self.n_clusters), np.int64)
        np.add.at(totals, strata, self.sizes)
        return self.sizes / np.maximum(1, totals[strata])

    def measure_spreads(self, is_wanted: Bools) -> Floats:
        """The mean distance between the rows of the group's class in the cluster, over all strata. One pass."""
        points = self.points
        class_clusters = points.group_classes * self.n_clusters + np.arange(is_wanted.size) % self.n_clusters
        sizes = np.bincount(class_clusters, points.sizes * is_wanted.ravel())
        n_sampled = np.clip(points.capacity.limit_sample(_SAMPLE_ROWS) / np.count_nonzero(sizes), *_SPREAD_SAMPLE_ROWS)
        shares = is_wanted.ravel() * n_sampled / np.maximum(1, sizes)[class_clusters]
        sample = points.collect(points.rows.sample(shares))

        spreads = np.zeros(len(sizes))
        for class_cluster, rows in split_by_value(class_clusters[sample.groups]):
            if len(rows) > 1:
                spreads[class_cluster] = pdist(self.coordinates.of(sample.points[rows])).mean()
        return spreads[class_clusters].reshape(is_wanted.shape)
