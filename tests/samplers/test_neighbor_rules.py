"""The methods that look across classes, on blocks in memory, against imbalanced-learn."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn import over_sampling, under_sampling
from sklearn.neighbors import KNeighborsClassifier

import imbal_spark as im
from imbal_spark._neighbors import scoped_search, search
from imbal_spark._neighbors.allocation import allocate
from imbal_spark._neighbors.blocks import PointBlock
from imbal_spark._neighbors.graph_join import NEIGHBOR_KEYS
from imbal_spark._selection.quotas import apportion
from imbal_spark.samplers.over.border import WEIGHT, find_base_rows
from imbal_spark.samplers.under.cleaner import ClassRoles
from tests.neighbors.blocks import ROUTES, in_blocks
from tests.support import brute_force, pairwise

SIZES = st.sampled_from([(900, 25), (120, 100), (700, 30, 14), (40, 200, 90, 20)])
CASES = st.tuples(SIZES, st.sampled_from([2, 12]), st.integers(0, 99), st.sampled_from(ROUTES))
few = settings(max_examples=12)


def data(sizes, features, seed, route):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = random.normal(size=(len(y), features)) + y[:, None] / features**0.5
    return x, y, in_blocks(x, y, route)


def kept_by_ours(sampler, points):
    sizes = points.class_sizes
    classes = list(range(len(sizes)))
    sampler._clean(points, ClassRoles(classes, classes, sampler.sampling_strategy, sizes))
    kept = points.collect(points.rows)
    assert np.bincount(kept.groups, minlength=len(points.sizes)).tolist() == points.sizes.tolist()
    return kept.keys.tolist()


def kept_by(peer, x, y):
    peer.fit_resample(x, y)
    return sorted(peer.sample_indices_)


def near_miss(points, classes, minority, n_kept, **settings):
    return points.collect(im.NearMiss(**settings)._find_rows_to_keep(points, classes, minority, np.array(n_kept))).keys


def bases_of(sampler, points, n_new=0):
    """The base rows of class 1, with their state."""
    rule = sampler._border_rule()
    bases = find_base_rows(points, [1], rule)
    allocate(points, "uses", bases, WEIGHT, rule.m, np.where(bases.sizes, n_new, 0))
    return PointBlock.concatenate(points.pool.gather(lambda block: block[bases.contains(block)]))


needs_todays_cleaning_rule = pytest.mark.skipif(
    "edited_nearest_neighbours" not in under_sampling.NeighbourhoodCleaningRule().get_params(),
    reason="imbalanced-learn had another rule before 0.12",
)
STRATEGIES = st.sampled_from(["auto", "all", "majority"])
EDITING = {"n_neighbors": st.integers(1, 6), "kind_sel": st.sampled_from(["all", "mode"])}
DETERMINISTIC = {
    "TomekLinks": {},
    "EditedNearestNeighbours": EDITING,
    "RepeatedEditedNearestNeighbours": EDITING | {"max_iter": st.sampled_from([2, 100])},
    "AllKNN": EDITING | {"allow_minority": st.booleans()},
    "NeighbourhoodCleaningRule": {"n_neighbors": st.integers(1, 6), "threshold_cleaning": st.sampled_from([0.5, 3.0])},
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[needs_todays_cleaning_rule] * ("Rule" in name)) for name in DETERMINISTIC]
)
@settings(max_examples=20)
@given(CASES, STRATEGIES, st.data())
def test_a_cleaner_keeps_the_rows_that_imbalanced_learn_keeps(name, case, strategy, drawn):
    x, y, points = data(*case)
    parameters = drawn.draw(st.fixed_dictionaries(DETERMINISTIC[name])) | {"sampling_strategy": strategy}
    expected = kept_by(getattr(under_sampling, name)(**parameters), x, y)
    assert kept_by_ours(getattr(im, name)(**parameters), points) == expected


@needs_todays_cleaning_rule
def test_the_cleaning_rule_takes_an_editing_of_its_own():
    x, y, points = data((300, 90, 40), 2, 0, ROUTES[0])
    editing = {"sampling_strategy": "all", "n_neighbors": 2}
    peer = under_sampling.NeighbourhoodCleaningRule(
        edited_nearest_neighbours=under_sampling.EditedNearestNeighbours(**editing)
    )
    ours = im.NeighbourhoodCleaningRule(edited_nearest_neighbours=im.EditedNearestNeighbours(**editing))
    assert kept_by_ours(ours, points) == kept_by(peer, x, y)


def misclassified(x, y, prototypes, target, k):
    """The other rows of the class that the prototypes of that class and of the minority give to the minority."""
    minority = np.bincount(y).argmin()
    voters = [row for row in prototypes if y[row] in (target, minority)]
    others = np.setdiff1d(np.flatnonzero(y == target), prototypes)
    return others[KNeighborsClassifier(k).fit(x[voters], y[voters]).predict(x[others]) != target]


@settings(max_examples=8)
@given(CASES, st.sampled_from([1, 3]))
def test_condensed_rows_classify_all_others_rightly(case, k):
    x, y, points = data(*case)
    kept = kept_by_ours(im.CondensedNearestNeighbour(n_neighbors=k), points)
    minority = np.bincount(y).argmin()
    assert set(np.flatnonzero(y == minority)) <= set(kept)
    for target in set(y) - {minority}:
        assert len(misclassified(x, y, kept, target, k)) == 0


def test_condensing_keeps_about_as_many_rows_as_harts_rule_and_few_copies():
    x, y, points = data((900, 60), 2, 0, ROUTES[0])
    n_kept = len(kept_by_ours(im.CondensedNearestNeighbour(), points))
    assert 0.7 < n_kept / len(kept_by(under_sampling.CondensedNearestNeighbour(random_state=0), x, y)) < 1.5
    copies = in_blocks(np.zeros((500, 2)), (np.arange(500) < 50).astype(int), ROUTES[0])
    assert len(kept_by_ours(im.CondensedNearestNeighbour(), copies)) <= 52


@few
@given(CASES, st.integers(1, 9))
def test_one_sided_selection_is_one_round_of_condensing_and_then_tomek_links(case, n_seeds):
    x, y, points = data(*case)
    order = np.argsort(points.collect(points.rows).draw_uniform())
    minority = np.bincount(y).argmin()
    targets = sorted(set(y) - {minority})
    seeds = [*np.flatnonzero(y == minority), *(row for each in targets for row in order[y[order] == each][:n_seeds])]
    rows = np.concatenate([seeds, *(misclassified(x, y, seeds, target, 1) for target in targets)])
    expected = rows[kept_by(under_sampling.TomekLinks(sampling_strategy=targets), x[rows], y[rows])]
    assert kept_by_ours(im.OneSidedSelection(n_seeds_S=n_seeds), points) == sorted(expected)


@pytest.mark.filterwarnings("ignore:The number of the samples")
@pytest.mark.parametrize("version", [1, 2, 3])
@few
@given(CASES)
def test_near_miss(version, case):
    x, y, points = data(*case)
    parameters = {"version": version, "n_neighbors": 4, "n_neighbors_ver3": 2}
    minority = points.class_sizes.argmin()
    classes = sorted(set(y) - {minority})
    wanted = points.class_sizes.min() * np.isin(range(len(points.class_sizes)), classes)
    expected = [row for row in kept_by(under_sampling.NearMiss(**parameters), x, y) if y[row] != minority]
    assert near_miss(points, classes, minority, wanted, **parameters).tolist() == expected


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
    np.testing.assert_array_equal(bases.state[NEIGHBOR_KEYS], brute_force(distances, 5)[bases.keys])


@few
@given(CASES)
def test_adasyn_differs_by_rounding_only_and_is_exact(case):
    x, y, rows = data(*case)
    expected = bases_of_peer(over_sampling.ADASYN(sampling_strategy={1: rows.class_sizes[1] + 5000}), x, y)
    bases = bases_of(im.ADASYN(), rows, n_new=5000)
    uses = bases.state["uses"]
    assert uses.tolist() == apportion(5000, bases.state[WEIGHT]).tolist()
    assert (set(bases.keys), uses.sum()) == (set(np.flatnonzero(expected)), 5000)
    assert np.abs(uses - expected[bases.keys]).max() <= 1


METHODS = {
    "tomek": lambda rows: kept_by_ours(im.TomekLinks(sampling_strategy="all"), rows),
    "edited": lambda rows: kept_by_ours(im.EditedNearestNeighbours(sampling_strategy="all"), rows),
    "cleaning rule": lambda rows: kept_by_ours(im.NeighbourhoodCleaningRule(), rows),
    "condensed": lambda rows: kept_by_ours(im.CondensedNearestNeighbour(), rows),
    "near miss 1": lambda rows: near_miss(rows, [0], 1, 9 * (rows.group_classes == 0), version=1),
    "near miss 3": lambda rows: near_miss(rows, [0], 1, 9 * (rows.group_classes == 0), version=3),
    "adasyn": lambda rows: bases_of(im.ADASYN(), rows).state[NEIGHBOR_KEYS].ravel(),
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_ties_do_not_depend_on_the_route_and_strata_stay_apart(method):
    x = np.random.default_rng(0).integers(7, size=(1200, 3)).astype(float)
    y = (np.arange(1200) % 15 == 0).astype(int)
    halves = np.split(np.arange(1200), 2)
    apart = [key for half in halves for key in method(in_blocks(x[half], y[half], ROUTES[0], keys=half))]
    assert len(apart) > 3
    for route in ROUTES:
        assert sorted(method(in_blocks(x, y, route, strata=np.repeat([0, 1], 600)))) == sorted(apart)


def test_editing_searches_few_majority_rows_in_full():
    x, _, rows = data((20_000, 40), 12, 0, ROUTES[0])
    with mock.patch.object(scoped_search, "find_neighbors", wraps=scoped_search.find_neighbors) as spy:
        kept_by_ours(im.EditedNearestNeighbours(), rows)
    assert sum(len(call.args[0]) * len(call.args[1]) for call in spy.call_args_list) < len(x) ** 2 / 10


def test_a_block_that_meets_its_own_rows_computes_their_pairs_once():
    x, y, rows = data((9000, 8800), 16, 0, ROUTES[0])
    with mock.patch.object(search, "search_symmetrically", wraps=search.search_symmetrically) as spy:
        kept = kept_by_ours(im.EditedNearestNeighbours(sampling_strategy="all"), rows)
    assert spy.call_count == 1
    assert kept == kept_by(under_sampling.EditedNearestNeighbours(sampling_strategy="all"), x, y)
