import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from imbal_spark._features.columns import Categories, Numbers, Vectors
from imbal_spark._neighbors.graph import NeighborGraph
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._synthesis.dummies import Dummies, find_grouped, may_be_binary
from imbal_spark._synthesis.generator import BASE_KEY, SyntheticRowGenerator
from imbal_spark._synthesis.interpolation import Parents, draw_parents, interpolate
from imbal_spark._synthesis.noise import Noise


def to_points(columns, rows, standardize):
    return DistanceMetric.fit(columns, standardize).to_points(columns, rows)


def categories(*codes):
    return Categories(np.array(codes), np.array(["a", "b", "c", None], object))


@given(st.lists(st.integers(0, 9), min_size=2, max_size=20).filter(lambda uses: sum(uses) > 1), st.integers(1, 50))
def test_new_rows_do_not_depend_on_where_batches_end(uses, batch):
    random = np.random.default_rng(0)
    rows = len(uses)
    total = sum(uses)
    values = random.normal(size=rows)
    neighbors = random.integers(rows, size=(rows, 3))
    keys = random.integers(2**63, size=rows)
    graph = NeighborGraph([Numbers(values, False)], keys, np.zeros(rows), neighbors, np.cumsum(uses))
    generator = SyntheticRowGenerator({0: ["x"]}, [], Dummies())

    whole = generator.generate_range(graph, 0, total)["x"]
    batches = [generator.generate_range(graph, at, min(total, at + batch))["x"] for at in range(0, total, batch)]
    np.testing.assert_array_equal(np.concatenate(batches), whole)

    parents = draw_parents(graph, 0, total)
    assert np.bincount(parents.bases, minlength=rows).tolist() == uses
    assert (neighbors[parents.bases] == parents.neighbors[:, None]).any(axis=1).all()
    expected = (1 - parents.steps) * values[parents.bases] + parents.steps * values[parents.neighbors]
    np.testing.assert_allclose(whole, expected)


def test_whole_numbers_are_rounded_and_a_gap_gives_the_base_value():
    parents = Parents(np.array([0, 0, 2]), np.array([1, 2, 0]), np.full(3, 0.7))
    (made,) = interpolate(Numbers(np.array([4, 5, np.nan]), True), parents, np.empty((3, 0), int))
    np.testing.assert_array_equal(made, [5, 4, np.nan])


def test_the_commonest_category_wins_and_then_the_nearest():
    neighbors = np.array([[1, 2, 3], [3, 0, 4], [4, 0, 1], [0, 1, 2], [1, 2, 3]])
    parents = Parents(np.array([0, 1, 2, 4]), np.array([1, 0, 4, 1]), np.zeros(4))
    (made,) = interpolate(categories(0, 1, 2, 2, -1), parents, neighbors)
    assert made.tolist() == ["c", "c", "c", None]


def test_a_differing_category_costs_the_squared_median_standard_deviation():
    values = np.random.default_rng(0).normal(size=(4, 3)) * [1, 5, 30]
    columns = [Numbers(values[:, 0], False), Numbers(values[:, 1:], False), categories(0, 1, 1, -1)]
    points = to_points(columns, 4, False)
    assert points.penalty == pytest.approx(np.median(values.std(axis=0)) ** 2)
    assert (points.codes.ravel() == points.codes[1]).tolist() == [False, True, True, True]


def test_categories_still_count_when_most_features_are_constant():
    columns = [Numbers(np.array([[0.1, 7, 0], [0.1, 7, 0], [0.1, 7, 3]]), False), categories(0, 1, 2)]
    assert to_points(columns, 3, False).penalty == pytest.approx(2)


def test_missing_numbers_count_as_the_median():
    values = np.array([[1, np.nan], [2, np.nan], [np.nan, np.nan], [30, np.nan]])
    assert to_points([Numbers(values, False)], 4, False).dense.tolist() == [
        [1, 0],
        [2, 0],
        [2, 0],
        [30, 0],
    ]


@pytest.mark.parametrize("density", [0.02, 0.9])
def test_standardized_vectors_have_unit_spread(density):
    matrix = sparse.random(200, 100, density, "csr", random_state=0)
    points = to_points([Vectors(matrix, np.ones(200, bool), np.zeros(200, bool))], 200, True)
    assert bool(points.sparse.nnz) == (density < 0.1)
    np.testing.assert_allclose(
        np.hstack([points.dense, points.sparse.toarray()]).std(axis=0), matrix.getnnz(axis=0) > 0
    )


@given(st.lists(st.lists(st.sampled_from([0, 0, 0, 1, 1, 2]), min_size=4, max_size=4), min_size=1, max_size=8))
def test_a_column_is_in_a_group_if_it_never_meets_another_binary_one(rows):
    values = np.array(rows)
    is_set = values == 1
    is_binary = (values < 2).all(axis=0)
    used = [column for column in range(4) if is_binary[column] and is_set[:, column].any()]
    expected = {i for i in used for j in used if not any(row[i] and row[j] for row in is_set)}
    assert set(np.flatnonzero(find_grouped(is_set.T @ is_set, is_binary))) == expected


@given(st.lists(st.sampled_from([0.0, 1.0, np.nan]), min_size=1, max_size=50))
def test_no_sample_of_a_binary_column_is_ruled_out(values):
    (statistics,) = DistanceMetric.fit([Numbers(np.array(values), False)], False).statistics
    assert may_be_binary(statistics.median, statistics.std)


@pytest.mark.parametrize("with_noise", [False, True])
def test_dummies_come_from_the_base_row_and_other_values_are_as_without_them(with_noise):
    random = np.random.default_rng(0)
    matrix = np.column_stack([random.normal(size=20), np.eye(3)[random.integers(3, size=20)]])
    vectors = Vectors(sparse.csr_matrix(matrix), np.zeros(20, bool), np.zeros(20, bool))
    columns = [Numbers(matrix[:, 0], False), Numbers(matrix[:, 1], False), vectors]
    keys = random.integers(2**63, size=20)
    graph = NeighborGraph(columns, keys, np.zeros(20, int), random.integers(20, size=(20, 3)), np.arange(1, 21) * 5)
    noise = Noise.by_silvermans_rule({0: DistanceMetric.fit(columns, False)}, {0: 1.0}, 20, [(-9, 9)] * 3)

    def generate(dummies):
        names = {0: ["number"], 1: ["dummy"], 2: ["indices", "vector"]}
        return SyntheticRowGenerator(names, [BASE_KEY], dummies, noise if with_noise else None).generate_batch(graph, 0)

    made = generate(Dummies(frozenset({1}), {2: np.arange(1, 4)}))
    plain = generate(Dummies())
    bases = np.repeat(np.arange(20), 5)
    np.testing.assert_array_equal(made[BASE_KEY], keys[bases])
    np.testing.assert_array_equal(made["dummy"], matrix[bases, 1])
    np.testing.assert_array_equal(np.array(made["vector"])[:, 1:], matrix[bases, 1:])
    np.testing.assert_array_equal(np.array(made["vector"])[:, 0], np.array(plain["vector"])[:, 0])
    np.testing.assert_array_equal(made["number"], plain["number"])
