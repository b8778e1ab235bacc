"""Rows that nominate other rows by their keys, such as their neighbours, wherever those are.

Array code: no Spark.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.neighbors import NO_KEY, Neighbors
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._spark.pool import Exchange, Message
from imbal_spark._utils.arrays import Floats, Ints, run_starts

NOMINATOR = "nominator"
"""The state with the key of the nearest row that has nominated this one, or `NO_KEY`."""

_NEAREST = "nearest rows"
_IS_FILLED = "which places are filled"


class Nominations(NamedTuple):
    nominees: Ints
    distances: Floats
    nominators: Ints

    @classmethod
    def of(cls, nominees: Ints) -> "Nominations":
        """For a caller that does not ask who nominated a row."""
        return cls(nominees, np.zeros(len(nominees)), nominees)

    def take(self, rows: Ints) -> "Nominations":
        return Nominations(self.nominees[rows], self.distances[rows], self.nominators[rows])

    def merge(self, *others: "Nominations") -> "Nominations":
        """The nearest nomination of each nominee, sorted by nominee. A tie goes to the lowest key."""
        merged = Nominations(*map(np.concatenate, zip(self, *others, strict=True)))
        order = np.lexsort((merged.nominators, merged.distances, merged.nominees))
        return merged.take(order[run_starts(merged.nominees[order])])


def nominate(points: BlockedPoints, write: Callable[[PointBlock], Nominations], max_nominees: int) -> None:
    """Set each row's state `NOMINATOR`. One pass, or a shuffle if so many nominees would not fit a closure."""
    homes = points.homes

    def send(block: PointBlock) -> Iterator[Message]:
        yield from homes.send_rows(block)
        nominations = write(block).merge()
        yield from (Message(home, 1, nominations.take(rows)) for home, rows in homes.divide(nominations.nominees))

    def receive(inbox: Iterable[Message]) -> PointBlock:
        block, nominations = homes.read(inbox)
        return _with_nominators(block, Nominations.of(block.keys[:0]).merge(*nominations))

    if points.capacity.fits_closure(max_nominees, len(Nominations._fields)):
        nearest = points.pool.reduce(lambda block: write(block).merge(), Nominations.merge)
        points.pool.update(lambda block: _with_nominators(block, nearest))
    else:
        points.pool.exchange(Exchange(send, None, receive, homes.count))


def find_nominees(
    points: BlockedPoints,
    write: Callable[[PointBlock], Nominations],
    max_nominees: int,
    within: RowSubset | None = None,
) -> RowSubset:
    """The rows that `nominate` gives a nominator. One more pass counts them."""
    nominate(points, write, max_nominees)
    return points.where(lambda block: block.state[NOMINATOR] != NO_KEY, within)


def find_nearest_rows(points: BlockedPoints, queries: RowSubset, k: int, reference: RowSubset) -> RowSubset:
    """The reference rows that are among the k nearest of any query."""

    def note_nearest(rows: PointBlock, found: Neighbors) -> State:
        return {_NEAREST: found.keys, _IS_FILLED: found.is_filled}

    search_blocks(points, queries, Search(k), note_nearest, reference)
    return find_nominees(
        points, lambda block: Nominations.of(block.state[_NEAREST][block.state[_IS_FILLED]]), k * queries.size
    )


def _with_nominators(block: PointBlock, nearest: Nominations) -> PointBlock:
    position = np.searchsorted(nearest.nominees, block.keys)
    is_nominee = np.append(nearest.nominees, NO_KEY)[position] == block.keys
    return block.with_state({NOMINATOR: np.where(is_nominee, np.append(nearest.nominators, NO_KEY)[position], NO_KEY)})
