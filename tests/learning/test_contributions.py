"""Contributions against Shapley values by brute force, and against LightGBM's and XGBoost's own."""

from dataclasses import replace
from itertools import combinations
from math import factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logit
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.tree import DecisionTreeClassifier

from imbal_spark._features.encoder import FeatureEncoder, ModelFeature
from imbal_spark._learning.contributions import explain_log_odds
from imbal_spark._learning.ensemble import CalibratedEnsembles, Ensemble, Member, Preprocessing
from imbal_spark._learning.export import to_member
from imbal_spark._learning.sigmoid import Sigmoid
from imbal_spark._learning.trees import NODE

WIDTH = 5
ENCODER = FeatureEncoder([ModelFeature(f"x{number}", "number") for number in range(WIDTH)])
UNCALIBRATED = Sigmoid(1.0, 0.0)
FILLING = Preprocessing(fill=np.zeros(WIDTH))


def rows(seed, n_rows=600, gaps=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_rows, WIDTH))
    y = x[:, 0] * x[:, 1] + x[:, 2] + random.normal(size=n_rows) > 1
    return np.where(random.random(x.shape) < gaps, np.nan, x), y.astype(int)


def explainer_of(member, encoder=ENCODER):
    return explain_log_odds(Ensemble.mean([member]), UNCALIBRATED, encoder)


def output_knowing(nodes, row, known, position=0):
    """A tree of scikit-learn's histogram boosting, where an unknown feature divides the row as the training rows."""
    node = nodes[position]
    if node["is_leaf"]:
        return node["value"]
    left, right = (output_knowing(nodes, row, known, node[side]) for side in ("left", "right"))
    value = row[node["feature_idx"]]
    if node["feature_idx"] in known:
        return left if value <= node["num_threshold"] or (np.isnan(value) and node["missing_go_to_left"]) else right
    return (left * nodes[node["left"]]["count"] + right * nodes[node["right"]]["count"]) / node["count"]


def shapley_values(worth):
    values = np.zeros(WIDTH)
    for size in range(WIDTH):
        weight = factorial(size) * factorial(WIDTH - size - 1) / factorial(WIDTH)
        for known in map(set, combinations(range(WIDTH), size)):
            for feature in set(range(WIDTH)) - known:
                values[feature] += weight * (worth(known | {feature}) - worth(known))
    return values


@pytest.mark.parametrize("leaves", [2, 12, 64])
def test_small_trees_get_exact_shapley_values(leaves):
    x, y = rows(leaves, gaps=0.1)
    boosting = ensemble.HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=leaves, min_samples_leaf=2).fit(x, y)
    actual = explainer_of(to_member(boosting, x, Preprocessing())).contributions(x[:3])
    for row, contributions in zip(x, actual, strict=False):
        expected = shapley_values(
            lambda known, row=row: sum(output_knowing(tree.nodes, row, known) for (tree,) in boosting._predictors)
        )
        np.testing.assert_allclose(contributions, expected, atol=1e-12)


def as_nodes(tree):
    """A tree of LightGBM's dump as our nodes, and their covers."""
    queue, nodes, covers = [tree], [], []
    for node in queue:
        if "leaf_value" in node:
            nodes.append((-1, 0, 0, False, 0, node["leaf_value"]))
        else:
            nodes.append((node["split_feature"], len(queue), len(queue) + 1, False, node["threshold"], 0))
            queue += [node["left_child"], node["right_child"]]
        covers.append(node.get("leaf_count", 0))
    return np.array(nodes, NODE), np.array(covers, float)


def test_our_values_of_lightgbms_trees_are_lightgbms_own():
    lightgbm = pytest.importorskip("lightgbm")
    x, y = rows(0, 2000)
    boosting = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(x, y)
    trees, covers = zip(
        *(as_nodes(each["tree_structure"]) for each in boosting.booster_.dump_model()["tree_info"]), strict=True
    )
    expected = boosting.predict(x, pred_contrib=True)
    for member in (Member(False, trees=trees, covers=covers), to_member(boosting, x, Preprocessing())):
        explainer = explainer_of(member)
        np.testing.assert_allclose(explainer.contributions(x), expected[:, :-1], atol=1e-10)
        assert explainer.base_value == pytest.approx(expected[0, -1])


def test_a_linear_member_gets_its_coefficients_times_the_distance_from_the_mean():
    x, y = rows(0)
    linear = LogisticRegression().fit(x, y)
    actual = explainer_of(to_member(linear, x, FILLING)).contributions(x)
    np.testing.assert_allclose(actual, (x - x.mean(axis=0)) * linear.coef_, atol=1e-12)


def xgboost_classifier():
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1)


ESTIMATORS = {
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=5),
    "adaboost": lambda: ensemble.AdaBoostClassifier(n_estimators=5),
    "deep forest": lambda: ensemble.RandomForestClassifier(3),
    "tree": lambda: DecisionTreeClassifier(max_depth=4),
    "leaf": lambda: DecisionTreeClassifier(min_samples_split=10_000),
    "linear": LogisticRegression,
    "pickled": MultinomialNB,
    "xgboost": xgboost_classifier,
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("votes", [False, True])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_contributions_and_the_base_value_add_up_to_the_log_odds(name, votes, is_sparse):
    x, y = rows(1, 1500)
    x = sparse.csr_matrix(x.clip(0)) if is_sparse else x.clip(0)
    preprocessing = Preprocessing() if name == "xgboost" else FILLING
    members = [to_member(ESTIMATORS[name]().fit(x[start::2], y[start::2]), x, preprocessing) for start in (0, 1)]
    assert bool(members[0].pickled) == (name == "pickled")
    together = Ensemble(members, [1.0, 3.0], votes)
    sigmoid = Sigmoid(0.7, -2.0)
    inputs = [ModelFeature("pair", "array", size=2), ModelFeature("triple", "array", size=3)]
    explainer = explain_log_odds(together, sigmoid, FeatureEncoder(inputs, sparse_row_values=3 if is_sparse else None))

    contributions = explainer.contributions(x)
    log_odds = logit(CalibratedEnsembles([together], [sigmoid]).scorer()(x))
    tolerance = 1e-2 if name == "xgboost" and votes else 1e-5 if name == "xgboost" else 1e-9  # It works in float32.
    np.testing.assert_allclose(contributions.sum(axis=1) + explainer.base_value, log_odds, atol=tolerance)
    assert explainer.contributions(x[:0]).shape == (0, 2)


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(random_state=0), GaussianNB()])
def test_the_feature_that_tells_the_label_comes_first_in_deep_trees_and_pickles(estimator):
    x, _ = rows(2, 3000)
    y = x[:, 3] + np.random.default_rng(0).normal(size=3000) / 2 > 1
    contributions = explainer_of(to_member(estimator.fit(x, y), x, FILLING)).contributions(x[x[:, 3] > 1.8])
    assert contributions.mean(axis=0).argmax() == 3


X, Y = rows(3, gaps=0.1)
BOOSTED = to_member(ensemble.HistGradientBoostingClassifier(max_iter=5).fit(X, Y), X, Preprocessing())


@given(st.lists(st.integers(0, len(X) - 1), min_size=1, max_size=30), st.booleans())
def test_a_rows_contributions_do_not_depend_on_its_batch(batch, has_covers):
    explainer = explainer_of(BOOSTED if has_covers else replace(BOOSTED, covers=()))
    np.testing.assert_allclose(explainer.contributions(X[batch])[:1], explainer.contributions(X[batch[:1]]), atol=1e-13)
