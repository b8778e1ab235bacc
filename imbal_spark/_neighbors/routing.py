"""Where the queries and the reference rows of a block join meet.

A routing sends rows to addresses, numbered from 0, so that each query meets each row that may be its neighbour once.

| routing | result | a reference row is sent | a query is sent |
| --- | --- | --- | --- |
| `Grid` | exact | `side` times | `side` times |
| `CellsInReach` | exact | once | to each cell that may hold a neighbour |
| `NearestCells` | approximate | once | `n_probes` times at most |

Array code: no Spark.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.blocks import PointBlock
from imbal_spark._neighbors.cells import CellTree
from imbal_spark._neighbors.layout import CellLayout
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._neighbors.voronoi import NO_CELL, VoronoiCells
from imbal_spark._utils.arrays import Bools, ceil_div, split_by_value

Deliveries = Iterator[tuple[int, PointBlock]]
"""Addresses, each with the rows that it gets."""

_CELLS = "cells"


class Routing(ABC):
    @property
    @abstractmethod
    def n_addresses(self) -> int: ...

    def prepare(self, rows: PointBlock, is_query: Bools) -> PointBlock:
        """Add state that both of the next two methods read. The rows are queries, reference rows or both."""
        return rows

    @abstractmethod
    def route_reference(self, rows: PointBlock) -> Deliveries: ...

    @abstractmethod
    def route_queries(self, rows: PointBlock) -> Deliveries: ...

    @abstractmethod
    def run(self, queries: PointBlock, reference: PointBlock) -> Neighbors:
        """Search among rows that were sent to one address."""


@dataclass(frozen=True)
class Grid(Routing):
    """Both sides are cut into `side` stripes at random, and each pair of stripes has an address."""

    search: Search
    side: int

    @property
    def n_addresses(self) -> int:
        return self.side**2

    def route_reference(self, rows: PointBlock) -> Deliveries:
        for column, stripe in self._cut_into_stripes(rows):
            yield from ((line * self.side + column, stripe) for line in range(self.side))

    def route_queries(self, rows: PointBlock) -> Deliveries:
        for line, stripe in self._cut_into_stripes(rows):
            yield from ((line * self.side + column, stripe) for column in range(self.side))

    def run(self, queries: PointBlock, reference: PointBlock) -> Neighbors:
        return self.search.run(queries, reference)

    def _cut_into_stripes(self, rows: PointBlock) -> Deliveries:
        return ((stripe, rows[part]) for stripe, part in split_by_value(rows.keys % self.side))


@dataclass(frozen=True)
class CellsInReach(Routing):
    """Each cell is an address. A query's k-th nearest row in a sample of the reference bounds how far it must look."""

    layout: CellLayout[CellTree]
    sample: PointBlock

    @property
    def n_addresses(self) -> int:
        return self.layout.n_cells

    def route_reference(self, rows: PointBlock) -> Deliveries:
        return ((cell, rows[part]) for cell, part in split_by_value(self.layout.assign_cells(rows)))

    def route_queries(self, rows: PointBlock) -> Deliveries:
        radii = np.sqrt(self.run(rows, self.sample).distances[:, -1])
        return ((cell, rows[part]) for cell, part in self.layout.find_cells_within(rows, radii))

    def run(self, queries: PointBlock, reference: PointBlock) -> Neighbors:
        return self.layout.search.run(queries, reference)


@dataclass(frozen=True)
class NearestCells(Routing):
    """A query meets the rows of its `n_probes` nearest cells. Successive cells, which are near, share an address."""

    layout: CellLayout[VoronoiCells]
    n_probes: int
    cells_per_address: int

    @property
    def n_addresses(self) -> int:
        return ceil_div(self.layout.n_cells, self.cells_per_address)

    def prepare(self, rows: PointBlock, is_query: Bools) -> PointBlock:
        cells = np.full((len(rows), self.n_probes), NO_CELL, np.int32)
        cells[is_query] = self.layout.find_nearest_cells(rows[is_query], self.n_probes)
        cells[~is_query, 0] = self.layout.assign_cells(rows[~is_query])
        return rows.with_state({_CELLS: cells})

    def route_reference(self, rows: PointBlock) -> Deliveries:
        return self._route(rows, n_cells=1)

    def route_queries(self, rows: PointBlock) -> Deliveries:
        return self._route(rows, self.n_probes)

    def run(self, queries: PointBlock, reference: PointBlock) -> Neighbors:
        search = self.layout.search
        rows_of_cell = dict(split_by_value(reference.state[_CELLS][:, 0]))
        found = Neighbors.empty(len(queries), search.n_places)
        for cell, probes in split_by_value(queries.state[_CELLS].ravel()):
            if cell in rows_of_cell:
                rows = probes // self.n_probes
                found.merge(search.run(queries[rows], reference[rows_of_cell[cell]]), rows)
        return found

    def _route(self, rows: PointBlock, n_cells: int) -> Deliveries:
        cells = rows.state[_CELLS][:, :n_cells]
        for address, probes in split_by_value(cells.ravel() // self.cells_per_address):
            if address != NO_CELL:  # which the division leaves as it is
                yield address, rows[np.unique(probes // n_cells)]
