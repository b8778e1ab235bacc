import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from imbal_spark._neighbors.cells import CellTree
from imbal_spark._neighbors.points import Points
from imbal_spark._neighbors.voronoi import VoronoiCells
from tests.support import pairwise


@given(st.integers(0, 3), st.integers(0, 2), st.sampled_from([1, 3, 1000]), st.integers(1, 9), st.integers(0, 99))
def test_cells_are_even_and_none_with_a_near_row_is_skipped(numbers, categories, levels, count, seed):
    random = np.random.default_rng(seed)
    dense = random.integers(levels, size=(180, numbers)) / 10
    thin = random.integers(min(2, levels), size=(180, 2)) * 1.0
    codes = random.integers(levels, size=(180, categories))
    keys = random.permutation(180)
    points = Points(dense, sparse.csr_matrix(thin), codes, 0.3)
    cells = CellTree.fit(points, keys, count, 6)
    home = cells.assign_cells(points, keys)
    assert np.ptp(np.bincount(home, minlength=count)) <= 2

    distances = np.sqrt(pairwise(np.hstack([dense, thin])) + 0.3 * (codes[:, None] != codes).sum(axis=2))
    radii = np.sort(distances, axis=1)[:, 5]
    visited = np.zeros((180, count), bool)
    for cell, rows in cells.find_cells_within(points, radii):
        visited[rows, cell] = True
    assert visited[:, home][distances <= radii[:, None]].all()


def test_far_cells_are_skipped():
    points = Points.of(np.random.default_rng(0).random((4000, 2)))
    keys = np.arange(4000)
    visits = sum(
        len(rows) for _, rows in CellTree.fit(points, keys, 16, 6).find_cells_within(points, np.full(4000, 0.02))
    )
    assert visits < 1.5 * 4000


def test_cells_around_centres_stay_small_among_identical_rows():
    values = np.random.default_rng(0).normal(size=(4000, 3)) * (np.arange(4000) < 1000)[:, None]
    keys = np.random.default_rng(1).permutation(4000)
    cells = VoronoiCells.fit(Points.of(values), keys, 40, 6)
    sizes = np.bincount(cells.assign_cells(Points.of(values), keys), minlength=cells.n_cells)
    assert 6 <= sizes.min() <= sizes.max() <= 400
