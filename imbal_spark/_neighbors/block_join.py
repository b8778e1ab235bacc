"""The neighbour search for queries and reference rows that are both too many for a closure. It takes two shuffles.

1. Each block sends its queries and its reference rows to the addresses that a `Routing` names, and all its rows home.
2. An address compares what it got, a block of each side at a time, and sends each query's nearest to the query's home.
3. A home merges those answers.

A task holds two blocks, however many rows an address gets: further reference rows wait in a temporary file.

Array code: no Spark.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, Homes, PointBlock, RowFilter
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.routing import Routing
from imbal_spark._spark.pool import Exchange, Message
from imbal_spark._utils.arrays import batch_by_size

_REFERENCE, _QUERIES, _ANSWER = range(1, 4)
"""The turns of messages, after a home's own rows."""


@dataclass(frozen=True)
class BlockJoin:
    routing: Routing
    is_query: RowFilter
    is_reference: RowFilter
    n_places: int
    store: Callable[[PointBlock, Neighbors], PointBlock]
    """Changes a block by what was found for its queries."""
    homes: Homes
    block_rows: int

    def run(self, points: BlockedPoints) -> None:
        n_addresses = max(self.homes.count, self.routing.n_addresses)
        points.pool.exchange(Exchange(self._send, self._answer, self._merge_answers, n_addresses))

    def _send(self, block: PointBlock) -> Iterator[Message]:
        yield from self.homes.send_rows(block)
        is_query = self.is_query(block)
        is_reference = self.is_reference(block)
        is_sent = is_query | is_reference
        rows = self.routing.prepare(block.without_state()[is_sent], is_query[is_sent])
        for address, part in self.routing.route_reference(rows[is_reference[is_sent]]):
            yield Message(address, _REFERENCE, part)
        for address, part in self.routing.route_queries(rows[is_query[is_sent]]):
            yield Message(address, _QUERIES, part)

    def _answer(self, inbox: Iterator[Message]) -> Iterator[Message]:
        with tempfile.TemporaryFile() as reference_file:
            n_reference_blocks = 0
            for turn, messages in groupby(inbox, attrgetter("turn")):
                if turn == _REFERENCE:
                    for reference in self._join_into_blocks(messages):
                        pickle.dump(reference, reference_file, pickle.HIGHEST_PROTOCOL)
                        n_reference_blocks += 1
                elif turn == _QUERIES:
                    for queries in self._join_into_blocks(messages):
                        reference_file.seek(0)
                        references = (pickle.load(reference_file) for _ in range(n_reference_blocks))
                        yield from self._search(queries, references)
                else:
                    yield from messages  # rows on their way home

    def _search(self, queries: PointBlock, references: Iterable[PointBlock]) -> Iterator[Message]:
        found = Neighbors.empty(len(queries), self.n_places)
        for reference in references:
            found.merge(self.routing.run(queries, reference))
        for home, rows in self.homes.divide(queries.keys):
            yield Message(home, _ANSWER, (queries.keys[rows], found[rows]))

    def _merge_answers(self, inbox: Iterator[Message]) -> PointBlock:
        block, answers = self.homes.read(inbox)
        query_keys = block.keys[self.is_query(block)]
        found = Neighbors.empty(len(query_keys), self.n_places)
        for keys, answer in answers:
            found.merge(answer, np.searchsorted(query_keys, keys))
        return self.store(block, found)

    def _join_into_blocks(self, messages: Iterable[Message]) -> Iterator[PointBlock]:
        return map(PointBlock.concatenate, batch_by_size((each.content for each in messages), len, self.block_rows))
