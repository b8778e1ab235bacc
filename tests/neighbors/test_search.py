import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from imbal_spark._neighbors import search
from imbal_spark._neighbors.kernels import pruned, symmetric
from imbal_spark._neighbors.neighbors import NO_KEY, Neighbors
from imbal_spark._neighbors.points import KeyedPoints, Points
from imbal_spark._neighbors.search import find_neighbors
from imbal_spark._neighbors.shared_search import SharedSearch
from tests.support import brute_force, pairwise

SHAPES = {
    "gaussian": lambda random, shape: random.normal(size=shape),
    "far from the origin": lambda random, shape: random.normal(size=shape) + 1e9,
    "two distant clouds": lambda random, shape: random.normal(size=shape) + 1e6 * random.choice([-1, 1], (shape[0], 1)),
    "beyond float64 products": lambda random, shape: (
        random.random(shape) + 1e12 * random.integers(3, size=(shape[0], 1))
    ),
    "lattice": lambda random, shape: random.integers(2, size=shape).astype(float),
    "tenths": lambda random, shape: random.integers(4, size=shape) / 10,
    "few distinct rows": lambda random, shape: random.normal(size=(7, shape[1]))[random.integers(7, size=shape[0])],
    "one row": lambda random, shape: np.ones(shape),
    "mixed scales": lambda random, shape: random.normal(size=shape) * np.logspace(-8, 8, shape[1]),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape) ** 3,
    "near twins": lambda random, shape: random.integers(2, size=shape) + 1e-9 * random.normal(size=shape),
    "huge": lambda random, shape: random.normal(size=shape) * 1e140,
    "tiny": lambda random, shape: random.normal(size=shape) * 1e-140,
}


def keyed(points, first_key=0):
    return KeyedPoints.of(points, first_key + np.arange(len(points)))


def neighbors_of_all(points, k):
    rows = keyed(points)
    return find_neighbors(rows, rows, k + 1).without_self(rows.keys).keys


def run_all_tasks(shared):
    return shared.combine([shared.run_task(task) for task in range(shared.n_tasks)])


@pytest.mark.parametrize("features", [3, 30])
@pytest.mark.parametrize("shape", SHAPES)
def test_neighbours_equal_a_float64_brute_force(shape, features):
    values = SHAPES[shape](np.random.default_rng(0), (1500, features))
    np.testing.assert_array_equal(neighbors_of_all(Points.of(values), 5), brute_force(pairwise(values), 5))


@given(st.sampled_from(list(SHAPES)), st.integers(2, 200), st.integers(1, 14), st.integers(1, 30), st.integers(0, 99))
def test_any_size_and_k_equal_brute_force(shape, rows, features, k, seed):
    values = SHAPES[shape](np.random.default_rng(seed), (rows, features))
    k = min(k, rows - 1)
    np.testing.assert_array_equal(neighbors_of_all(Points.of(values), k), brute_force(pairwise(values), k))


@pytest.mark.parametrize("features", [2, 12])
def test_candidates_that_arrive_in_many_batches_merge_to_the_same_lists(monkeypatch, features):
    monkeypatch.setattr(search, "_CANDIDATES_AT_ONCE", 50)
    values = SHAPES["tenths"](np.random.default_rng(1), (900, features))
    np.testing.assert_array_equal(neighbors_of_all(Points.of(values), 4), brute_force(pairwise(values), 4))


def test_other_queries_agree_with_scikit_learn():
    reference, queries = np.split(np.random.default_rng(2).normal(size=(12_000, 20)), [10_000])
    expected_distances, expected_rows = NearestNeighbors(n_neighbors=7).fit(reference).kneighbors(queries)
    found = find_neighbors(keyed(Points.of(queries), first_key=10_000), keyed(Points.of(reference)), 7)
    np.testing.assert_array_equal(found.keys, expected_rows)
    np.testing.assert_allclose(np.sqrt(found.distances), expected_distances)


@given(st.integers(1, 40), st.integers(1, 8), st.integers(1, 5), st.integers(0, 99))
def test_results_for_overlapping_parts_of_a_reference_set_merge_to_the_result_for_all(rows, k, parts, seed):
    random = np.random.default_rng(seed)
    values = random.integers(3, size=(rows, 2)).astype(float)
    reference = KeyedPoints(Points.of(values), random.integers(2**63, size=rows), random.integers(4, size=rows))
    merged = Neighbors.empty(rows, k)
    for part in np.array_split(random.permutation(np.tile(np.arange(rows), 2)), parts):
        merged.merge(find_neighbors(reference, reference[np.unique(part)], k))

    distances = pairwise(values)
    expected = np.lexsort((np.broadcast_to(reference.keys, distances.shape), distances))[:, :k]
    np.testing.assert_array_equal(merged.keys[:, :rows], reference.keys[expected])
    np.testing.assert_array_equal(merged.classes[:, :rows], reference.classes[expected])
    np.testing.assert_array_equal(merged.distances[:, :rows], np.take_along_axis(distances, expected, axis=1))
    assert (merged.keys[:, rows:] == NO_KEY).all()


@pytest.mark.parametrize("dense_width", [0, 4])
@pytest.mark.parametrize("sparse_width", [0, 300])
@pytest.mark.parametrize("categories", [3, 400])
def test_sparse_features_and_categories_add_to_the_distance(dense_width, sparse_width, categories):
    random = np.random.default_rng(3)
    dense = random.integers(9, size=(700, dense_width)).astype(float)
    thin = random.integers(1, 5, (700, sparse_width)) * (random.random((700, sparse_width)) < 0.01)
    codes = random.integers(categories, size=(700, 3))
    expected = pairwise(np.hstack([dense, thin])) + 2.5 * (codes[:, None] != codes).sum(axis=2)
    points = Points(dense, sparse.csr_matrix(thin.astype(float)), codes, 2.5)
    np.testing.assert_array_equal(neighbors_of_all(points, 5), brute_force(expected, 5))


def test_memory_stays_bounded_when_every_distance_is_tied(monkeypatch):
    monkeypatch.setattr(search, "_CANDIDATES_AT_ONCE", 1 << 14)
    rows = 3000
    points = Points(np.empty((rows, 0)), sparse.csr_matrix((rows, 0)), np.arange(rows)[:, None])
    tracemalloc.start()
    found = neighbors_of_all(points, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found[2:] == [0, 1]).all()
    assert peak < rows * rows * 8 / 2


@pytest.mark.parametrize("jobs", [1, 3, 50])
def test_shares_of_a_search_cover_each_query_once_inside_its_group(jobs):
    random = np.random.default_rng(4)
    groups = [random.normal(size=(rows, 2)) for rows in (30, 4, 11)]
    expected = np.vstack(
        [brute_force(pairwise(each), 3) + first for each, first in zip(groups, (0, 30, 34), strict=True)]
    )
    queries = np.arange(0, 45, 2)
    shared = SharedSearch([Points.of(group) for group in groups], queries, 3).split_into(jobs)
    np.testing.assert_array_equal(run_all_tasks(shared), expected[queries])


@pytest.mark.parametrize("shape", SHAPES)
def test_skipping_far_tiles_loses_no_neighbour(monkeypatch, shape):
    for name, value in {"_MIN_ROWS": 512, "_MIN_PAIRS": 0, "_PAIR_COST": 0, "_CANDIDATE_COST": 0}.items():
        monkeypatch.setattr(pruned, name, value)
    values = SHAPES[shape](np.random.default_rng(0), (2051, 12))
    np.testing.assert_array_equal(neighbors_of_all(Points.of(values), 5), brute_force(pairwise(values), 5))


def test_the_pruned_search_is_used_only_where_it_skips_much():
    values = np.random.default_rng(0).normal(size=(20_000, 12))
    round_cloud = Points.of(values)
    long_cloud = Points.of(values * ([1000, 100] + [1] * 10))
    assert pruned.PrunedSearch.if_quicker(round_cloud, round_cloud, 5) is None
    assert pruned.PrunedSearch.if_quicker(long_cloud, long_cloud, 5) is not None
    expected = NearestNeighbors(n_neighbors=5, algorithm="kd_tree").fit(long_cloud.dense).kneighbors()[1]
    np.testing.assert_array_equal(neighbors_of_all(long_cloud, 5), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_farthest_rows_equal_brute_force(shape):
    values = SHAPES[shape](np.random.default_rng(0), (700, 4))
    rows = keyed(Points.of(values))
    distances = find_neighbors(rows, rows, 3, farthest=True).distances
    np.testing.assert_array_equal(distances, np.sort(-pairwise(values), axis=1)[:, :3])


@pytest.mark.parametrize("shape", SHAPES)
def test_computing_each_pair_once_loses_no_neighbour_in_one_job_or_several(monkeypatch, shape):
    monkeypatch.setattr(symmetric, "_BLOCK_GROUPS", 17)
    random = np.random.default_rng(0)
    values = SHAPES[shape](random, (2100, 9))
    codes = random.integers(3, size=(2100, 1))
    points = Points(values, sparse.csr_matrix((2100, 0)), codes, float(values.var()))
    expected = brute_force(pairwise(values) + points.penalty * (codes != codes.T), 2)
    for jobs in (1, 3):
        shared = SharedSearch([points], np.arange(2100), 2, jobs, splits_pairs=True)
        np.testing.assert_array_equal(run_all_tasks(shared), expected)


def test_a_large_round_cloud_is_shared_by_pairs():
    values = np.random.default_rng(0).normal(size=(33_000, 16))
    shared = SharedSearch([Points.of(values)], np.arange(len(values)), 5).split_into(2)
    expected = NearestNeighbors(n_neighbors=6).fit(values).kneighbors(values[::20], return_distance=False)[:, 1:]
    assert shared.splits_pairs
    np.testing.assert_array_equal(run_all_tasks(shared)[::20], expected)
