"""The methods that look across classes, on blocks in memory, against imbalanced-learn."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn import over_sampling, under_sampling

import imbal_spark as im
from imbal_spark._neighbors import blocks, lowest_scores, search
from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock
from imbal_spark._neighbors.points import Points
from imbal_spark._spark.pool import MemoryPool
from imbal_spark.samplers.over.border import find_base_rows
from tests.support import brute_force, pairwise

SIZES = st.sampled_from([(900, 25), (120, 100), (700, 30, 14), (40, 200, 90, 20)])
CASES = st.tuples(SIZES, st.sampled_from([2, 12]), st.integers(0, 99), st.sampled_from([(1, 10**6), (4, 70)]))
few = settings(max_examples=12)


def in_blocks(x, y, n_blocks, max_batch_rows, strata=None):
    """A row's key is its position."""
    strata = np.zeros_like(y) if strata is None else strata
    rows = PointBlock(Points.of(x), np.arange(len(y)), y, y + (y.max() + 1) * strata, strata, np.empty((len(y), 0)))
    parts = np.array_split(np.random.default_rng(n_blocks).permutation(len(y)), n_blocks)
    return BlockedPoints(MemoryPool([rows[part] for part in parts]), np.bincount(y), max_batch_rows)


def data(sizes, features, seed, layout):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = random.normal(size=(len(y), features)) + y[:, None] / features**0.5
    return x, y, in_blocks(x, y, *layout)


def edited(rows, classes, **settings):
    return im.EditedNearestNeighbours(**settings)._find_rows_to_drop(rows, classes).keys


def near_miss(rows, classes, minority, n_kept, **settings):
    return im.NearMiss(**settings)._find_rows_to_keep(rows, classes, minority, np.array(n_kept)).keys


def bases_of(sampler, rows):
    return find_base_rows(rows, [1], sampler._border_rule())


def dropped_by(sampler, x, y):
    sampler.fit_resample(x, y)
    return sorted(set(range(len(y))) - set(sampler.sample_indices_)), [int(each) for each in sampler.sampling_strategy_]


@few
@given(CASES, st.sampled_from(["auto", "all", "majority"]))
def test_tomek_links(case, strategy):
    x, y, rows = data(*case)
    expected, classes = dropped_by(under_sampling.TomekLinks(sampling_strategy=strategy), x, y)
    dropped = im.TomekLinks()._find_rows_to_drop(rows, classes)
    assert (dropped.keys.tolist(), dropped.groups.tolist()) == (expected, y[expected].tolist())


@pytest.mark.parametrize("rule", ["all", "mode"])
@few
@given(CASES, st.sampled_from(["auto", "all"]), st.integers(1, 6))
def test_edited_nearest_neighbours(rule, case, strategy, k):
    x, y, rows = data(*case)
    peer = under_sampling.EditedNearestNeighbours(sampling_strategy=strategy, n_neighbors=k, kind_sel=rule)
    expected, classes = dropped_by(peer, x, y)
    assert sorted(edited(rows, classes, n_neighbors=k, kind_sel=rule)) == expected


@pytest.mark.filterwarnings("ignore:The number of the samples")
@pytest.mark.parametrize("version", [1, 2, 3])
@few
@given(CASES, st.sampled_from([3, 256]))
def test_near_miss(version, case, marks):
    x, y, rows = data(*case)
    dropped, classes = dropped_by(under_sampling.NearMiss(version=version, n_neighbors=4, n_neighbors_ver3=2), x, y)
    wanted = rows.class_sizes.min() * np.isin(range(len(rows.class_sizes)), classes)
    with mock.patch.object(lowest_scores, "_MARKERS_PER_GROUP", marks):
        keys = near_miss(
            rows, classes, rows.class_sizes.argmin(), wanted, version=version, n_neighbors=4, n_neighbors_ver3=2
        )
    assert set(keys) == set(np.flatnonzero(np.isin(y, classes))) - set(dropped)


def bases_of_peer(sampler, x, y):
    """How often imbalanced-learn uses each row: its new rows are made to lie on their bases."""
    random = mock.Mock(
        np.random.RandomState, wraps=np.random.RandomState(0), uniform=lambda low=0, high=1, size=1: np.zeros(size)
    )
    made = sampler.set_params(random_state=random).fit_resample(x, y)[0][len(y) :]
    order = np.argsort(x[:, 0])
    return np.bincount(order[np.searchsorted(x[order, 0], made[:, 0])], minlength=len(y))


@pytest.mark.parametrize("own_class", [True, False])
@few
@given(CASES)
def test_borderline_rows_and_their_neighbours(own_class, case):
    x, y, rows = data(*case)
    peer = over_sampling.BorderlineSMOTE(sampling_strategy={1: 30_000})
    bases = bases_of(im.BorderlineSMOTE(kind="borderline-1" if own_class else "borderline-2"), rows)
    assert set(bases.keys) == set(np.flatnonzero(bases_of_peer(peer, x, y)))
    distances = np.where(own_class & (y[:, None] != y), np.inf, pairwise(x))
    np.testing.assert_array_equal(bases.neighbor_keys, brute_force(distances, 5)[bases.keys])


@few
@given(CASES)
def test_adasyn_differs_by_rounding_only_and_is_exact(case):
    x, y, rows = data(*case)
    expected = bases_of_peer(over_sampling.ADASYN(sampling_strategy={1: rows.class_sizes[1] + 5000}), x, y)
    bases = bases_of(im.ADASYN(), rows)
    uses = bases.allocate(np.array([0, 5000]))
    assert (set(bases.keys), uses.sum()) == (set(np.flatnonzero(expected)), 5000)
    assert np.abs(uses - expected[bases.keys]).max() <= 1


METHODS = {
    "tomek": lambda rows: im.TomekLinks()._find_rows_to_drop(rows, [0, 1]).keys,
    "edited": lambda rows: edited(rows, [0, 1]),
    "near miss 1": lambda rows: near_miss(rows, [0], 1, [9, 0, 9, 0], version=1),
    "near miss 3": lambda rows: near_miss(rows, [0], 1, [9, 0, 9, 0], version=3),
    "adasyn": lambda rows: bases_of(im.ADASYN(), rows).neighbor_keys.ravel(),
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_ties_do_not_depend_on_the_blocks_and_strata_stay_apart(method):
    random = np.random.default_rng(0)
    x = random.integers(7, size=(1200, 3)).astype(float)
    y = (np.arange(1200) % 15 == 0).astype(int)
    strata = np.repeat([0, 1], 600)
    apart = [*method(in_blocks(x[:600], y[:600], 1, 10**6)), *(600 + method(in_blocks(x[600:], y[600:], 1, 10**6)))]
    assert len(apart) > 3
    assert sorted(method(in_blocks(x, y, 7, 50, strata))) == sorted(apart)


def test_editing_searches_few_majority_rows_in_full():
    x, _, rows = data((20_000, 40), 12, 0, (2, 10**6))
    with mock.patch.object(blocks, "find_neighbors", wraps=blocks.find_neighbors) as spy:
        edited(rows, [0])
    assert sum(len(call.args[0]) * len(call.args[1]) for call in spy.call_args_list) < len(x) ** 2 / 10


def test_a_block_that_meets_its_own_rows_computes_their_pairs_once():
    x, y, rows = data((9000, 8800), 16, 0, (2, 10**6))
    with mock.patch.object(search, "search_symmetrically", wraps=search.search_symmetrically) as spy:
        keys = edited(rows, [0, 1])
    assert spy.call_count == 2
    assert sorted(keys) == dropped_by(under_sampling.EditedNearestNeighbours(sampling_strategy="all"), x, y)[0]
