"""Fitting one member: a scikit-learn classifier, on rows that one process holds."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from imbal_spark._learning.bounds import robust_bounds
from imbal_spark._learning.ensemble import BALANCED_SMOOTHING, Member, Preprocessing, estimator_output
from imbal_spark._learning.export import to_member
from imbal_spark._learning.rows import RowBlock
from imbal_spark._utils.arrays import Floats, Ints
from imbal_spark._utils.params import ParamType
from imbal_spark.errors import DataError, ParameterError

ESTIMATOR = ParamType(
    "a scikit-learn classifier, such as DecisionTreeClassifier()",
    lambda value: hasattr(value, "get_params") and not isinstance(value, type) and is_classifier(value),
    clone,
    parse=None,
)

_TREE_MODELS = (
    DecisionTreeClassifier,
    RandomForestClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
)
_TREE_LIBRARIES = ("lightgbm", "xgboost", "catboost")

_SMALL_MEMBER_ROWS = 2000
"""A default member with fewer rows gets smaller trees, which trade detail for less overfitting."""

_SMALL_TREE_LEAVES = 8
"""The most leaves whose mask fits one byte, which `trees` scores most quickly."""

_LARGE_TREE_LEAVES = 16
"""The most leaves whose mask fits two bytes."""

_ROWS_PER_LEAF_SAMPLE = 50
"""A default leaf holds at least one in this many rows. scikit-learn's fixed 20 would leave a tiny member no split."""

_LEAF_SAMPLES_RANGE = (2, 10)
"""Within these bounds: no leaf is one row alone, and a large member can still isolate a small group."""

_TRIAL_SHAPE = (200, 8)
"""Rows and columns of the made-up data of a trial fit: enough for usual settings, and quick to fit."""


def default_estimator(n_rows: int) -> Any:
    """Histogram boosting with small trees, which grow with the rows that a member has."""
    return HistGradientBoostingClassifier(
        max_leaf_nodes=_SMALL_TREE_LEAVES if n_rows < _SMALL_MEMBER_ROWS else _LARGE_TREE_LEAVES,
        min_samples_leaf=int(np.clip(n_rows // _ROWS_PER_LEAF_SAMPLE, *_LEAF_SAMPLES_RANGE)),
        l2_regularization=1.0,
        early_stopping=False,
    )


@dataclass(frozen=True)
class MemberFitter:
    """How the members of an ensemble are fitted. It travels to the tasks."""

    estimator: Any
    """An unfitted scikit-learn classifier, or None for `default_estimator`."""
    seed: int
    weights_within_class: bool
    """Whether each class's weights are scaled to a mean of 1, so that they cannot upset a balanced draw."""

    def fit(self, rows: RowBlock, member_number: int) -> Member:
        """Fit a member. Its number gives it a seed of its own."""
        if rows.positive.all() or not rows.positive.any():
            raise DataError(
                "A member's training rows have one class only. The other class needs more rows, or more groups."
            )
        estimator = self._new_estimator(len(rows), member_number)
        weights = self._sample_weights(rows)
        fit_params = {} if weights is None else {_weight_parameter(estimator): weights}
        x = _fill_empty_columns(rows.x)
        if weights is not None and self.estimator is None:
            x = _round_to_quantiles(x, estimator.max_bins)

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)
                preprocessing = _fit_estimator(estimator, x, rows.positive.astype(int), fit_params)
        except (ValueError, TypeError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise ParameterError(
                f"{type(estimator).__name__} cannot be fitted: {reason}. Check its settings."
            ) from error

        # A fixed smoothing would swamp the probabilities of a class that is rarer than it.
        positive_share = float(np.average(rows.positive, weights=weights))
        smoothing = BALANCED_SMOOTHING * 2 * min(positive_share, 1 - positive_share)
        return replace(to_member(estimator, x, preprocessing), smoothing=smoothing)

    def is_exportable(self) -> bool:
        """Whether members can be saved as plain arrays, by a trial on a few made-up rows."""
        x = np.random.default_rng(0).random(_TRIAL_SHAPE)
        trial_rows = RowBlock.of(
            keys=np.arange(len(x)),
            x=x,
            positive=x[:, 0] + x[:, 1] > 1,
            weight=np.ones(len(x)),
            fold=np.zeros(len(x), np.int64),
            minority_is_positive=True,
        )
        try:
            return not self.fit(trial_rows, 0).pickled
        except ParameterError as error:
            if type(error.__cause__).__name__ == "InvalidParameterError":
                raise
            return True  # Its settings may suit only the real rows, and saving checks again.

    def _new_estimator(self, n_rows: int, member_number: int) -> Any:
        estimator = default_estimator(n_rows) if self.estimator is None else clone(self.estimator)
        seed = int(np.random.SeedSequence([self.seed, member_number]).generate_state(1)[0])
        seeds = {name: seed for name in estimator.get_params() if name.endswith("random_state")}
        estimator.set_params(**seeds)
        return estimator

    def _sample_weights(self, rows: RowBlock) -> Floats | None:
        """The weights with a mean of 1, or None if they would all be 1."""
        weights = rows.weight.copy()
        groups = [rows.positive, ~rows.positive] if self.weights_within_class else [np.ones(len(rows), bool)]
        if all(np.ptp(weights[group]) == 0 for group in groups):
            return None
        for group in groups:
            weights[group] /= weights[group].mean()
        return weights


def _weight_parameter(estimator: Any) -> str:
    """The name under which the estimator's `fit` takes weights."""
    parameter = "sample_weight"
    if isinstance(estimator, Pipeline):
        step_name, estimator = estimator.steps[-1]
        parameter = f"{step_name}__sample_weight"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ParameterError(
            f"{type(estimator).__name__} takes no weights, which weight_col, class weights and boosting need. "
            "Use another estimator."
        )
    return parameter


def _fill_empty_columns(x: Floats) -> Floats:
    """Give a constant to each feature without any value, which would have neither a median nor bounds."""
    is_missing = np.isnan(x)
    if not is_missing.any():
        return x
    return np.where(is_missing.all(axis=0), 0.0, x)


def _round_to_quantiles(x: Floats, n_bins: int) -> Floats:
    """Replace each value by the nearest of its column's `n_bins` quantiles.

    scikit-learn takes far longer to bin weighted rows than to fit them, unless a column has few values. Its splits then
    fall midway between two quantiles, and so divide the real values as they divide the rounded ones.
    """
    x = x.copy(order="F")
    for column in x.T:
        is_known = ~np.isnan(column)
        ranked = np.sort(column[is_known])
        if np.count_nonzero(np.diff(ranked)) >= n_bins:
            bin_centres = (np.arange(1, 2 * n_bins, 2) * len(ranked)) // (2 * n_bins)
            quantiles = np.unique(ranked[bin_centres])
            midpoints = (quantiles[:-1] + quantiles[1:]) / 2
            column[is_known] = quantiles[np.searchsorted(midpoints, column[is_known])]
    return x


def _fit_estimator(estimator: Any, x: Floats, y: Ints, fit_params: dict[str, Any]) -> Preprocessing:
    """Fit in place, on NaN if the estimator takes it and else on medians. Return what was done to the rows.

    Only a trial tells which, because scikit-learn's tags differ between releases and do not cover pipelines.
    """
    # Trees go by the order of values alone, so an extreme one does them no harm.
    keeping_nan = Preprocessing() if _is_tree_model(estimator) else Preprocessing(bounds=robust_bounds(x))
    has_nan = np.isnan(x).any()
    try:
        estimator.fit(keeping_nan.apply(x), y, **fit_params)
        if _can_score_nan(estimator, x.shape[1]):
            return keeping_nan
    except ValueError:
        if not has_nan:
            raise
    filling_nan = replace(keeping_nan, fill=np.nanmedian(x, axis=0))
    if has_nan:
        estimator.fit(filling_nan.apply(x), y, **fit_params)
    return filling_nan


def _is_tree_model(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        _, last_step = estimator.steps[-1]
        return _is_tree_model(last_step)
    library = type(estimator).__module__.partition(".")[0]
    return isinstance(estimator, _TREE_MODELS) or library in _TREE_LIBRARIES


def _can_score_nan(estimator: Any, n_features: int) -> bool:
    try:
        output = estimator_output(estimator, np.full((1, n_features), np.nan))
    except ValueError:
        return False
    return bool(np.isfinite(output).all())
