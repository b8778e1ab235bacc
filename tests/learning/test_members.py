"""Exports, tree scoring, calibration and the sequential methods, all without a JVM."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import ensemble
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from imbal_spark import ParameterError
from imbal_spark._learning import rounds
from imbal_spark._learning.bounds import robust_bounds
from imbal_spark._learning.calibration import coarse, fit_sigmoid
from imbal_spark._learning.ensemble import Ensemble, output_of
from imbal_spark._learning.export import to_member
from imbal_spark._learning.member import MemberFitter, _fit_estimator, _snapped
from imbal_spark._learning.rows import RowBlock, draw
from imbal_spark._spark.pool import MemoryPool


def make_rows(n=600, seed=0, share=0.3):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 5)) * [1, 1, 100, 1, 1e-3]
    x[:, 3] = x[:, 3].round()
    margin = x[:, 0] + x[:, 1] * x[:, 3] + random.normal(size=n) / 2
    x[random.random(x.shape) < 0.05] = np.nan
    zeros = np.zeros(n)
    return RowBlock(
        random.integers(2**63, size=n), x, margin > np.quantile(margin, 1 - share), zeros + 1, zeros, zeros, zeros
    )


EXPORTED = [
    *(
        ensemble.HistGradientBoostingClassifier(max_iter=20, max_leaf_nodes=n, min_samples_leaf=2)
        for n in (8, 16, 32, 60)
    ),
    ensemble.HistGradientBoostingClassifier(max_iter=300, max_leaf_nodes=2),
    ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=1000),
    DecisionTreeClassifier(),
    ensemble.RandomForestClassifier(10),
    ensemble.ExtraTreesClassifier(10, max_depth=4),
    ensemble.GradientBoostingClassifier(n_estimators=10),
    ensemble.AdaBoostClassifier(n_estimators=10),
    LogisticRegression(max_iter=1000),
    make_pipeline(StandardScaler(), LinearSVC(dual=False)),
]


@pytest.mark.parametrize("estimator", [*EXPORTED, GaussianNB()], ids=lambda each: type(each).__name__)
def test_a_member_scores_as_scikit_learn_does(estimator):
    rows, x = make_rows(), make_rows(3000, seed=1).x
    prepare = _fit_estimator(estimator, rows.x, rows.positive, {})
    member = to_member(estimator, rows.x, prepare)
    assert bool(member.pickled) == isinstance(estimator, GaussianNB)
    if member.trees:  # values at and beside each threshold
        splits = np.concatenate(member.trees)
        splits = splits[(splits["feature"] >= 0) & np.isfinite(splits["threshold"])][:500]
        for row, step in enumerate((0, -1, 1)):
            x[3 * np.arange(len(splits)) + row, splits["feature"]] = splits["threshold"] + step * np.spacing(
                splits["threshold"]
            )
    expected = output_of(estimator, prepare(x))
    np.testing.assert_allclose(member.output()(x), expected, atol=1e-9)
    for votes in (False, True):
        score = Ensemble([member, member], [1, 3], votes).scorer()
        clear = np.abs(member.margin(expected, False)) > 1e-9
        np.testing.assert_allclose(score(x)[clear], member.margin(expected, votes)[clear], atol=1e-9)
        np.testing.assert_array_equal(score(x)[7:8], score(x[7:8]))


@pytest.mark.parametrize(
    "estimator",
    [DecisionTreeClassifier(max_depth=2), make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression())],
    ids=["tree", "pipeline"],
)
def test_an_estimator_that_takes_nan_gets_it(estimator):
    """Only the gap tells the classes apart, and the median, 0, is a common value."""
    rows = make_rows()
    x = np.where(rows.positive, np.nan, np.arange(600) % 3 - 1.0)[:, None]
    margin = Ensemble.mean([MemberFitter(estimator, 0, False).fit(replace(rows, x=x), 0)]).scorer()(x)
    np.testing.assert_array_equal(margin > 0, rows.positive)


@pytest.mark.parametrize("has_gaps", [False, True])
def test_an_estimator_that_refuses_nan_gets_medians(has_gaps):
    rows = make_rows()
    rows = rows if has_gaps else replace(rows, x=np.nan_to_num(rows.x))
    output = MemberFitter(LogisticRegression(), 0, False).fit(rows, 0).output()
    assert output(np.full((1, 5), np.nan)) == output(np.nanmedian(rows.x, axis=0)[None])


@pytest.mark.parametrize("sentinels", [1, 30])
@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), make_pipeline(StandardScaler(), LinearSVC(dual=False))], ids=["plain", "scaled"]
)
def test_a_sentinel_leaves_a_linear_members_other_margins_as_they_were(estimator, sentinels):
    rows = make_rows(30_000)
    rows = replace(rows, x=rows.x[:, :2])
    x = rows.x.copy()
    x[:sentinels, 0] = -99999
    clean, odd = (MemberFitter(estimator, 0, False).fit(replace(rows, x=each), 0).output() for each in (rows.x, x))
    assert np.std(odd(rows.x)) == pytest.approx(np.std(clean(rows.x)), rel=0.3)
    assert np.abs(odd(x)).max() < 50


@given(st.integers(0, 99), st.integers(20, 500), st.sampled_from([1e-9, 1, 1e9]))
def test_bounds_keep_ordinary_values_and_rare_flags_but_not_a_sentinel(seed, rows, scale):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.normal(5, 1, rows), np.arange(rows) == 0, random.permutation(rows) % 3]) * scale
    low, high = robust_bounds(np.vstack([x, np.full((1 + seed % (rows // 2), 3), -99999 * scale)]))
    assert ((low <= x) & (x <= high)).all()
    assert (low > -100 * scale).all()


def test_several_sentinels_in_a_column_of_few_values_are_clipped():
    assert robust_bounds(np.append(np.arange(200) % 2, [-99999, -99998, -99997])[:, None]).tolist() == [[-8], [9]]


def test_the_log_odds_of_a_rare_class_are_not_flattened():
    rows = make_rows(50_000, share=0.002)
    rows = replace(rows, x=np.nan_to_num(rows.x[:, :1]))
    p = GaussianNB().fit(rows.x, rows.positive).predict_proba(rows.x)[:, 1]
    margin = Ensemble.mean([MemberFitter(GaussianNB(), 0, False).fit(rows, 0)]).scorer()(rows.x)
    np.testing.assert_allclose(margin[p > 0.0005], logit(p[p > 0.0005]), atol=0.1)


def test_weights_reach_the_estimator_or_are_refused():
    rows = make_rows()
    heavy = replace(rows, weight=np.where(rows.positive, 9.0, 1.0))
    plain, weighted = (MemberFitter(LogisticRegression(), 0, False).fit(each, 0).bias for each in (rows, heavy))
    assert weighted - plain == pytest.approx(np.log(9), abs=0.4)
    assert MemberFitter(LogisticRegression(), 0, True).fit(heavy, 0).bias == plain
    with pytest.raises(ParameterError, match="KNeighborsClassifier takes no weights"):
        MemberFitter(KNeighborsClassifier(), 0, False).fit(heavy, 0)


def test_weighted_default_members_score_real_values_as_the_quantiles_that_they_were_fitted_on():
    rows = make_rows()
    x = np.column_stack([rows.x, rows.positive ^ (np.arange(len(rows.x)) % 3 == 0)])
    x[::7, 0] = np.nan
    snapped = _snapped(x, 255)
    assert len(np.unique(x[:, 0])) > 256 >= len(np.unique(snapped[:, 0]))
    np.testing.assert_array_equal(snapped[:, -1], x[:, -1])
    output = MemberFitter(None, 0, False).fit(replace(rows, x=x, weight=1.0 + 8 * rows.positive), 0).output()
    np.testing.assert_array_equal(output(x), output(snapped))


def test_the_sigmoid_recovers_the_true_one():
    random = np.random.default_rng(0)
    margins = random.normal(5, 3, 200_000)
    positive = random.random(len(margins)) < expit(0.7 * margins - 9)
    ones = np.ones(len(margins))
    assert fit_sigmoid(coarse(margins), positive, ones, ones) == pytest.approx((0.7, -9), rel=0.03)


@given(st.sampled_from([-3, 0, 1, 1000]), st.sampled_from([0, 1e-6, 1, 1e6]), st.integers(0, 99))
def test_the_sigmoid_increases_and_keeps_the_base_rate(signal, scale, seed):
    positive, ones = np.arange(1000) < 20, np.ones(1000)
    margins = (np.random.default_rng(seed).normal(size=1000) + signal * positive) * scale + 3
    slope, intercept = fit_sigmoid(margins, positive, ones, ones)
    assert slope > 0
    assert expit(slope * margins + intercept).mean() == pytest.approx(0.02, rel=0.01)


def test_a_draw_is_exact_in_each_stratum():
    rows = make_rows(5000)
    drawn = draw(MemoryPool([rows]), lambda each: each.positive * 1, np.array([3500, 1500]), np.array([40, 1500]), 0)
    assert np.bincount(drawn.positive).tolist() == [40, 1500]
    assert len(set(drawn.keys)) == 1540


def run(method, blocks, side=True):
    seen = []

    def fit(rows, number):
        seen.append(rows)
        return MemberFitter(DecisionTreeClassifier(max_depth=4), 0, True).fit(rows, number)

    pool = MemoryPool(blocks)
    return method(rounds.Rounds(pool, fit, side, 10**6)), seen, pool


METHODS = [
    partial(rounds.balance_cascade, stages=4),
    partial(rounds.self_paced, n_estimators=4, bins=5),
    partial(rounds.rus_boost, n_estimators=4, learning_rate=1),
]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.func.__name__)
@settings(max_examples=5)
@given(st.integers(2, 9), st.booleans())
def test_members_are_balanced_and_do_not_depend_on_blocks(method, blocks, side):
    rows = make_rows(2000, share=0.05 if side else 0.95)
    whole, seen, _ = run(method, [rows], side)
    shuffled = np.array_split(np.random.default_rng(blocks).permutation(2000), blocks)
    in_blocks, _, _ = run(method, [rows[part] for part in shuffled], side)
    assert [np.bincount(each.positive).tolist() for each in seen] == [[100, 100]] * 4
    margins = whole.scorer()(rows.x)
    np.testing.assert_array_equal(in_blocks.scorer()(rows.x), margins)
    assert margins[rows.positive].mean() > 0 > margins[~rows.positive].mean()


def test_a_cascade_ends_with_as_many_hard_rows_as_the_minority_has():
    rows = make_rows(2000, share=0.05)
    model, _, pool = run(partial(rounds.balance_cascade, stages=2), [rows])
    margins, left = Ensemble.mean(model.members[:1]).scorer()(rows.x), np.isin(rows.keys, pool.blocks[0].keys)
    assert left.sum() == 200
    assert margins[left & ~rows.positive].min() >= margins[~left].max()


def test_boosting_gives_each_member_adaboosts_say():
    rows = make_rows(2000, share=0.05)
    model, _, _ = run(METHODS[2], [rows])
    weight = np.ones(2000)
    for member, say in zip(model.members, model.weights, strict=True):
        wrong = (Ensemble.mean([member]).scorer()(rows.x) > 0) != rows.positive
        error = np.mean([np.average(wrong[part], weights=weight[part]) for part in (rows.positive, ~rows.positive)])
        assert say == pytest.approx(max(0, np.log((1 - error) / error)), abs=1e-6)
        weight *= np.exp(say * wrong)
