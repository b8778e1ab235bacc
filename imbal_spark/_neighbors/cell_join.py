"""The neighbour join for rows that no task can hold.

Rows go to cells. A cell finds its rows' nearest among its own, and sends each row on to those other cells only that
may have a nearer one. They answer with the rows that are, and the home cell merges the answers.
"""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from imbal_spark._neighbors.cells import Cells
from imbal_spark._neighbors.exact import Nearest, nearest, without_self
from imbal_spark._neighbors.families import USES, FeatureFrames, Maker, made
from imbal_spark._neighbors.metric import Metric
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.frames import count_tasks
from imbal_spark._spark.udfs import collect_pickles, iter_groups, pickled_row, wrap_udf
from imbal_spark._synthesis.synthesis import Family
from imbal_spark._utils.arrays import Ints, batch_by_size

_MESSAGES = "cell bigint, turn int, data binary"
_ROWS, _ASKED, _ANSWERED = range(3)
"""The turns in which a cell reads its messages."""
_RECALL_QUERIES = 300
_VALUES_ROUTED_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class _Home:
    """A cell's rows. Copies share one query: `query_of` gives it for each row that needs neighbours."""

    frame: pd.DataFrame
    query_of: Ints
    found: Nearest


@dataclass(frozen=True)
class CellJoin:
    frames: FeatureFrames
    metrics: Mapping[int, Metric]
    trees: Mapping[int, Cells]
    """For the groups that are larger than a cell. Smaller groups share cells."""
    first_cell: Ints
    cells: int
    k: int
    exact: bool

    @classmethod
    def plan(
        cls,
        frames: FeatureFrames,
        metrics: Mapping[int, Metric],
        sample: pd.DataFrame,
        sizes: Ints,
        cell_rows: int,
        k: int,
        exact: bool,
    ) -> "CellJoin":
        large = sample[sizes[frames.group_of(sample)] > cell_rows]
        trees = {
            group: Cells.fit(points, large[KEY].to_numpy()[rows], -(-int(sizes[group]) // cell_rows), k + 1)
            for group, rows, points in frames.points(large, metrics)
        }
        small = sizes.copy()
        small[list(trees)] = 0
        first_cell = (np.cumsum(small) - small) // cell_rows
        cells = int(first_cell.max()) + 1
        for group, tree in trees.items():
            first_cell[group], cells = cells, cells + tree.count
        return cls(frames, metrics, trees, first_cell, cells, k, exact)

    def run(self, df: DataFrame, maker: Maker, schema: T.StructType) -> DataFrame:
        """Lazy. Shuffles the features once, or for an exact search three times and with the queries that travel."""
        tasks = count_tasks(df.sparkSession, self.cells, 4)

        def deliver(messages: DataFrame) -> DataFrame:
            return messages.repartition(tasks, "cell").sortWithinPartitions("cell", "turn")

        def ask(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for cell, messages in _inboxes(batches):
                yield from self._ask(cell, self._search_at_home(messages))

        def answer(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for cell, messages in _inboxes(batches):
                yield from self._answer(cell, messages)

        def make(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for _, messages in _inboxes(batches):
                family = self._merge(next(messages) if self.exact else self._search_at_home(messages), messages)
                yield from made(maker, family)

        messages = deliver(df.mapInPandas(wrap_udf(self.route), _MESSAGES))
        for step in (ask, answer) if self.exact else ():
            messages = deliver(messages.mapInPandas(wrap_udf(step), _MESSAGES))
        return messages.mapInPandas(wrap_udf(make), schema)

    def route(self, batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for frame in map(self.frames.ordered, _joined(batches)):
            for cell, rows in frame.groupby(self._cell_of(frame)):
                yield pickled_row(rows, cell=cell, turn=_ROWS)

    def recall(self, df: DataFrame, sample: pd.DataFrame) -> float:
        """The share of a few rows' true neighbours that are in their own cell, or at no distance. One Spark action."""
        asking = self.frames.ordered(sample.nsmallest(_RECALL_QUERIES, KEY))
        queries = {group: (rows, points) for group, rows, points in self.frames.points(asking, self.metrics)}
        size, wanted = len(asking), self.k + 1

        def search(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for frame in map(self.frames.ordered, _joined(batches)):
                found, cells = Nearest.none(size, wanted), self._cell_of(frame)
                for group, rows, points in self.frames.points(frame, self.metrics):
                    if group in queries:
                        distances, near = nearest(queries[group][1], points, min(wanted, len(points)))
                        found.add(np.arange(size)[queries[group][0]], distances, cells[rows][near])
                yield pickled_row(found)

        found = Nearest.none(size, wanted)
        for part in collect_pickles(df.mapInPandas(wrap_udf(search), "data binary")):
            found.add(np.arange(size), part.distances, part.keys)
        return float(((found.keys == self._cell_of(asking)[:, None]) | (found.distances == 0))[:, 1:].mean())

    def _cell_of(self, frame: pd.DataFrame) -> Ints:
        groups, keys = self.frames.group_of(frame), frame[KEY].to_numpy()
        cells, large = self.first_cell[groups], np.flatnonzero(np.isin(groups, list(self.trees)))
        for group, rows, points in self.frames.points(frame.take(large), self.metrics):
            cells[large[rows]] += self.trees[group].home(points, keys[large[rows]])
        return cells

    def _search_at_home(self, pieces: Iterable[pd.DataFrame]) -> _Home:
        frame = self.frames.ordered(pd.concat(pieces))
        keys, needy = frame[KEY].to_numpy(), frame[USES].to_numpy() > 0
        query_of, found = np.full(len(frame), -1), Nearest.none(len(frame), self.k + 1)
        for _, rows, points in self.frames.points(frame, self.metrics):
            query_of[rows] = np.where(needy[rows], rows.start + points.copies()[0], -1)
            if len(queries := _queries(query_of[rows])):
                distances, near = nearest(points[queries - rows.start], points, min(self.k + 1, len(points)))
                found.add(queries, distances, keys[rows][near])
        return _Home(frame, query_of, found)

    def _ask(self, cell: int, home: _Home) -> Iterator[pd.DataFrame]:
        yield pickled_row(home, cell=cell, turn=_ROWS)
        queries = _queries(home.query_of)
        for group, _, points in self.frames.points(home.frame.take(queries), self.metrics):
            if group in self.trees:  # then it is the cell's only group
                worst = home.found.distances[queries, -1]
                for leaf, rows in self.trees[group].within(points, np.sqrt(worst)):
                    if (other := self.first_cell[group] + leaf) != cell:
                        yield pickled_row((cell, queries[rows], points[rows], worst[rows]), cell=other, turn=_ASKED)

    def _answer(self, cell: int, messages: Iterator[Any]) -> Iterator[pd.DataFrame]:
        home: _Home = next(messages)
        yield pickled_row(home, cell=cell, turn=_ROWS)
        points = None
        for sender, queries, asking, worst in messages:
            if points is None:
                ((_, _, points),) = self.frames.points(home.frame, self.metrics)
            distances, near = nearest(asking, points, min(self.k + 1, len(points)))
            useful = distances <= worst[:, None]
            if (helped := useful.any(axis=1)).any():
                found = np.where(useful, distances, np.inf)[helped], home.frame[KEY].to_numpy()[near[helped]]
                rows = home.frame.take(np.unique(near[useful])).assign(**{USES: 0})
                yield pickled_row((queries[helped], *found, rows), cell=sender, turn=_ANSWERED)

    def _merge(self, home: _Home, answers: Iterator[Any]) -> Family:
        """Rows from other cells are kept only while they are among the nearest."""
        guests = home.frame[:0]
        for queries, distances, keys, rows in answers:
            home.found.add(queries, distances, keys)
            guests = pd.concat([guests, rows]) if len(guests) else rows
            guests = guests[guests[KEY].isin(home.found.keys.ravel())]
        frame = pd.concat([home.frame, guests]) if len(guests) else home.frame
        bases, neighbours = np.flatnonzero(home.query_of >= 0), np.zeros((len(frame), self.k), np.int64)
        others = without_self(home.found.keys[home.query_of[bases]], frame[KEY].to_numpy()[bases])
        neighbours[bases] = pd.Index(frame[KEY]).get_indexer(others.ravel()).reshape(others.shape)
        return self.frames.family(frame, neighbours)


def _queries(query_of: Ints) -> Ints:
    return np.unique(query_of[query_of >= 0])


def _inboxes(batches: Iterable[pd.DataFrame]) -> Iterator[tuple[int, Iterator[Any]]]:
    for cell, pieces in iter_groups(batches, "cell"):
        yield cell, map(pickle.loads, chain.from_iterable(piece["data"] for piece in pieces))


def _joined(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Larger batches, so that each cell gets fewer messages."""
    return map(pd.concat, batch_by_size(batches, lambda batch: batch.size, _VALUES_ROUTED_AT_ONCE))
