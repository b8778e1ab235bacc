"""The cells of all scopes of a search, under one numbering.

Array code: no Spark.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset
from imbal_spark._neighbors.cells import CellTree
from imbal_spark._neighbors.points import KeyedPoints
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._neighbors.voronoi import NO_CELL, VoronoiCells
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Floats, Ints, ceil_div, run_offsets, split_by_value

DivisionT = TypeVar("DivisionT", CellTree, VoronoiCells)

_SAMPLE_ROWS_PER_CELL = 16
"""The fewest that a cell is fitted to. Its real size is then within about a quarter of the planned one."""

_CELLS_DRAW = -1
"""The rows may be a sample themselves. Methods draw theirs from 0 upwards, and the search from -1 downwards."""


@dataclass(frozen=True)
class CellLayout(Generic[DivisionT]):
    """A scope that is larger than a cell is divided. Smaller scopes share cells."""

    search: Search
    divisions: Mapping[int, DivisionT]
    first_cells: Ints
    """For each scope."""
    n_cells: int
    cell_rows: int

    @classmethod
    def fit(
        cls, points: BlockedPoints, rows: RowSubset, search: Search, cell_rows: int, kind: type[DivisionT]
    ) -> tuple["CellLayout[DivisionT]", PointBlock]:
        """Cells of about `cell_rows` of these rows, and the sample that they were fitted to. One pass.

        The cells are larger if a sample for so many would not fit the driver.
        """
        sizes = search.count_by_scope(points, rows)
        sample_values_per_cell = max(_SAMPLE_ROWS_PER_CELL, 2 * search.n_places) * points.capacity.width
        max_cells = max(1, limits.MAX_CELL_SAMPLE_VALUES // sample_values_per_cell)
        cell_rows = max(cell_rows, ceil_div(rows.size, max_cells))

        is_divided = sizes > cell_rows
        n_divided = max(1, int(sizes[is_divided].sum()))
        usual_rows = min(limits.CELL_SAMPLE_ROWS, limits.TABLE_METRIC_SAMPLE_VALUES // points.capacity.width)
        share = max(usual_rows / n_divided, sample_values_per_cell / points.capacity.width / cell_rows)
        sample = points.collect(rows.sample(np.where(is_divided, share, 0.0)[search.group_scopes(points)], _CELLS_DRAW))

        divisions = {
            scope: kind.fit(part.points, part.keys, ceil_div(int(sizes[scope]), cell_rows), search.n_places)
            for scope, _, part in search.iter_scopes(sample)
        }
        small_sizes = sizes.copy()
        small_sizes[list(divisions)] = 0
        first_cells = run_offsets(small_sizes) // cell_rows
        n_cells = ceil_div(int(small_sizes.sum()), cell_rows)
        for scope, division in divisions.items():
            first_cells[scope] = n_cells
            n_cells += division.n_cells
        return cls(search, divisions, first_cells, n_cells, cell_rows), sample

    def assign_cells(self, block: PointBlock) -> Ints:
        cells = self.first_cells[self.search.scopes_of(block)]
        for scope, rows, part in self._iter_divided_scopes(block):
            cells[rows] += self.divisions[scope].assign_cells(part.points, part.keys)
        return cells

    def find_nearest_cells(self: "CellLayout[VoronoiCells]", block: PointBlock, n_nearest: int) -> Ints:
        """For each row its own cell, and then other near ones or `NO_CELL`."""
        cells = np.full((len(block), n_nearest), NO_CELL)
        cells[:, 0] = self.first_cells[self.search.scopes_of(block)]
        for scope, rows, part in self._iter_divided_scopes(block):
            nearest = self.divisions[scope].find_nearest_cells(part.points, part.keys, n_nearest)
            cells[rows] = np.where(nearest == NO_CELL, NO_CELL, self.first_cells[scope] + nearest)
        return cells

    def find_cells_within(self: "CellLayout[CellTree]", block: PointBlock, radii: Floats) -> Iterator[tuple[int, Ints]]:
        """Each cell that may have a row within the radius of some rows of the block, with their positions."""
        undivided = np.flatnonzero(~self._is_divided(block))
        for cell, rows in split_by_value(self.first_cells[self.search.scopes_of(block)[undivided]]):
            yield cell, undivided[rows]
        for scope, rows, part in self._iter_divided_scopes(block):
            for cell, near in self.divisions[scope].find_cells_within(part.points, radii[rows]):
                yield self.first_cells[scope] + cell, rows[near]

    def _is_divided(self, block: PointBlock) -> np.ndarray:
        return np.isin(self.search.scopes_of(block), list(self.divisions))

    def _iter_divided_scopes(self, block: PointBlock) -> Iterator[tuple[int, Ints, KeyedPoints]]:
        divided = np.flatnonzero(self._is_divided(block))
        for scope, rows, part in self.search.iter_scopes(block[divided]):
            yield scope, divided[rows], part
