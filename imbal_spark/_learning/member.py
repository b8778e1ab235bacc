"""Fitting one member: a scikit-learn classifier, on rows that one process holds."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from imbal_spark._learning import boosters, early_stopping
from imbal_spark._learning.bounds import column_medians, robust_bounds
from imbal_spark._learning.early_stopping import HeldOutRows
from imbal_spark._learning.ensemble import BALANCED_SMOOTHING, Member, Preprocessing, estimator_output
from imbal_spark._learning.export import FORESTS, to_member
from imbal_spark._learning.rows import RowBlock
from imbal_spark._utils.arrays import Floats, Ints, Matrix
from imbal_spark._utils.estimators import clone_with_seed
from imbal_spark._utils.params import ParamType
from imbal_spark.errors import DataError, ParameterError

ESTIMATOR = ParamType(
    "a scikit-learn classifier, such as DecisionTreeClassifier()",
    lambda value: hasattr(value, "get_params") and not isinstance(value, type) and is_classifier(value),
    clone,
    parse=None,
)

Weighting = Literal["within_class", "overall", "by_smaller_class"]
"""Which rows' weights are scaled to a mean of 1. Each class's, so that they cannot upset a balanced draw; those of all
rows; or those of the smaller class, so that a weighted draw is regularised as all the rows that it stands for are."""

_TREE_MODELS = (*FORESTS, GradientBoostingClassifier, HistGradientBoostingClassifier)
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

_STOPPED_SETTINGS = {"learning_rate": 0.08, "max_leaf_nodes": 12, "l2_regularization": 3.0}
"""Chosen by average precision on real tables, which docs/benchmarks.md names."""

_FEATURE_SHARE = 0.4
"""A split chooses among this share of the features, which makes the members differ and so their mean better."""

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


def default_stopped_estimator(n_rows: int) -> Any:
    """The same for a member that stops early. It can afford small steps, as it takes as many as it needs."""
    estimator = default_estimator(n_rows).set_params(**_STOPPED_SETTINGS)
    if "max_features" in estimator.get_params():  # from scikit-learn 1.4 on
        estimator.set_params(max_features=_FEATURE_SHARE)
    return estimator


@dataclass(frozen=True)
class MemberFitter:
    """How the members of an ensemble are fitted. It travels to the tasks."""

    estimator: Any
    """An unfitted scikit-learn classifier, or None for `default_estimator`."""
    seed: int
    weighting: Weighting

    def fit(self, rows: RowBlock, member_number: int, held_out: RowBlock | None = None) -> Member:
        """Fit a member to rows of two classes. Its number gives it a seed, and a booster stops early on `held_out`."""
        if rows.positive.all() or not rows.positive.any():
            raise DataError(
                "A member's training rows have one class only. The other class needs more rows, or more groups."
            )
        estimator = self._new_estimator(len(rows), member_number, stops_early=held_out is not None)
        weights = self._sample_weights(rows)
        fit_params = {} if weights is None else {_weight_parameter(estimator): weights}
        x = _fill_empty_columns(rows.x)
        if self.estimator is None and (weights is not None or held_out is not None):
            x = _round_to_quantiles(x, estimator.max_bins)
        positive_share = float(np.average(rows.positive, weights=weights))
        stopping_rows = _with_class_shares(held_out, positive_share)

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)
                member = self._fit_and_export(estimator, x, rows.class_index, fit_params, stopping_rows)
        except (ValueError, TypeError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise ParameterError(
                f"{type(estimator).__name__} cannot be fitted: {reason}. Check its settings."
            ) from error

        # A fixed smoothing would swamp the probabilities of a class that is rarer than it.
        return replace(member, smoothing=BALANCED_SMOOTHING * 2 * min(positive_share, 1 - positive_share))

    def is_exportable(self) -> bool:
        """Whether members can be saved as plain data, by a trial on a few made-up rows."""
        try:
            return not self.fit(_trial_rows(), 0).pickled
        except ParameterError as error:
            if type(error.__cause__).__name__ == "InvalidParameterError":
                raise
            return True  # Its settings may suit only the real rows, and saving checks again.

    def takes_weights(self) -> bool:
        return self.estimator is None or has_fit_parameter(_last_step(self.estimator), "sample_weight")

    def takes_sparse(self) -> bool:
        """Whether members can be fitted on a sparse matrix, by such a trial. The default members cannot."""
        if self.estimator is None:
            return False
        rows = _trial_rows()
        try:
            self.fit(replace(rows, x=sparse.csr_matrix(rows.x)), 0)
        except ParameterError:
            return False
        return True

    def _fit_and_export(
        self, estimator: Any, x: Matrix, y: Ints, fit_params: dict[str, Any], held_out: HeldOutRows | None
    ) -> Member:
        if held_out and boosters.library_of(estimator):
            y_held_out = held_out.positive.astype(np.int64)
            fit_params |= boosters.stop_early_on(
                estimator, held_out.x, y_held_out, held_out.weight, early_stopping.PATIENCE
            )
        preprocessing = _fit_estimator(estimator, x, y, fit_params)
        if not held_out or not early_stopping.has_rounds(estimator):
            return to_member(estimator, x, preprocessing)

        if self.estimator is None:
            n_rounds = early_stopping.boost_while_gaining(estimator, x, y, fit_params, held_out)
        else:
            n_rounds = early_stopping.best_round(estimator, preprocessing.apply(held_out.x), held_out)
        member = to_member(estimator, x, preprocessing)
        return replace(member, trees=member.trees[:n_rounds], covers=member.covers[:n_rounds])

    def _new_estimator(self, n_rows: int, member_number: int, *, stops_early: bool) -> Any:
        if self.estimator is not None:
            estimator = self.estimator
        else:
            estimator = default_stopped_estimator(n_rows) if stops_early else default_estimator(n_rows)
        estimator = clone_with_seed(estimator, self.seed, member_number)
        boosters.suit_to_a_task(estimator)
        return estimator

    def _sample_weights(self, rows: RowBlock) -> Floats | None:
        """The weights as `weighting` scales them, or None if they would all be 1."""
        weights = rows.weight.copy()
        classes = [rows.positive, ~rows.positive]
        groups = classes if self.weighting == "within_class" else [np.ones(len(rows), bool)]
        if all(np.ptp(weights[group]) == 0 for group in groups):
            return None
        if self.weighting == "by_smaller_class":
            return weights / weights[min(classes, key=np.count_nonzero)].mean()
        for group in groups:
            weights[group] /= weights[group].mean()
        return weights


def _trial_rows() -> RowBlock:
    x = np.random.default_rng(0).random(_TRIAL_SHAPE)
    return RowBlock.of(
        keys=np.arange(len(x)),
        x=x,
        class_index=(x[:, 0] + x[:, 1] > 1).astype(np.int64),
        weight=np.ones(len(x)),
        fold=np.zeros(len(x), np.int64),
        majority_index=0,
    )


def _with_class_shares(held_out: RowBlock | None, positive_share: float) -> HeldOutRows | None:
    """The held-out rows, weighted to the class shares that the member learns. None if they lack a class."""
    if held_out is None or held_out.positive.all() or not held_out.positive.any():
        return None
    class_weights = np.bincount(held_out.class_index, held_out.weight)
    factors = len(held_out) * np.array([1 - positive_share, positive_share]) / class_weights
    return HeldOutRows(held_out.x, held_out.positive, held_out.weight * factors[held_out.class_index])


def _weight_parameter(estimator: Any) -> str:
    """The name under which the estimator's `fit` takes weights."""
    parameter = "sample_weight"
    if isinstance(estimator, Pipeline):
        step_name, estimator = estimator.steps[-1]
        parameter = f"{step_name}__sample_weight"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ParameterError(
            f"{type(estimator).__name__} takes no weights, which weight_col, weighting samplers and RUSBoost need. "
            "Use another estimator."
        )
    return parameter


def _fill_empty_columns(x: Matrix) -> Matrix:
    """Give a constant to each feature without any value, which would have neither a median nor bounds."""
    if sparse.issparse(x):
        return x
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


def _fit_estimator(estimator: Any, x: Matrix, y: Ints, fit_params: dict[str, Any]) -> Preprocessing:
    """Fit in place, on NaN if the estimator takes it and else on medians. Return what was done to the rows.

    Only a trial tells which, because scikit-learn's tags differ between releases and do not cover pipelines.
    """
    # Trees go by the order of values alone, so an extreme one does them no harm.
    keeping_nan = Preprocessing() if _is_tree_model(estimator) else Preprocessing(bounds=robust_bounds(x))
    has_nan = np.isnan(x.data if sparse.issparse(x) else x).any()
    try:
        estimator.fit(keeping_nan.apply(x), y, **fit_params)
        if _can_score_nan(estimator, x):
            return keeping_nan
    except ValueError:
        if not has_nan:
            raise
    filling_nan = replace(keeping_nan, fill=column_medians(x))
    if has_nan:
        estimator.fit(filling_nan.apply(x), y, **fit_params)
    return filling_nan


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def _is_tree_model(estimator: Any) -> bool:
    estimator = _last_step(estimator)
    library = type(estimator).__module__.partition(".")[0]
    return isinstance(estimator, _TREE_MODELS) or library in _TREE_LIBRARIES


def _can_score_nan(estimator: Any, x: Matrix) -> bool:
    gaps = np.full((1, x.shape[1]), np.nan)
    try:
        output = estimator_output(estimator, sparse.csr_matrix(gaps) if sparse.issparse(x) else gaps)
    except ValueError:
        return False
    return bool(np.isfinite(output).all())
