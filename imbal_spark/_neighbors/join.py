"""The neighbour search among rows in blocks. This module picks the route; all exact routes give the same result.

Array code: no Spark.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from imbal_spark._neighbors.block_join import BlockJoin
from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowFilter, RowSubset, State, TaskRunner
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.planning import (
    estimate_core_seconds,
    narrow_to_outer_rows,
    plan_exact_join,
    plan_linear_join,
    warn_if_long,
)
from imbal_spark._neighbors.routing import Routing
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._spark.pool import MemoryPool
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

Judge = Callable[[PointBlock, Neighbors], State]
"""Takes some queries, perhaps none, with their neighbours. Returns the state to keep for them."""

_VALUES_PER_NEIGHBOR = 3
"""Its distance, its key and its class."""


def search_blocks(
    points: BlockedPoints, queries: RowSubset, search: Search, judge: Judge, reference: RowSubset | None = None
) -> None:
    """Find each query's neighbours among the reference rows, by default all, and keep what `judge` makes of them.

    That state is 0 for all other rows. In a small stratum a query may have fewer than k neighbours, which
    `Neighbors.is_filled` shows. If either side fits a closure, it travels to the other's blocks in one or two passes.
    """
    reference = reference or points.rows
    capacity = points.capacity
    store = _Store(queries.contains, search, judge)
    pairs = _count_pairs(points, queries, reference, search)
    if not pairs:
        points.pool.update(store.without_neighbors)
        return

    query_width = max(capacity.width, _VALUES_PER_NEIGHBOR * search.n_places)
    # This decides the result, so it must not depend on the platform.
    is_linear = not points.is_exact and pairs > limits.EXACT_PARTNERS * (queries.size + reference.size)
    if is_linear and search.farthest:
        reference = narrow_to_outer_rows(points, queries, reference, search)
        pairs = _count_pairs(points, queries, reference, search)
    elif is_linear and capacity.fits_closure(queries.size + reference.size, query_width):
        _search_cells_on_driver(points, store, queries, reference)
        return
    elif is_linear:
        _join(points, plan_linear_join(points, queries, reference, search), store, reference)
        return

    log.info("Finding the true neighbours of %s among %s", pluralize(queries.size), f"{reference.size:,}")
    sends_queries = queries.size < reference.size and capacity.fits_closure(queries.size, query_width)
    if not sends_queries and not capacity.fits_closure(reference.size):
        routing, share = plan_exact_join(points, queries, reference, search)
        warn_if_long(share * pairs, capacity.width, capacity.n_cores)
        _join(points, routing, store, reference)
        return

    warn_if_long(pairs, capacity.width, capacity.n_cores)
    seconds = estimate_core_seconds(pairs, capacity.width)
    if capacity.run_on_executors and seconds > limits.DRIVER_SEARCH_SECONDS:
        n_tasks = capacity.n_cores * math.ceil(seconds / capacity.n_cores / limits.SEARCH_TASK_SECONDS)
        _search_in_tasks(points, store, reference, capacity.run_on_executors, n_tasks)
    elif sends_queries:
        _send_queries(points, store, queries, reference)
    else:
        reference_rows = points.collect(reference)
        points.pool.update(lambda block: store(block, search.run(store.queries_of(block), reference_rows)))


@dataclass(frozen=True)
class _Store:
    """Changes a block by what was found for its queries, in their order."""

    is_query: RowFilter
    search: Search
    judge: Judge

    def __call__(self, block: PointBlock, found: Neighbors) -> PointBlock:
        is_query = self.is_query(block)
        queries = block[is_query]
        state = {}
        for name, values in self.judge(queries, self.search.finish(found, queries.keys)).items():
            state[name] = np.zeros((len(block), *values.shape[1:]), values.dtype)
            state[name][is_query] = values
        return block.with_state(state)

    def without_neighbors(self, block: PointBlock) -> PointBlock:
        return self(block, Neighbors.empty(int(self.is_query(block).sum()), self.search.n_places))

    def queries_of(self, block: PointBlock) -> PointBlock:
        return block.without_state()[self.is_query(block)]


def _count_pairs(points: BlockedPoints, queries: RowSubset, reference: RowSubset, search: Search) -> float:
    return float(search.count_by_scope(points, queries).astype(float) @ search.count_by_scope(points, reference))


def _join(points: BlockedPoints, routing: Routing, store: _Store, reference: RowSubset) -> None:
    n_places = store.search.n_places
    block_rows = points.capacity.block_rows
    BlockJoin(routing, store.is_query, reference.contains, n_places, store, points.homes, block_rows).run(points)


def _search_cells_on_driver(points: BlockedPoints, store: _Store, queries: RowSubset, reference: RowSubset) -> None:
    """The linear mode among few rows. A join would give the same result, but shuffle all other rows too."""
    query_rows = points.collect(queries)
    reference_rows = points.collect(reference)
    local = replace(points, pool=MemoryPool([query_rows, reference_rows]))
    routing = plan_linear_join(
        local,
        RowSubset(lambda block: np.full(len(block), block is query_rows), queries.sizes),
        RowSubset(lambda block: np.full(len(block), block is reference_rows), reference.sizes),
        store.search,
    )
    found = routing.run(
        routing.prepare(query_rows, np.ones(len(query_rows), bool)),
        routing.prepare(reference_rows, np.zeros(len(reference_rows), bool)),
    )
    _hand_back(points, store, query_rows.keys, found)


def _send_queries(points: BlockedPoints, store: _Store, queries: RowSubset, reference: RowSubset) -> None:
    query_rows = points.collect(queries)
    is_reference = reference.contains

    def search_block(block: PointBlock) -> Neighbors:
        return store.search.run(query_rows, block.without_state()[is_reference(block)])

    _hand_back(points, store, query_rows.keys, points.pool.reduce(search_block, Neighbors.merge))


def _search_in_tasks(points: BlockedPoints, store: _Store, reference: RowSubset, run: TaskRunner, n_tasks: int) -> None:
    """For rows on the driver: every task gets them all, and searches for its share of the queries."""
    block = PointBlock.concatenate(points.pool.gather(lambda block: block))
    queries = np.flatnonzero(store.is_query(block))
    is_reference = reference.contains(block)
    rows = block.without_state()
    search = store.search

    def search_share(task: int) -> Neighbors:
        return search.run(rows[np.array_split(queries, n_tasks)[task]], rows[is_reference])

    _hand_back(points, store, rows.keys[queries], Neighbors.concatenate(run(search_share, n_tasks)))


def _hand_back(points: BlockedPoints, store: _Store, keys: Ints, found: Neighbors) -> None:
    """Store a result that the driver has for all queries, whose `keys` are sorted."""
    points.pool.update(lambda block: store(block, found[np.searchsorted(keys, block.keys[store.is_query(block)])]))
