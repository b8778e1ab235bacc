"""The methods that look across classes, on blocks in memory, against imbalanced-learn."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn import over_sampling, under_sampling

from imbal_spark._neighbors import space
from imbal_spark._neighbors.points import Points
from imbal_spark._neighbors.space import Space, Spots
from imbal_spark._spark.pool import MemoryPool
from imbal_spark.samplers.over.borders import Bases, by_difficulty, in_danger
from imbal_spark.samplers.under import cleaning
from tests.support import brute_force, pairwise

SIZES = st.sampled_from([(900, 25), (120, 100), (700, 30, 14), (40, 200, 90, 20)])
CASES = st.tuples(SIZES, st.sampled_from([2, 12]), st.integers(0, 99), st.sampled_from([(1, 10**6), (4, 70)]))
few = settings(max_examples=12)


def space_of(x, y, blocks, most_rows, strata=None):
    """A row's key is its position."""
    strata = np.zeros_like(y) if strata is None else strata
    spots = Spots(np.arange(len(y)), y + (y.max() + 1) * strata, y, strata, Points.of(x), np.empty((len(y), 0)))
    parts = np.array_split(np.random.default_rng(blocks).permutation(len(y)), blocks)
    return Space(MemoryPool([spots[part] for part in parts]), np.bincount(y), most_rows)


def data(sizes, features, seed, layout):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = random.normal(size=(len(y), features)) + y[:, None] / features**0.5
    return x, y, space_of(x, y, *layout)


def dropped_by(sampler, x, y):
    sampler.fit_resample(x, y)
    return sorted(set(range(len(y))) - set(sampler.sample_indices_)), [int(each) for each in sampler.sampling_strategy_]


@few
@given(CASES, st.sampled_from(["auto", "all", "majority"]))
def test_tomek_links(case, strategy):
    x, y, rows = data(*case)
    expected, classes = dropped_by(under_sampling.TomekLinks(sampling_strategy=strategy), x, y)
    keys, groups = cleaning.tomek_links(rows, classes)
    assert (keys.tolist(), groups.tolist()) == (expected, y[expected].tolist())


@pytest.mark.parametrize("rule", ["all", "mode"])
@few
@given(CASES, st.sampled_from(["auto", "all"]), st.integers(1, 6))
def test_edited_nearest_neighbours(rule, case, strategy, k):
    x, y, rows = data(*case)
    peer = under_sampling.EditedNearestNeighbours(sampling_strategy=strategy, n_neighbors=k, kind_sel=rule)
    expected, classes = dropped_by(peer, x, y)
    assert sorted(cleaning.edited(rows, classes, k, rule == "mode")[0]) == expected


@pytest.mark.filterwarnings("ignore:The number of the samples")
@pytest.mark.parametrize("version", [1, 2, 3])
@few
@given(CASES, st.sampled_from([3, 256]))
def test_near_miss(version, case, marks):
    x, y, rows = data(*case)
    dropped, classes = dropped_by(under_sampling.NearMiss(version=version, n_neighbors=4, n_neighbors_ver3=2), x, y)
    wanted = rows.sizes.min() * np.isin(range(len(rows.sizes)), classes)
    with mock.patch.object(space, "_MARKS", marks):
        keys, _ = cleaning.near_miss(rows, classes, rows.sizes.argmin(), wanted, version, 4, 2)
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
    bases = Bases.find(rows, [1], 10, in_danger, 5, own_class)
    assert set(bases.keys) == set(np.flatnonzero(bases_of_peer(peer, x, y)))
    distances = np.where(own_class & (y[:, None] != y), np.inf, pairwise(x))
    np.testing.assert_array_equal(bases.neighbours, brute_force(distances, 5)[bases.keys])


@few
@given(CASES)
def test_adasyn_differs_by_rounding_only_and_is_exact(case):
    x, y, rows = data(*case)
    expected = bases_of_peer(over_sampling.ADASYN(sampling_strategy={1: rows.sizes[1] + 5000}), x, y)
    bases = Bases.find(rows, [1], 5, by_difficulty, 5, True)
    uses = bases.uses(np.array([0, 5000]))
    assert (set(bases.keys), uses.sum()) == (set(np.flatnonzero(expected)), 5000)
    assert np.abs(uses - expected[bases.keys]).max() <= 1


METHODS = {
    "tomek": lambda rows: cleaning.tomek_links(rows, [0, 1])[0],
    "edited": lambda rows: cleaning.edited(rows, [0, 1], 3, False)[0],
    "near miss 1": lambda rows: cleaning.near_miss(rows, [0], 1, np.array([9, 0, 9, 0]), 1, 3, 3)[0],
    "near miss 3": lambda rows: cleaning.near_miss(rows, [0], 1, np.array([9, 0, 9, 0]), 3, 3, 3)[0],
    "adasyn": lambda rows: Bases.find(rows, [1], 5, by_difficulty, 5, True).neighbours.ravel(),
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_ties_do_not_depend_on_the_blocks_and_strata_stay_apart(method):
    random = np.random.default_rng(0)
    x, y = random.integers(7, size=(1200, 3)).astype(float), (np.arange(1200) % 15 == 0).astype(int)
    strata = np.repeat([0, 1], 600)
    apart = [*method(space_of(x[:600], y[:600], 1, 10**6)), *(600 + method(space_of(x[600:], y[600:], 1, 10**6)))]
    assert len(apart) > 3
    assert sorted(method(space_of(x, y, 7, 50, strata))) == sorted(apart)


def test_editing_searches_few_majority_rows_in_full():
    x, _, rows = data((20_000, 40), 12, 0, (2, 10**6))
    with mock.patch.object(space, "nearest", wraps=space.nearest) as search:
        cleaning.edited(rows, [0], 3, False)
    assert sum(len(call.args[0]) * len(call.args[1]) for call in search.call_args_list) < len(x) ** 2 / 10


def test_a_block_that_meets_its_own_rows_computes_their_pairs_once():
    x, y, rows = data((9000, 8800), 16, 0, (2, 10**6))
    with mock.patch.object(space, "among_themselves", wraps=space.among_themselves) as mirrored:
        keys, _ = cleaning.edited(rows, [0, 1], 3, False)
    assert mirrored.call_count == 2
    assert sorted(keys) == dropped_by(under_sampling.EditedNearestNeighbours(sampling_strategy="all"), x, y)[0]
