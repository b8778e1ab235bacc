"""The neighbour search across classes. All rows stay in blocks, and batches of bounded size travel past them.

Ties go by key, so nothing here depends on how the rows are divided among blocks. A function that is given to the pool
may run on an executor.

Array code: no Spark.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.points import KeyedPoints, Points
from imbal_spark._neighbors.search import find_neighbors
from imbal_spark._spark.pool import Pool
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Floats, Ints, ceil_div, run_starts
from imbal_spark._utils.text import pluralize
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_NEIGHBORS_AT_ONCE = 1 << 20
"""Queries times k in one batch. Every block returns a result of this size, about 20 MB."""


@dataclass(frozen=True)
class PointBlock(KeyedPoints):
    """Rows of any class. A group is one class in one stratum, and neighbours never cross a stratum."""

    groups: Ints
    strata: Ints
    state: Floats
    """Numbers that a method keeps for each row from one pass to the next."""

    @classmethod
    def concatenate(cls, blocks: Sequence["PointBlock"]) -> "PointBlock":
        """One block, sorted by key."""
        names = ("keys", "classes", "groups", "strata", "state")
        arrays = {name: np.concatenate([getattr(block, name) for block in blocks]) for name in names}
        return cls(Points.concatenate([block.points for block in blocks]), **arrays).sorted_by_key()


RowFilter = Callable[[PointBlock], Bools]


@dataclass(frozen=True)
class RowSubset:
    """Some of the rows: a filter for any block, and how many rows it lets through in all."""

    contains: RowFilter
    size: int

    @classmethod
    def with_keys(cls, keys: Ints) -> "RowSubset":
        return cls(lambda block: np.isin(block.keys, keys), len(keys))

    def plus(self, other: "RowSubset") -> "RowSubset":
        """The rows of both subsets, which must be disjoint."""
        return RowSubset(lambda block: self.contains(block) | other.contains(block), self.size + other.size)


@dataclass(frozen=True)
class RowIds:
    """Rows that a method has picked, by their keys and their groups."""

    keys: Ints
    groups: Ints

    @classmethod
    def of(cls, block: PointBlock, picked: Bools) -> "RowIds":
        return cls(block.keys[picked], block.groups[picked])

    @classmethod
    def union(cls, parts: Sequence["RowIds"]) -> "RowIds":
        """Each row once, sorted by key."""
        nothing = np.empty(0, np.int64)
        keys, first = np.unique(np.concatenate([nothing, *(part.keys for part in parts)]), return_index=True)
        return cls(keys, np.concatenate([nothing, *(part.groups for part in parts)])[first])


@dataclass(frozen=True)
class BlockedPoints:
    """All labelled rows of a table, in a pool of blocks. A class is named by its position in `class_sizes`."""

    pool: Pool[PointBlock]
    class_sizes: Ints
    max_batch_rows: int
    """How many rows may travel to the blocks at a time."""

    @property
    def largest_class(self) -> int:
        return int(self.class_sizes.argmax())

    @property
    def smaller_classes(self) -> list[int]:
        """All classes but the largest."""
        return [index for index in range(len(self.class_sizes)) if index != self.largest_class]

    def of_classes(self, classes: Sequence[int]) -> RowSubset:
        return RowSubset(lambda block: np.isin(block.classes, classes), int(self.class_sizes[list(classes)].sum()))

    def where(self, condition: RowFilter) -> RowSubset:
        """The rows that meet the condition. One pass counts them."""
        return RowSubset(condition, sum(self.pool.gather(lambda block: int(condition(block).sum()))))

    def find_groups_without(self, class_index: int) -> Ints:
        """The groups whose stratum has no row of this class."""
        combinations = self.pool.gather(lambda block: np.unique([block.groups, block.classes, block.strata], axis=1))
        groups, classes, strata = np.hstack(combinations)
        return np.unique(groups[~np.isin(strata, strata[classes == class_index])])

    def collect_batches(self, subset: RowSubset, batch_rows: int) -> Iterator[PointBlock]:
        """The subset's rows, as disjoint random batches of about `batch_rows` or fewer. One pass for each."""
        n_batches = ceil_div(subset.size, min(batch_rows, self.max_batch_rows))
        for number in range(n_batches):
            batch = PointBlock.concatenate(self.pool.gather(partial(_take_batch, subset, n_batches, number)))
            if len(batch):
                yield batch

    def search(
        self, queries: RowSubset, k: int, reference: RowSubset | None = None
    ) -> Iterator[tuple[PointBlock, Neighbors]]:
        """Batches of the queries, each with its k nearest other rows. Two passes for each batch."""
        check_searched_rows(queries.size)
        _log_search_size(queries.size, int(self.class_sizes.sum()))
        for batch in self.collect_batches(queries, _NEIGHBORS_AT_ONCE // (k + 1)):
            yield batch, self.find_neighbors(batch, k, reference)

    def find_neighbors(
        self, queries: PointBlock, k: int, reference: RowSubset | None = None, *, same_class: bool = False
    ) -> Neighbors:
        """Each query's k nearest other rows, by default among all rows. One pass."""

        def search_block(block: PointBlock) -> Neighbors:
            rows = block if reference is None else block[reference.contains(block)]
            return search_by_stratum(queries, rows, k + 1, same_class=same_class)

        return self.pool.reduce(search_block, Neighbors.merge).without_self(queries.keys)

    def store_distances(self, queries: RowSubset, reference: RowSubset, k: int, *, farthest: bool = False) -> None:
        """Set each query's `state` to its k least squared distances to the reference rows, and all else to infinity.

        Here the reference rows travel, which suits many queries and few reference rows.
        """
        check_searched_rows(reference.size)
        _log_search_size(queries.size, reference.size)
        for number, batch in enumerate(self.collect_batches(reference, self.max_batch_rows)):
            self.pool.update(partial(_with_distances, queries, batch, k, farthest, number == 0))


def search_by_stratum(
    queries: PointBlock, reference: PointBlock, k: int, *, same_class: bool = False, farthest: bool = False
) -> Neighbors:
    """`find_neighbors` within each stratum or, with `same_class`, within each group."""
    query_scopes = queries.groups if same_class else queries.strata
    reference_scopes = reference.groups if same_class else reference.strata
    query_order = np.argsort(query_scopes, kind="stable")
    reference_order = np.lexsort((reference.keys, reference_scopes))

    scope_starts = run_starts(query_scopes[query_order])
    scopes = query_scopes[query_order[scope_starts]]
    lows = np.searchsorted(reference_scopes[reference_order], scopes, side="left")
    highs = np.searchsorted(reference_scopes[reference_order], scopes, side="right")

    found = Neighbors.empty(len(queries), k)
    for rows, low, high in zip(np.split(query_order, scope_starts[1:]), lows, highs, strict=False):
        if high > low:
            in_scope = reference[reference_order[low:high]]
            found.merge(find_neighbors(queries[rows], in_scope, k, farthest=farthest), rows)
    return found


def check_searched_rows(n_rows: int) -> None:
    if n_rows > limits.MAX_SEARCHED_ROWS:
        raise DataError(
            f"This method would search or choose {n_rows:,} rows, above its limit of {limits.MAX_SEARCHED_ROWS:,}. "
            'Under-sample first, or use SMOTE(neighbors="partition") or a random sampler.'
        )


def _log_search_size(n_queries: int, n_reference: int) -> None:
    pairs = float(n_queries) * n_reference
    level = logging.WARNING if pairs > limits.LONG_SEARCH_PAIRS else logging.INFO
    log.log(level, "Comparing %s with %s: up to %.2g pairs", pluralize(n_queries), f"{n_reference:,}", pairs)


def _take_batch(subset: RowSubset, n_batches: int, number: int, block: PointBlock) -> PointBlock:
    """Keys are random, so their remainders make random batches."""
    return block[subset.contains(block) & (block.keys % n_batches == number)]


def _with_distances(
    queries: RowSubset, reference: PointBlock, k: int, farthest: bool, is_first_batch: bool, block: PointBlock
) -> PointBlock:
    state = np.full((len(block), k), np.inf) if is_first_batch else block.state.copy()
    is_query = queries.contains(block)
    distances = search_by_stratum(block[is_query], reference, k, farthest=farthest).distances
    state[is_query] = np.sort(np.hstack([state[is_query], distances]), axis=1)[:, :k]
    return replace(block, state=state)
