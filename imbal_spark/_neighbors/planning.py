"""Choosing the routing of a block join from samples, and telling the user what the search will find or cost.

Array code: no Spark.
"""

import logging
import math
from dataclasses import replace

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset
from imbal_spark._neighbors.cells import CellTree
from imbal_spark._neighbors.kernels.kd_tree import MAX_TREE_FEATURES
from imbal_spark._neighbors.layout import CellLayout
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.routing import CellsInReach, Grid, NearestCells, Routing
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._neighbors.voronoi import VoronoiCells
from imbal_spark._utils import limits
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

_TRIAL_QUERIES = 1000
"""Queries on which a routing is tried. They give its recall to about one percent."""

_TRIAL_DRAW = -2
"""They are drawn apart from the sample that cells are fitted to, whose own rows would fare too well."""

_TARGET_RECALL = 0.97
"""Two standard errors of the trial above 0.95, which is the recall that the manual names."""

_ADDRESSES_PER_CORE = 4
"""A grid's addresses go to tasks by a hash, and several to a core even the load out."""

_PAIRS_PER_SECOND = 5e8
"""What one core of a busy machine compares, in rows of up to `_FEATURES_AT_FULL_SPEED` features."""

_FEATURES_AT_FULL_SPEED = 30
"""With fewer features than this, a pair's fixed cost outweighs its arithmetic."""


def plan_exact_join(
    points: BlockedPoints, queries: RowSubset, reference: RowSubset, search: Search
) -> tuple[Routing, float]:
    """The routing, and the share of all pairs that it compares. Two passes.

    Cells serve where they rule out most pairs. In many dimensions they rule out none, and a grid shuffles less.
    """
    side = min(limits.MAX_ROW_COPIES, math.ceil(math.sqrt(_ADDRESSES_PER_CORE * points.capacity.n_cores)))
    if search.farthest:
        return Grid(search, side), 1.0
    cell_rows = min(points.capacity.block_rows, reference.size // points.capacity.n_cores + 1)
    cells = CellsInReach(*CellLayout.fit(points, reference, search, cell_rows, CellTree))
    trial = _collect_trial_queries(points, queries)
    n_visited = sum(len(rows) for _, rows in cells.route_queries(trial)) / max(1, len(trial))
    if n_visited > min(limits.MAX_ROW_COPIES, max(side, cells.n_addresses / 2)):
        return Grid(search, side), 1.0
    most_cells = max((tree.n_cells for tree in cells.layout.divisions.values()), default=1)
    return cells, min(1.0, n_visited / most_cells)


def plan_linear_join(points: BlockedPoints, queries: RowSubset, reference: RowSubset, search: Search) -> Routing:
    """Probe the fewest cells that reach the target recall on a trial, up to a limit. Three passes."""
    layout, _ = CellLayout.fit(points, reference, search, limits.PARTITION_ROWS, VoronoiCells)
    trial = _collect_trial_queries(points, queries)
    is_reference = reference.contains

    def find_true_neighbors(block: PointBlock) -> Neighbors:
        rows = block.without_state()[is_reference(block)]
        found = search.run(trial, rows)
        # The cell stands in for the class, so that the merged result names the cell of each neighbour.
        neighbors = rows[np.isin(rows.keys, found.keys)].sorted_by_key()
        cells = found.classes.copy()
        positions = np.searchsorted(neighbors.keys, found.keys[found.is_filled])
        cells[found.is_filled] = layout.assign_cells(neighbors)[positions]
        return replace(found, classes=cells)

    true = search.finish(points.pool.reduce(find_true_neighbors, Neighbors.merge), trial.keys)
    nearest_cells = layout.find_nearest_cells(trial, limits.MAX_PROBED_CELLS)
    for n_probes in range(1, limits.MAX_PROBED_CELLS + 1):
        # A query's own cell has rows that are identical to it, if not the same ones.
        is_missed = (true.classes[:, :, None] != nearest_cells[:, None, :n_probes]).all(axis=2) & (true.distances > 0)
        recall = 1 - (is_missed & true.is_filled).sum() / max(1, true.is_filled.sum())
        if recall >= _TARGET_RECALL:
            break
    _log_recall(recall, f"{n_probes} of {pluralize(layout.n_cells, 'cell')} for each row")
    return NearestCells(layout, n_probes, max(1, points.capacity.block_rows // layout.cell_rows))


def narrow_to_outer_rows(points: BlockedPoints, queries: RowSubset, reference: RowSubset, search: Search) -> RowSubset:
    """The reference rows that are among the farthest of a sample of each group's queries.

    A few outer rows are the farthest of nearly all queries, so these serve the other queries too.
    """
    shares = np.minimum(1, _TRIAL_QUERIES / np.maximum(1, queries.sizes))
    trial = points.collect(queries.sample(shares, _TRIAL_DRAW))
    is_reference = reference.contains
    found = points.pool.reduce(lambda block: search.run(trial, block[is_reference(block)]), Neighbors.merge)
    found = search.finish(found, trial.keys)
    keys, n_found = np.unique(found.keys[found.is_filled], return_counts=True)
    # Good and Turing's estimate: a row that only one query of the sample found would have been missed without it.
    _log_recall(1 - (n_found == 1).sum() / max(1, n_found.sum()), f"the outer {pluralize(len(keys))}")
    return points.where(lambda block: np.isin(block.keys, keys), reference)


def _log_recall(recall: float, searched: str) -> None:
    log.info("Searching %s, which finds about %.0f%% of the true neighbours", searched, 100 * recall)


def estimate_core_seconds(pairs: float, width: int) -> float:
    """How long one core takes to compare these pairs. The kernels often rule out most of them, and take far less."""
    return pairs * max(1, width / _FEATURES_AT_FULL_SPEED) / _PAIRS_PER_SECOND


def warn_if_long(pairs: float, width: int, n_cores: int) -> None:
    """Before an exact search. With few features a k-d tree takes close to linear time, whatever the pairs."""
    seconds = estimate_core_seconds(pairs, width) / n_cores
    if seconds > limits.LONG_SEARCH_SECONDS and width > MAX_TREE_FEATURES:
        hours = seconds / 3600
        duration = pluralize(round(hours), "hour") if hours >= 2 else pluralize(round(60 * hours), "minute")
        log.warning(
            "The exact search compares up to %.2g pairs of rows, which would take about %s on %s. "
            'neighbors="partition" takes linear time, and finds most of the true neighbours',
            pairs,
            duration,
            pluralize(n_cores, "core"),
        )


def _collect_trial_queries(points: BlockedPoints, queries: RowSubset) -> PointBlock:
    return points.collect(queries.sample(_TRIAL_QUERIES / queries.size, draw=_TRIAL_DRAW))
