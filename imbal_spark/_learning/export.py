"""From a fitted scikit-learn classifier to plain arrays.

Arrays score quickly, load without running code, and do not depend on the release of scikit-learn. Reading them needs
some of its private attributes, so every export is checked against the classifier itself.
"""

import pickle
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from imbal_spark._learning import boosters
from imbal_spark._learning.balanced_forest import BalancedForest
from imbal_spark._learning.ensemble import Member, Preprocessing, estimator_output, outputs_probability
from imbal_spark._learning.trees import NODE
from imbal_spark._utils.arrays import Floats, Matrix

FORESTS = (DecisionTreeClassifier, ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier, BalancedForest)
"""The estimators whose probability is the mean of their trees' probabilities."""

_PROBE_ROWS = 200
"""Training rows on which an export is checked. A misread layout shows in most rows, and these cost little to score."""

_PROBE_MISSING_SHARE = 0.1
"""The probe rows are scored again with this share of their values missing, which tests the routes of NaN."""

_TOLERANCE = 1e-7
"""Allows for sums that are taken in another order, but not for a row that ends in another leaf."""


def to_member(estimator: Any, x: Matrix, preprocessing: Preprocessing) -> Member:
    """Turn `estimator`, which was fitted on the preprocessed `x`, into plain data. Pickle it if that does not match."""
    probe = _probe_rows(x)
    if library := boosters.library_of(estimator):
        booster = Member(is_probability=False, booster=boosters.save_booster(estimator), library=library)
        if _agree(booster.output_function()(probe), boosters.own_margins(estimator, preprocessing.apply(probe))):
            return booster
    expected = estimator_output(estimator, preprocessing.apply(probe))
    try:
        member = _export(estimator, preprocessing)
    except (AttributeError, KeyError, ValueError):
        member = None  # It is of another kind, or this release of scikit-learn keeps its trees elsewhere.
    if member is not None:
        actual = member.output_function()(probe)
        if isinstance(estimator, ensemble.GradientBoostingClassifier):
            # No attribute holds its initial prediction, so that is read from the difference.
            member = replace(member, bias=float(expected[0] - actual[0]))
            actual = actual + member.bias
        if _agree(actual, expected):
            return member if member.trees else _with_center(member, x)
    pickled = Member(outputs_probability(estimator), preprocessing=preprocessing, pickled=pickle.dumps(estimator))
    return _with_center(pickled, x)


def _with_center(member: Member, x: Matrix) -> Member:
    """A sparse row is explained against the empty one, so a member of sparse rows needs no center."""
    if sparse.issparse(x):
        return member
    return replace(member, center=np.nanmean(member.preprocessing.apply(x), axis=0))


def _agree(actual: Floats, expected: Floats) -> bool:
    return np.allclose(actual, expected, rtol=_TOLERANCE, atol=_TOLERANCE)


def _probe_rows(x: Matrix) -> Matrix:
    rows = x[:: x.shape[0] // _PROBE_ROWS + 1]
    with_gaps = rows.copy()
    values = with_gaps.data if sparse.issparse(x) else with_gaps
    values[np.random.default_rng(0).random(values.shape) < _PROBE_MISSING_SHARE] = np.nan
    return sparse.vstack([rows, with_gaps], format="csr") if sparse.issparse(x) else np.vstack([rows, with_gaps])


def _export(estimator: Any, preprocessing: Preprocessing) -> Member | None:
    # Trees need no preprocessing. Their thresholds lie within the bounds, and NaN is routed where its fill would go.
    fill = preprocessing.fill
    if isinstance(estimator, ensemble.HistGradientBoostingClassifier):
        return _export_histogram_boosting(estimator)
    if isinstance(estimator, ensemble.GradientBoostingClassifier):
        return _export_gradient_boosting(estimator, fill)
    if isinstance(estimator, ensemble.AdaBoostClassifier):
        return _export_adaboost(estimator, fill)
    if isinstance(estimator, FORESTS):
        return _export_forest(estimator, fill)
    return _export_linear(estimator, preprocessing)


def _export_histogram_boosting(estimator: Any) -> Member:
    trees = [_histogram_tree_nodes(predictor.nodes) for (predictor,) in estimator._predictors]
    covers = [predictor.nodes["count"].astype(float) for (predictor,) in estimator._predictors]
    bias = float(np.ravel(estimator._baseline_prediction)[0])
    return Member(is_probability=False, bias=bias, trees=trees, covers=covers)


def _export_gradient_boosting(estimator: Any, fill: Floats) -> Member:
    trees = [
        _tree_nodes(stage, estimator.learning_rate * stage.tree_.value[:, 0, 0], fill)
        for stage in estimator.estimators_[:, 0]
    ]
    return Member(is_probability=False, trees=trees, covers=_covers(estimator.estimators_[:, 0]))


def _export_adaboost(estimator: Any, fill: Floats) -> Member:
    total_weight = estimator.estimator_weights_.sum()
    epsilon = np.finfo(float).eps
    trees = []
    # If boosting stopped early, there are fewer trees than weights.
    for tree, weight in zip(estimator.estimators_, estimator.estimator_weights_, strict=False):
        probability = _node_probabilities(tree)
        if getattr(estimator, "algorithm", None) == "SAMME.R":
            values = np.log(np.maximum(probability, epsilon) / np.maximum(1 - probability, epsilon))
        else:
            # A vote counts for one class and against the other, so it moves their difference by twice its weight.
            values = np.where(probability > 0.5, 2.0, -2.0) * weight
        trees.append(_tree_nodes(tree, values / total_weight, fill))
    return Member(is_probability=False, trees=trees, covers=_covers(estimator.estimators_))


def _export_forest(estimator: Any, fill: Floats) -> Member:
    """A single tree is a forest of one."""
    forest = getattr(estimator, "estimators_", [estimator])
    trees = [_tree_nodes(tree, _node_probabilities(tree) / len(forest), fill) for tree in forest]
    return Member(is_probability=True, trees=trees, covers=_covers(forest))


def _export_linear(estimator: Any, preprocessing: Preprocessing) -> Member | None:
    """A linear model, alone or after a StandardScaler, whose scaling is folded into the coefficients."""
    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    *scalers, model = steps
    if outputs_probability(model) or not all(isinstance(scaler, StandardScaler) for scaler in scalers):
        return None
    coefficients = np.ravel(model.coef_).astype(float)
    bias = float(np.ravel(model.intercept_)[0])
    for scaler in reversed(scalers):
        if scaler.with_std:
            coefficients = coefficients / scaler.scale_
        if scaler.with_mean:
            bias -= float(coefficients @ scaler.mean_)
    return Member(is_probability=False, bias=bias, coefficients=coefficients, preprocessing=preprocessing)


def _covers(trees: Iterable[Any]) -> list[Floats]:
    return [tree.tree_.weighted_n_node_samples.copy() for tree in trees]


def _node_probabilities(estimator: Any) -> Floats:
    class_weights = estimator.tree_.value[:, 0]
    return class_weights[:, 1] / class_weights.sum(axis=1)


def _tree_nodes(estimator: Any, values: Floats, fill: Floats) -> np.ndarray:
    tree = estimator.tree_
    nodes = np.zeros(tree.node_count, NODE)
    nodes["feature"] = np.maximum(tree.feature, -1)
    nodes["left"] = tree.children_left
    nodes["right"] = tree.children_right
    nodes["threshold"] = _thresholds_for_doubles(tree.threshold)
    nodes["value"] = values
    if fill.size:
        nodes["missing_left"] = fill[nodes["feature"]] <= nodes["threshold"]
    else:
        nodes["missing_left"] = tree.missing_go_to_left
    return nodes


def _thresholds_for_doubles(thresholds: Floats) -> Floats:
    """The last double that still goes left, in a tree that rounds each value to float32 before it compares."""
    nearest = thresholds.astype(np.float32)
    last_left = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    first_right = np.nextafter(last_left, np.float32(np.inf))
    midpoint = (last_left.astype(float) + first_right) / 2
    midpoint_goes_right = midpoint.astype(np.float32) > last_left
    return np.where(midpoint_goes_right, np.nextafter(midpoint, -np.inf), midpoint)


def _histogram_tree_nodes(source: np.ndarray) -> np.ndarray:
    if source["is_categorical"].any():
        raise ValueError("a split on a set of categories has no threshold")
    nodes = np.zeros(len(source), NODE)
    nodes["feature"] = np.where(source["is_leaf"], -1, source["feature_idx"])
    nodes["left"] = source["left"]
    nodes["right"] = source["right"]
    nodes["missing_left"] = source["missing_go_to_left"]
    nodes["threshold"] = source["num_threshold"]
    nodes["value"] = source["value"]
    return nodes
