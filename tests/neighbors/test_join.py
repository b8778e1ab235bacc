"""The steps on blocks, by every route, against brute force."""

import logging
import re
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors

from imbal_spark._neighbors import lowest_scores, planning
from imbal_spark._neighbors.blocks import PointBlock
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.routing import CellsInReach, Grid
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._utils import limits
from tests.neighbors.blocks import ROUTES, in_blocks
from tests.support import pairwise

JOIN = ROUTES[-1]


def neighbor_keys(points, search, queries=None, reference=None):
    search_blocks(points, queries or points.rows, search, lambda _, found: {"keys": found.keys}, reference)
    return PointBlock.concatenate(points.pool.gather(lambda block: block)).state["keys"]


def recall(found, true):
    return (found[:, :, None] == true[:, None, :]).any(axis=2).mean()


def logged_recall(caplog):
    return int(re.search(r"about (\d+)% of the true neighbours", caplog.text)[1]) / 100


@settings(max_examples=40)
@given(
    st.sampled_from(ROUTES),
    st.sampled_from([(1, 1000), (2, 4), (2, 1000), (15, 1000)]),
    st.sampled_from([1, 2, 40]),
    st.builds(Search, st.integers(1, 4), st.booleans(), st.booleans(), st.booleans()),
    st.sampled_from([30, 10**6]),
)
def test_every_route_finds_the_true_neighbours(route, shape, n_strata, search, block_rows):
    random = np.random.default_rng(0)
    x = random.integers(shape[1], size=(300, shape[0])).astype(float)
    y = random.integers(3, size=300)
    strata = np.arange(300) % n_strata

    distances = -pairwise(x) if search.farthest else pairwise(x)
    distances[(strata[:, None] != strata) | (search.same_class & (y[:, None] != y)) | (y == 0)] = np.inf
    if not search.keeps_self:
        np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : search.k]
    expected = np.where(np.isinf(np.take_along_axis(distances, nearest, axis=1)), -1, nearest)

    with mock.patch.object(limits, "SEARCH_BLOCK_ROWS", block_rows):
        points = in_blocks(x, y, route, strata)
        found = neighbor_keys(points, search, points.of_classes([0, 1]), points.of_classes([1, 2]))
    np.testing.assert_array_equal(found, np.where(y[:, None] < 2, expected, 0))


def test_a_long_search_among_rows_on_the_driver_is_shared_among_tasks(monkeypatch):
    x = np.random.default_rng(0).normal(size=(200, 3))
    points = in_blocks(x, np.zeros(200, int), ROUTES[0])
    run = mock.Mock(side_effect=lambda work, n_tasks: [work(task) for task in range(n_tasks)])
    points.capacity = replace(points.capacity, n_cores=3, run_on_executors=run)
    monkeypatch.setattr(limits, "DRIVER_SEARCH_SECONDS", 0)
    found = neighbor_keys(points, Search(4))
    np.testing.assert_array_equal(found, NearestNeighbors(n_neighbors=4).fit(x).kneighbors()[1])
    assert run.call_args.args[1] == 3


@pytest.mark.parametrize(("n_features", "routing", "max_copies"), [(2, CellsInReach, 2.5), (30, Grid, 8)])
def test_an_exact_join_sends_a_row_a_few_times_however_many_blocks(monkeypatch, n_features, routing, max_copies):
    monkeypatch.setattr(limits, "SEARCH_BLOCK_ROWS", 200)
    points = in_blocks(np.random.default_rng(0).random((4000, n_features)), np.zeros(4000, int), JOIN)
    chosen, _ = planning.plan_exact_join(points, points.rows, points.rows, Search(3))
    rows = points.collect(points.rows)
    deliveries = [*chosen.route_queries(rows), *chosen.route_reference(rows)]
    assert isinstance(chosen, routing)
    assert sum(len(part) for _, part in deliveries) <= max_copies * 4000


@pytest.mark.parametrize(("n_features", "n_clusters", "least"), [(3, 1, 0.95), (12, 30, 0.95), (25, 1, 0.4)])
def test_the_linear_mode_is_repeatable_and_logs_its_recall(monkeypatch, caplog, n_features, n_clusters, least):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 100)
    monkeypatch.setattr(limits, "EXACT_PARTNERS", 100)
    monkeypatch.setattr(limits, "SEARCH_BLOCK_ROWS", 700)
    x, _ = make_blobs(3000, n_features, centers=n_clusters, random_state=0)
    with caplog.at_level(logging.INFO):
        found, *others = (
            neighbor_keys(in_blocks(x, np.zeros(3000, int), each, exact=False), Search(5)) for each in ROUTES
        )
    measured = recall(found, NearestNeighbors(n_neighbors=5).fit(x).kneighbors()[1])
    assert least < measured <= 1
    assert logged_recall(caplog) == pytest.approx(measured, abs=0.03)
    assert all(np.array_equal(found, other) for other in others)


def test_the_linear_mode_finds_the_farthest_among_the_outer_rows(monkeypatch, caplog):
    monkeypatch.setattr(limits, "EXACT_PARTNERS", 100)
    monkeypatch.setattr(planning, "_TRIAL_QUERIES", 200)
    x = np.random.default_rng(0).normal(size=(2000, 10))
    with caplog.at_level(logging.INFO):
        found = neighbor_keys(in_blocks(x, np.zeros(2000, int), JOIN, exact=False), Search(3, farthest=True))
    measured = recall(found, np.argsort(-pairwise(x), axis=1)[:, :3])
    assert 0.9 < measured < 1
    assert logged_recall(caplog) == pytest.approx(measured, abs=0.03)


def test_a_search_of_hours_is_announced_with_an_estimate(caplog):
    planning.warn_if_long(pairs=1e11, width=20, n_cores=2)
    planning.warn_if_long(pairs=1e15, width=3, n_cores=2)
    assert not caplog.text
    planning.warn_if_long(pairs=7.2e13, width=60, n_cores=4)
    assert 'about 20 hours on 4 cores. neighbors="partition" takes linear time' in caplog.text


@given(
    st.sampled_from([2, 1000]), st.sampled_from([3, 40, 10**5]), st.lists(st.integers(0, 120), min_size=4, max_size=4)
)
def test_the_lowest_scores_of_each_group_are_selected(n_scores, sample_rows, counts):
    random = np.random.default_rng(0)
    scores = random.integers(n_scores, size=500) * 1.0
    y = random.integers(4, size=500)
    keys = 2**62 + random.permutation(500)
    points = in_blocks(scores[:, None], y, JOIN, keys=keys)
    candidates = points.where(lambda block: block.keys % 5 > 0)
    with mock.patch.object(lowest_scores, "_SAMPLE_ROWS", sample_rows):
        chosen = lowest_scores.select_lowest(
            points, candidates, lambda block: block.points.dense[:, 0], np.array(counts)
        )

    order = [row for row in np.lexsort((keys, scores)) if keys[row] % 5 > 0]
    expected = [[keys[row] for row in order if y[row] == group][:count] for group, count in enumerate(counts)]
    assert points.collect(chosen).keys.tolist() == sorted(key for group in expected for key in group)
    assert chosen.sizes.tolist() == [len(group) for group in expected]
