"""The neighbour join for a class that no task can hold. Cells of near rows send each other messages, by shuffles.

1. Each row goes to its cell, and the cell searches its own rows.
2. A query goes on to those other cells that may have a row nearer than its k-th so far.
3. Those cells answer with the rows that are nearer.
4. The query's own cell merges the answers, and generates the new rows.

With `neighbors="partition"`, steps 2 and 3 are left out.
"""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from imbal_spark._neighbors.cells import CellTree
from imbal_spark._neighbors.feature_reader import N_NEW, FeatureReader, find_positions
from imbal_spark._neighbors.graph import NeighborGraph, RowGenerator
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._neighbors.neighborhoods import generate_frames
from imbal_spark._neighbors.neighbors import NO_KEY, Neighbors
from imbal_spark._neighbors.points import KeyedPoints
from imbal_spark._neighbors.search import find_neighbors
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.frames import count_tasks
from imbal_spark._spark.udfs import collect_pickles, iter_groups, pickled_row, wrap_udf
from imbal_spark._utils.arrays import Floats, Ints, batch_by_size, ceil_div, run_offsets

_MESSAGE_SCHEMA = "cell bigint, turn int, data binary"

_OWN_ROWS, _QUESTION, _ANSWER = range(3)
"""A message's `turn`. A cell reads its messages in this order, so it has its own rows before all else."""

_NOT_A_BASE = -1
"""In place of a position, for a row that needs no neighbours."""

_CELLS_PER_TASK = 4
"""Cells go to tasks by a hash, and several to a task even the load out."""

_RECALL_QUERIES = 300
"""Rows whose true neighbours are sought to estimate the recall, which gives it to a few percent."""

_VALUES_ROUTED_AT_ONCE = 2_000_000
"""Arrow's batches are joined up to this size before they are divided, so that each cell gets fewer messages."""


@dataclass(frozen=True)
class _Cell:
    """A cell's rows, sorted by group and key, and the neighbours that are known so far."""

    frame: pd.DataFrame
    query_of_row: Ints
    """For a base row, the position of the first identical row. Identical rows share one query."""
    found: Neighbors
    """With a list for every row, which is filled for the queries only. A list has k + 1 places, one for the query."""


class _Question(NamedTuple):
    sender: int
    positions: Ints
    """Of the queries, in the sender's frame."""
    queries: KeyedPoints
    max_distances: Floats


class _Answer(NamedTuple):
    positions: Ints
    found: Neighbors
    rows: pd.DataFrame
    """The rows that `found` names."""


@dataclass(frozen=True)
class CellJoin:
    reader: FeatureReader
    metrics: Mapping[int, DistanceMetric]
    trees: Mapping[int, CellTree]
    """For each group that is larger than a cell. Smaller groups share cells, and are never divided."""
    first_cells: Ints
    """For each group."""
    n_cells: int
    k: int
    exact: bool

    @classmethod
    def plan(
        cls,
        reader: FeatureReader,
        metrics: Mapping[int, DistanceMetric],
        sample: pd.DataFrame,
        sizes: Ints,
        cell_rows: int,
        k: int,
        exact: bool,
    ) -> "CellJoin":
        """Divide groups of these `sizes` into cells of about `cell_rows`, by a sorted sample of their rows."""
        of_large_groups = sample[sizes[reader.groups_of(sample)] > cell_rows]
        trees = {
            group: CellTree.fit(rows.points, rows.keys, ceil_div(int(sizes[group]), cell_rows), k + 1)
            for group, _, rows in reader.iter_points(of_large_groups, metrics)
        }
        small_sizes = sizes.copy()
        small_sizes[list(trees)] = 0
        first_cells = run_offsets(small_sizes) // cell_rows
        n_cells = int(first_cells.max()) + 1
        for group, tree in trees.items():
            first_cells[group] = n_cells
            n_cells += tree.n_cells
        return cls(reader, metrics, trees, first_cells, n_cells, k, exact)

    def generate_rows(self, encoded: DataFrame, generator: RowGenerator, schema: T.StructType) -> DataFrame:
        """The new rows, lazily. The features are shuffled once or, for an exact search, three times."""
        n_tasks = count_tasks(encoded.sparkSession, self.n_cells, _CELLS_PER_TASK)

        def exchange(messages: DataFrame, step: Any) -> DataFrame:
            sent = messages.mapInPandas(wrap_udf(step), _MESSAGE_SCHEMA)
            return sent.repartition(n_tasks, "cell").sortWithinPartitions("cell", "turn")

        def generate(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for _, messages in _read_messages(batches):
                cell = next(messages) if self.exact else self._search_own_rows(messages)
                yield from generate_frames(generator, self._merge_answers(cell, messages))

        messages = exchange(encoded, self._send_rows_to_cells)
        if self.exact:
            messages = exchange(messages, self._ask_other_cells)
            messages = exchange(messages, self._answer_questions)
        return messages.mapInPandas(wrap_udf(generate), schema)

    def estimate_recall(self, encoded: DataFrame, sample: pd.DataFrame) -> float:
        """The share of a few rows' true neighbours that are in their own cell, or identical. One Spark action."""
        query_frame = self.reader.sort(sample.nsmallest(_RECALL_QUERIES, KEY))
        queries = {group.group: group for group in self.reader.iter_points(query_frame, self.metrics)}
        n_queries = len(query_frame)

        def search(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for frame in self._join_and_sort(batches):
                cells = self._assign_cells(frame)
                found = Neighbors.empty(n_queries, self.k + 1)
                for group, rows, points in self.reader.iter_points(frame, self.metrics):
                    if group in queries:
                        # A row's cell stands in for its class, so that the result names the cell of each neighbour.
                        reference = replace(points, classes=cells[rows])
                        in_group = find_neighbors(queries[group].points, reference, self.k + 1)
                        found.merge(in_group, np.arange(n_queries)[queries[group].rows])
                yield pickled_row(found)

        found = Neighbors.empty(n_queries, self.k + 1)
        for part in collect_pickles(encoded.mapInPandas(wrap_udf(search), "data binary")):
            found.merge(part)
        is_in_reach = (found.classes == self._assign_cells(query_frame)[:, None]) | (found.distances == 0)
        return float(is_in_reach[:, 1:].mean())

    def _send_rows_to_cells(self, batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for frame in self._join_and_sort(batches):
            for number, rows in frame.groupby(self._assign_cells(frame)):
                yield pickled_row(rows, cell=number, turn=_OWN_ROWS)

    def _search_own_rows(self, frames: Iterable[pd.DataFrame]) -> _Cell:
        frame = self.reader.sort(pd.concat(frames))
        is_base = frame[N_NEW].to_numpy() > 0
        query_of_row = np.full(len(frame), _NOT_A_BASE)
        found = Neighbors.empty(len(frame), self.k + 1)
        for _, rows, group in self.reader.iter_points(frame, self.metrics):
            first_identical, _ = group.points.find_duplicates()
            query_of_row[rows] = np.where(is_base[rows], rows.start + first_identical, _NOT_A_BASE)
            positions = _distinct_queries(query_of_row[rows])
            if len(positions):
                found.merge(find_neighbors(group[positions - rows.start], group, self.k + 1), positions)
        return _Cell(frame, query_of_row, found)

    def _ask_other_cells(self, batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for number, messages in _read_messages(batches):
            cell = self._search_own_rows(messages)
            yield pickled_row(cell, cell=number, turn=_OWN_ROWS)

            positions = _distinct_queries(cell.query_of_row)
            for group, _, queries in self.reader.iter_points(cell.frame.take(positions), self.metrics):
                if group not in self.trees:
                    continue
                # A divided group has its cells to itself, so all the cell's queries are of this group.
                max_distances = cell.found.distances[positions, -1]
                for leaf, near in self.trees[group].find_cells_within(queries.points, np.sqrt(max_distances)):
                    receiver = self.first_cells[group] + leaf
                    if receiver != number:
                        question = _Question(number, positions[near], queries[near], max_distances[near])
                        yield pickled_row(question, cell=receiver, turn=_QUESTION)

    def _answer_questions(self, batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for number, messages in _read_messages(batches):
            cell: _Cell = next(messages)
            yield pickled_row(cell, cell=number, turn=_OWN_ROWS)

            reference = None
            for question in messages:
                if reference is None:
                    (only_group,) = self.reader.iter_points(cell.frame, self.metrics)
                    reference = only_group.points
                answer = self._answer(question, reference, cell.frame)
                if len(answer.positions):
                    yield pickled_row(answer, cell=question.sender, turn=_ANSWER)

    def _answer(self, question: _Question, reference: KeyedPoints, frame: pd.DataFrame) -> _Answer:
        """Only rows that are as near as a query's k-th so far are sent back."""
        found = find_neighbors(question.queries, reference, self.k + 1)
        is_useful = found.is_filled & (found.distances <= question.max_distances[:, None])
        found.distances[~is_useful] = np.inf
        found.keys[~is_useful] = NO_KEY
        is_helped = np.flatnonzero(is_useful.any(axis=1))
        rows = frame.take(np.searchsorted(reference.keys, np.unique(found.keys[is_useful])))
        return _Answer(question.positions[is_helped], found[is_helped], rows.assign(**{N_NEW: 0}))

    def _merge_answers(self, cell: _Cell, answers: Iterator[_Answer]) -> NeighborGraph:
        """Rows from other cells are kept only while they are among some query's nearest, which bounds the memory."""
        outside_rows = cell.frame[:0]
        for answer in answers:
            cell.found.merge(answer.found, answer.positions)
            outside_rows = pd.concat([outside_rows, answer.rows]) if len(outside_rows) else answer.rows
            outside_rows = outside_rows[outside_rows[KEY].isin(cell.found.keys.ravel())]
        frame = pd.concat([cell.frame, outside_rows]) if len(outside_rows) else cell.frame

        bases = np.flatnonzero(cell.query_of_row != _NOT_A_BASE)
        found = cell.found[cell.query_of_row[bases]].without_self(frame[KEY].to_numpy()[bases])
        neighbors = np.zeros((len(frame), self.k), np.int64)
        neighbors[bases] = find_positions(frame, found.keys)
        return self.reader.to_graph(frame, neighbors)

    def _assign_cells(self, frame: pd.DataFrame) -> Ints:
        groups = self.reader.groups_of(frame)
        cells = self.first_cells[groups]
        in_large_group = np.flatnonzero(np.isin(groups, list(self.trees)))
        for group, rows, points in self.reader.iter_points(frame.take(in_large_group), self.metrics):
            cells[in_large_group[rows]] += self.trees[group].assign_cells(points.points, points.keys)
        return cells

    def _join_and_sort(self, batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for frames in batch_by_size(batches, lambda frame: frame.size, _VALUES_ROUTED_AT_ONCE):
            yield self.reader.sort(pd.concat(frames))


def _distinct_queries(query_of_row: Ints) -> Ints:
    return np.unique(query_of_row[query_of_row != _NOT_A_BASE])


def _read_messages(batches: Iterable[pd.DataFrame]) -> Iterator[tuple[int, Iterator[Any]]]:
    """Each cell of a sorted partition, with its messages one at a time."""
    for number, frames in iter_groups(batches, "cell"):
        yield number, map(pickle.loads, chain.from_iterable(frame["data"] for frame in frames))
