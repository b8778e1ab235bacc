"""k-means for any number of rows and of clusters: a group is cut into cells, and each cell is clustered by itself."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cluster import BisectingKMeans, KMeans, MiniBatchKMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from imbal_spark._neighbors.blocks import BlockedPoints, Homes, PointBlock, RowFilter, RowSubset
from imbal_spark._neighbors.cells import CellTree
from imbal_spark._neighbors.coordinates import Coordinates
from imbal_spark._neighbors.graph import MEDOID
from imbal_spark._neighbors.layout import CellLayout
from imbal_spark._neighbors.neighbors import NO_KEY
from imbal_spark._neighbors.points import Points
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._neighbors.voronoi import find_nearest_centres
from imbal_spark._selection.quotas import apportion
from imbal_spark._spark.pool import Exchange, Message
from imbal_spark._utils.arrays import Floats, Ints, run_starts, split_by_value
from imbal_spark._utils.estimators import clone_with_seed
from imbal_spark._utils.params import ParamType

CLUSTERER = ParamType(
    "scikit-learn's KMeans, MiniBatchKMeans or BisectingKMeans",
    lambda value: isinstance(value, KMeans | MiniBatchKMeans | BisectingKMeans),
    clone,
    parse=None,
)

_ROWS_PER_CLUSTER = 200
"""A larger group is sampled. So many rows give a centre to a fourteenth of its cluster's standard deviation."""

_CLUSTERS_PER_CELL = 500
"""The time of k-means for each row grows with the clusters. With this many, few of them lie at a cell's edge."""

_CELL_ROWS = (1000, 20_000)
"""The bounds of a cell's size. Smaller ones would cost more in calls than they save, and larger ones take minutes."""

_MEMBERS, _MEDOIDS = range(1, 3)
"""The turns of messages, after a home's own rows."""


def fit_centres(estimator: Any, values: Floats, *entropy: int) -> Floats:
    """One thread does it, as the rounding of k-means depends on their number. Identical rows may share a centre."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return np.asarray(clone_with_seed(estimator, *entropy).fit(values).cluster_centers_, float)


def find_clusters(points: BlockedPoints, n_clusters: Ints, estimator: Any, seed: int) -> RowSubset:
    """Cut each group g into exactly `n_clusters[g]` clusters, and return their members, which have a `MEDOID`.

    Two passes, and two shuffles.
    """
    members = points.rows.sample(_ROWS_PER_CLUSTER * n_clusters / np.maximum(1, points.sizes))
    cell_rows = np.clip(_CLUSTERS_PER_CELL * members.size // n_clusters.sum(), *_CELL_ROWS)
    cell_rows = min(int(cell_rows), points.capacity.block_rows)
    layout, _ = CellLayout.fit(points, members, Search(1, same_class=True), cell_rows, CellTree)

    is_member = members.contains
    cell_sizes = points.add_up(
        lambda block: np.bincount(layout.assign_cells(block[is_member(block)]), None, layout.n_cells)
    )
    cell_clusters = np.zeros(layout.n_cells, np.int64)
    for group, tree in layout.divisions.items():
        cells = layout.first_cells[group] + np.arange(tree.n_cells)
        cell_clusters[cells] = apportion(int(n_clusters[group]), cell_sizes[cells])

    clustering = _Clustering(layout, is_member, n_clusters, cell_clusters, estimator, seed, points.homes)
    n_addresses = max(layout.n_cells, points.homes.count)
    points.pool.exchange(Exchange(clustering.send, clustering.cluster_cell, clustering.receive, n_addresses))
    return points.where(lambda block: block.state[MEDOID] != NO_KEY)


@dataclass(frozen=True)
class _Clustering:
    layout: CellLayout[CellTree]
    is_member: RowFilter
    group_clusters: Ints
    cell_clusters: Ints
    """For the cells of groups that are divided."""
    estimator: Any
    seed: int
    homes: Homes

    def send(self, block: PointBlock) -> Iterator[Message]:
        yield from self.homes.send_rows(block)
        members = block.without_state()[self.is_member(block)]
        for cell, rows in split_by_value(self.layout.assign_cells(members)):
            yield Message(cell, _MEMBERS, members[rows])

    def cluster_cell(self, inbox: Iterable[Message]) -> Iterator[Message]:
        messages = list(inbox)
        cell = messages[0].address
        if cell < 0:  # rows on their way home
            yield from messages
            return
        members = PointBlock.concatenate([message.content for message in messages])
        medoids = np.full(len(members), NO_KEY)
        for group, rows, part in self.layout.search.iter_scopes(members):
            n_clusters = self.cell_clusters[cell] if group in self.layout.divisions else self.group_clusters[group]
            if n_clusters:
                medoids[rows] = part.keys[self._find_medoids(part.points, int(n_clusters), cell)]
        for home, rows in self.homes.divide(members.keys):
            yield Message(home, _MEDOIDS, (members.keys[rows], medoids[rows]))

    def receive(self, inbox: Iterable[Message]) -> PointBlock:
        block, results = self.homes.read(inbox)
        medoids = np.full(len(block), NO_KEY)
        for keys, found in results:
            medoids[np.searchsorted(block.keys, keys)] = found
        return block.with_state({MEDOID: medoids})

    def _find_medoids(self, points: Points, n_clusters: int, cell: int) -> Ints:
        """For each row, the position of its cluster's medoid."""
        values = Coordinates.fit(points).of(points)
        estimator = clone(self.estimator).set_params(n_clusters=n_clusters)
        nearest = find_nearest_centres(values, fit_centres(estimator, values, self.seed, cell))
        clusters = nearest.keys[:, 0]
        order = np.lexsort((nearest.distances[:, 0], clusters))
        central = order[run_starts(clusters[order])]
        medoids = central[np.searchsorted(clusters[central], clusters)]
        # A centre that no row is nearest to, as among identical rows, gives way to a cluster of one row.
        spare = np.flatnonzero(medoids != np.arange(len(medoids)))[: n_clusters - len(central)]
        medoids[spare] = spare
        return medoids
