"""From a fitted scikit-learn classifier to plain arrays, checked against the classifier itself."""

import pickle
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from imbal_spark._learning.ensemble import Member, Preparation, gives_probability, output_of
from imbal_spark._learning.trees import NODE
from imbal_spark._utils.arrays import Floats

_CHECKED_ROWS = 200


def to_member(estimator: Any, x: Floats, prepare: Preparation) -> Member:
    """`estimator`, which was fitted on `prepare(x)`, as arrays; or pickled if arrays do not match it."""
    probe = x[:: len(x) // _CHECKED_ROWS + 1]
    gaps = np.random.default_rng(0).random(probe.shape) < 0.1
    probe = np.vstack([probe, np.where(gaps, np.nan, probe)])
    expected = output_of(estimator, prepare(probe))
    try:
        member = _export(estimator, prepare)
    except (AttributeError, KeyError, ValueError):
        member = None  # another release of scikit-learn may keep its trees elsewhere
    if member is not None:
        ours = member.output()(probe)
        if isinstance(estimator, ensemble.GradientBoostingClassifier):
            start = float(expected[0] - ours[0])
            member, ours = replace(member, bias=start), ours + start
        if np.allclose(ours, expected, rtol=1e-7, atol=1e-7):
            return member
    return Member(gives_probability(estimator), prepare=prepare, pickled=pickle.dumps(estimator))


def _export(estimator: Any, prepare: Preparation) -> Member | None:
    # Trees need no bounds: all their thresholds lie within them.
    fill = prepare.fill
    if isinstance(estimator, ensemble.HistGradientBoostingClassifier):
        trees = [_histogram_tree(predictor.nodes) for (predictor,) in estimator._predictors]
        return Member(False, float(np.ravel(estimator._baseline_prediction)[0]), trees)
    if isinstance(estimator, ensemble.GradientBoostingClassifier):
        rate, stages = estimator.learning_rate, estimator.estimators_[:, 0]
        return Member(False, trees=[_tree(stage, rate * stage.tree_.value[:, 0, 0], fill) for stage in stages])
    if isinstance(estimator, ensemble.AdaBoostClassifier):
        return Member(False, trees=_adaboost_trees(estimator, fill))
    if isinstance(estimator, DecisionTreeClassifier | ensemble.RandomForestClassifier | ensemble.ExtraTreesClassifier):
        forest = getattr(estimator, "estimators_", [estimator])
        return Member(True, trees=[_tree(tree, _probability(tree) / len(forest), fill) for tree in forest])
    return _linear(estimator, prepare)


def _linear(estimator: Any, prepare: Preparation) -> Member | None:
    """A linear model, alone or after a StandardScaler."""
    *scalers, model = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    if gives_probability(model) or not all(isinstance(scaler, StandardScaler) for scaler in scalers):
        return None
    coefficients, bias = np.ravel(model.coef_).astype(float), float(np.ravel(model.intercept_)[0])
    for scaler in reversed(scalers):
        coefficients = coefficients / (scaler.scale_ if scaler.with_std else 1)
        bias -= float(coefficients @ scaler.mean_) if scaler.with_mean else 0
    return Member(False, bias, coefficients=coefficients, prepare=prepare)


def _adaboost_trees(estimator: Any, fill: Floats) -> list[np.ndarray]:
    trees, total = [], estimator.estimator_weights_.sum()
    for tree, weight in zip(estimator.estimators_, estimator.estimator_weights_, strict=False):
        p, tiny = _probability(tree), np.finfo(float).eps
        if getattr(estimator, "algorithm", None) == "SAMME.R":
            value = np.log(np.maximum(p, tiny) / np.maximum(1 - p, tiny))
        else:
            value = np.where(p > 0.5, 2.0, -2.0) * weight
        trees.append(_tree(tree, value / total, fill))
    return trees


def _probability(tree: Any) -> Floats:
    counts = tree.tree_.value[:, 0]
    return counts[:, 1] / counts.sum(axis=1)


def _tree(estimator: Any, values: Floats, fill: Floats) -> np.ndarray:
    tree = estimator.tree_
    nodes = np.zeros(tree.node_count, NODE)
    nodes["feature"], nodes["left"], nodes["right"] = (
        np.maximum(tree.feature, -1),
        tree.children_left,
        tree.children_right,
    )
    # These trees round a value to float32 first. The threshold moves to the last double that still goes left.
    below = tree.threshold.astype(np.float32)
    below = np.where(below > tree.threshold, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
    nodes["threshold"] = np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
    nodes["missing_left"] = fill[nodes["feature"]] <= nodes["threshold"] if fill.size else tree.missing_go_to_left
    nodes["value"] = values
    return nodes


def _histogram_tree(source: np.ndarray) -> np.ndarray:
    nodes = np.zeros(len(source), NODE)
    nodes["feature"] = np.where(source["is_leaf"], -1, source["feature_idx"])
    names = {"left": "left", "right": "right", "missing_left": "missing_go_to_left", "threshold": "num_threshold"}
    for ours, theirs in (names | {"value": "value"}).items():
        nodes[ours] = source[theirs]
    if source["is_categorical"].any():
        raise ValueError("a split on a set of categories has no threshold")
    return nodes
