"""Sizes by hardness, early stopping, boosters, sparse rows and the balanced forest, all without a JVM."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.ensemble import BalancedRandomForestClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from imbal_spark import StorageError
from imbal_spark._learning.bagging import _cap_classes, _for_mean_margin
from imbal_spark._learning.balanced_forest import BalancedForest
from imbal_spark._learning.boosters import load_booster, own_margins
from imbal_spark._learning.ensemble import Ensemble, Preprocessing, estimator_output
from imbal_spark._learning.export import to_member
from imbal_spark._learning.hardness import MEAN_SIZE, SizeCurve
from imbal_spark._learning.member import MemberFitter, _fit_estimator
from imbal_spark._learning.pilot import _fit_class_pilot, pilot_fitter
from imbal_spark._learning.sigmoid import Sigmoid
from tests.learning.rows import make_rows

BOOSTERS = [LGBMClassifier(n_estimators=150, verbose=-1, n_jobs=1), XGBClassifier(n_estimators=150, n_jobs=1)]


def name_of(estimator):
    return type(estimator).__name__


def margins(member, rows):
    return Ensemble.mean([member]).scorer()(rows.x)


@given(st.integers(0, 99), st.sampled_from([0.001, 0.02, 0.9]), st.sampled_from([0, 1, 9]))
def test_sizes_grow_with_hardness_above_a_floor_and_draw_the_wanted_share(seed, share, decimals):
    hardness = np.random.default_rng(seed).normal(size=5000).round(decimals)
    curve = SizeCurve.fit(hardness, share)
    sizes = curve.sizes_of(np.sort(hardness))
    assert 1 <= sizes[0] < sizes[-1]
    assert (np.diff(sizes) >= 0).all()
    assert sizes.mean() == pytest.approx(MEAN_SIZE, rel=0.05)
    assert np.minimum(1, curve.scale_for(share) * sizes).mean() == pytest.approx(share)
    assert curve.sizes_of(np.array([np.nan])) == MEAN_SIZE


def test_a_pilot_that_memorises_does_not_make_its_own_rows_easy():
    """The features are noise, so a full tree knows its training rows to be negative, and nothing of any other row."""
    rows = make_rows(1200)
    rows = replace(rows, class_index=np.random.default_rng(1).permutation(rows.class_index))
    pilot = _fit_class_pilot(rows, 0, 0.1, pilot_fitter(DecisionTreeClassifier(), 0))
    fresh = make_rows(3000, seed=2)
    is_hard = [pilot.sizes_of(each) > MEAN_SIZE for each in (rows[~rows.positive], fresh)]
    assert is_hard[0].mean() == pytest.approx(is_hard[1].mean(), abs=0.07)


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=5), st.integers(5, 3000))
def test_the_largest_classes_are_cut_to_one_size_that_fills_a_task(wanted, max_rows):
    capped = _cap_classes(np.array(wanted), max_rows)
    assert capped.sum() == pytest.approx(min(max_rows, sum(wanted)))
    np.testing.assert_array_equal(capped, np.minimum(wanted, capped.max()))


def test_the_mean_margin_of_noisy_members_gives_their_mean_probability():
    fitter = MemberFitter(DecisionTreeClassifier(), 0, "overall")
    members = [fitter.fit(make_rows(200, seed), 0) for seed in range(5)]
    sample = make_rows(3000, seed=9)
    expected = np.mean([expit(0.5 * margins(member, sample) - 5) for member in members])
    ensemble = Ensemble.mean(members)
    slope, intercept = _for_mean_margin(Sigmoid(0.5, -5), ensemble, sample)
    assert intercept > -5
    assert expit(slope * ensemble.scorer()(sample.x) + intercept).mean() == pytest.approx(expected)


def test_boosting_is_cut_at_the_round_of_least_held_out_loss():
    rows = make_rows(600)
    held_out = make_rows(600, seed=1)
    estimator = HistGradientBoostingClassifier(max_iter=80, learning_rate=0.3, min_samples_leaf=3)
    member = MemberFitter(estimator, 0, "overall").fit(rows, 0, held_out)
    stages = list(clone(estimator).fit(rows.x, rows.positive).staged_decision_function(held_out.x))
    losses = [log_loss(held_out.positive, expit(np.ravel(stage))) for stage in stages]
    best = max(10, np.argmin(losses) + 1)
    assert len(member.trees) == best < 80
    np.testing.assert_allclose(margins(member, held_out), np.ravel(stages[best - 1]), atol=1e-9)


def test_the_default_member_boosts_for_as_long_as_it_gains():
    fitter = MemberFitter(None, 0, "by_smaller_class")
    rows = make_rows(4000)
    held_out = make_rows(2000, seed=1)
    shuffled = replace(rows, class_index=np.random.default_rng(0).permutation(rows.class_index))
    assert len(fitter.fit(shuffled, 0, held_out).trees) < 100 < len(fitter.fit(rows, 0, held_out).trees) < 1000


@pytest.mark.parametrize("estimator", BOOSTERS, ids=name_of)
def test_a_booster_is_kept_as_text_scores_as_its_library_does_and_stops_early(estimator):
    rows = make_rows()
    held_out = make_rows(2000, seed=1)
    fitted = clone(estimator).fit(rows.x, rows.class_index)
    member = to_member(fitted, rows.x, Preprocessing())
    assert member.booster.decode()
    assert not member.pickled
    np.testing.assert_allclose(expit(margins(member, held_out)), fitted.predict_proba(held_out.x)[:, 1], atol=1e-6)

    stopped = MemberFitter(estimator, 0, "overall").fit(rows, 0, held_out)
    assert 0 < len(stopped.booster) < len(member.booster)
    losses = [log_loss(held_out.positive, expit(margins(each, held_out))) for each in (stopped, member)]
    assert losses[0] < losses[1]


def test_a_saved_name_of_a_library_is_never_imported_unless_it_is_known():
    with pytest.raises(StorageError, match="unknown library"):
        load_booster("this", b"")


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), DecisionTreeClassifier(), RandomForestClassifier(5), *BOOSTERS], ids=name_of
)
def test_a_member_of_sparse_rows_scores_as_its_estimator_does(estimator):
    def widen(rows):
        rare = sparse.random(len(rows), 3000, density=0.003, random_state=len(rows))
        return sparse.hstack([rows.x[:, :2], rare], format="csr")

    assert MemberFitter(estimator, 0, "overall").takes_sparse()
    rows = make_rows()
    new_x = widen(make_rows(300, seed=1))
    estimator = clone(estimator)
    preprocessing = _fit_estimator(estimator, widen(rows), rows.class_index, {})
    member = to_member(estimator, widen(rows), preprocessing)
    assert not member.pickled
    expected = (own_margins if member.library else estimator_output)(estimator, preprocessing.apply(new_x))
    np.testing.assert_allclose(member.output_function()(new_x), expected, atol=1e-9)


def test_histogram_boosting_takes_no_sparse_rows():
    assert not any(MemberFitter(each, 0, "overall").takes_sparse() for each in (None, HistGradientBoostingClassifier()))


def test_each_tree_of_the_forest_is_balanced_and_the_forest_is_as_good_as_imbalanced_learns():
    rows = make_rows(3000, share=0.04)
    test = make_rows(5000, seed=1, share=0.04)
    x = np.nan_to_num(rows.x)
    forest = BalancedForest(DecisionTreeClassifier(max_features="sqrt"), 50, 1.0, True).fit(x, rows.class_index)
    assert {tree.tree_.n_node_samples[0] for tree in forest.estimators_} == {240}
    assert all(tree.tree_.value[0, 0, 0] == tree.tree_.value[0, 0, 1] for tree in forest.estimators_)
    peer = BalancedRandomForestClassifier(
        50, sampling_strategy="all", replacement=True, bootstrap=False, random_state=0
    )
    expected = roc_auc_score(test.positive, peer.fit(x, rows.positive).predict_proba(np.nan_to_num(test.x))[:, 1])
    member = to_member(forest, x, Preprocessing())
    assert len(member.trees) == 50
    assert roc_auc_score(test.positive, member.output_function()(np.nan_to_num(test.x))) > expected - 0.01
