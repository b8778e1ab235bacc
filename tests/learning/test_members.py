"""Fitting and exporting members, scoring trees, calibration and draws, all without a JVM."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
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
from imbal_spark._learning.bounds import robust_bounds
from imbal_spark._learning.ensemble import Ensemble, estimator_output
from imbal_spark._learning.export import to_member
from imbal_spark._learning.member import MemberFitter, _fit_estimator, _round_to_quantiles
from imbal_spark._learning.rows import Draw
from imbal_spark._learning.sigmoid import fit_sigmoid, round_margins
from imbal_spark._spark.pool import MemoryPool
from tests.learning.rows import make_rows


def fit_member(estimator, rows, weighting="overall"):
    return MemberFitter(estimator, 0, weighting).fit(rows, 0)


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
    rows = make_rows()
    x = make_rows(3000, seed=1).x
    preprocessing = _fit_estimator(estimator, rows.x, rows.positive, {})
    member = to_member(estimator, rows.x, preprocessing)
    assert bool(member.pickled) == isinstance(estimator, GaussianNB)
    if member.trees:  # values at and beside each threshold
        splits = np.concatenate(member.trees)
        splits = splits[(splits["feature"] >= 0) & np.isfinite(splits["threshold"])][:500]
        for row, step in enumerate((0, -1, 1)):
            x[3 * np.arange(len(splits)) + row, splits["feature"]] = splits["threshold"] + step * np.spacing(
                splits["threshold"]
            )
    expected = estimator_output(estimator, preprocessing.apply(x))
    np.testing.assert_allclose(member.output_function()(x), expected, atol=1e-9)
    for votes in (False, True):
        score = Ensemble([member, member], [1, 3], votes=votes).scorer()
        clear = np.abs(member.to_margin(expected, as_vote=False)) > 1e-9
        np.testing.assert_allclose(score(x)[clear], member.to_margin(expected, as_vote=votes)[clear], atol=1e-9)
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
    margin = Ensemble.mean([fit_member(estimator, replace(rows, x=x))]).scorer()(x)
    np.testing.assert_array_equal(margin > 0, rows.positive)


@pytest.mark.parametrize("has_gaps", [False, True])
def test_an_estimator_that_refuses_nan_gets_medians(has_gaps):
    rows = make_rows()
    rows = rows if has_gaps else replace(rows, x=np.nan_to_num(rows.x))
    output = fit_member(LogisticRegression(), rows).output_function()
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
    clean = fit_member(estimator, rows).output_function()
    odd = fit_member(estimator, replace(rows, x=x)).output_function()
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
    margin = Ensemble.mean([fit_member(GaussianNB(), rows)]).scorer()(rows.x)
    np.testing.assert_allclose(margin[p > 0.0005], logit(p[p > 0.0005]), atol=0.1)


def test_weights_reach_the_estimator_or_are_refused():
    rows = make_rows()
    heavy = replace(rows, weight=np.where(rows.positive, 9.0, 1.0))
    plain = fit_member(LogisticRegression(), rows).bias
    weighted = fit_member(LogisticRegression(), heavy).bias
    assert weighted - plain == pytest.approx(np.log(9), abs=0.4)
    assert fit_member(LogisticRegression(), heavy, "within_class").bias == plain
    with pytest.raises(ParameterError, match="KNeighborsClassifier takes no weights"):
        fit_member(KNeighborsClassifier(), heavy)


def test_weighted_default_members_score_real_values_as_the_quantiles_that_they_were_fitted_on():
    rows = make_rows()
    x = np.column_stack([rows.x, rows.positive ^ (np.arange(len(rows.x)) % 3 == 0)])
    x[::7, 0] = np.nan
    rounded = _round_to_quantiles(x, 255)
    assert len(np.unique(x[:, 0])) > 256 >= len(np.unique(rounded[:, 0]))
    np.testing.assert_array_equal(rounded[:, -1], x[:, -1])
    output = fit_member(None, replace(rows, x=x, weight=1.0 + 8 * rows.positive)).output_function()
    np.testing.assert_array_equal(output(x), output(rounded))


def test_the_sigmoid_recovers_the_true_one():
    random = np.random.default_rng(0)
    margins = random.normal(5, 3, 200_000)
    positive = random.random(len(margins)) < expit(0.7 * margins - 9)
    ones = np.ones(len(margins))
    assert fit_sigmoid(round_margins(margins), positive, ones, ones) == pytest.approx((0.7, -9), rel=0.03)


@given(st.sampled_from([-3, 0, 1, 1000]), st.sampled_from([0, 1e-6, 1, 1e6]), st.integers(0, 99))
def test_the_sigmoid_increases_and_keeps_the_base_rate(signal, scale, seed):
    positive = np.arange(1000) < 20
    ones = np.ones(1000)
    margins = (np.random.default_rng(seed).normal(size=1000) + signal * positive) * scale + 3
    slope, intercept = fit_sigmoid(margins, positive, ones, ones)
    assert slope > 0
    assert expit(slope * margins + intercept).mean() == pytest.approx(0.02, rel=0.01)


def test_a_draw_is_exact_in_each_stratum():
    rows = make_rows(5000)
    sizes = np.array([3500, 1500])
    wanted = np.array([40, 1500])
    draw = Draw(lambda block: block.class_index, sizes, wanted, stream=0)
    drawn = MemoryPool([rows]).gather_in_task(draw.candidates, draw.choose)
    assert np.bincount(drawn.positive).tolist() == [40, 1500]
    assert len(set(drawn.keys)) == 1540
