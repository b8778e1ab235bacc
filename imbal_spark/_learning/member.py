"""Fitting one member."""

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
from imbal_spark._learning.ensemble import BALANCED_SMOOTHING, Member, Preparation, output_of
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


def default_estimator(rows: int) -> Any:
    """Histogram boosting with small trees, which grow with the rows that a member has."""
    return HistGradientBoostingClassifier(
        max_leaf_nodes=8 if rows < 2000 else 16,
        min_samples_leaf=int(np.clip(rows // 50, 2, 10)),
        l2_regularization=1.0,
        early_stopping=False,
    )


def _snapped(x: Floats, bins: int) -> Floats:
    """Each value as the nearest of its column's quantiles, since scikit-learn takes far longer to bin weighted rows
    than to fit them. Its splits then fall midway between two quantiles, and so divide the real values alike.
    """
    x = x.copy(order="F")
    for column in x.T:
        known = ~np.isnan(column)
        ranked = np.sort(column[known])
        if np.count_nonzero(np.diff(ranked)) >= bins:
            marks = np.unique(ranked[(np.arange(1, 2 * bins, 2) * len(ranked)) // (2 * bins)])
            column[known] = marks[np.searchsorted((marks[:-1] + marks[1:]) / 2, column[known])]
    return x


def _is_tree_model(estimator: Any) -> bool:
    """Trees go by the order of values alone, so an extreme one does them no harm."""
    if isinstance(estimator, Pipeline):
        return _is_tree_model(estimator.steps[-1][1])
    return isinstance(estimator, _TREE_MODELS) or type(estimator).__module__.partition(".")[0] in _TREE_LIBRARIES


def _fit_estimator(estimator: Any, x: Floats, y: Ints, weights: dict[str, Any]) -> Preparation:
    """Fit in place, on NaN if the estimator takes it and else on medians. Returns what was done to the rows.

    A trial tells, because tags differ between releases of scikit-learn, and do not cover pipelines.
    """
    with_nan = Preparation() if _is_tree_model(estimator) else Preparation(bounds=robust_bounds(x))
    has_gaps = np.isnan(x).any()
    try:
        estimator.fit(with_nan(x), y, **weights)
        if _scores_nan(estimator, x.shape[1]):
            return with_nan
    except ValueError:
        if not has_gaps:
            raise
    with_medians = replace(with_nan, fill=np.nanmedian(x, axis=0))
    if has_gaps:
        estimator.fit(with_medians(x), y, **weights)
    return with_medians


def _scores_nan(estimator: Any, width: int) -> bool:
    try:
        return bool(np.isfinite(output_of(estimator, np.full((1, width), np.nan))).all())
    except ValueError:
        return False


@dataclass(frozen=True)
class MemberFitter:
    """How members are made. With `balance`, weights count within a class only: each class keeps a mean of 1."""

    estimator: Any
    seed: int
    balance: bool

    def fit(self, rows: RowBlock, number: int) -> Member:
        if rows.positive.all() or not rows.positive.any():
            raise DataError(
                "A member's training rows have one class only. The other class needs more rows, or more groups."
            )
        estimator = default_estimator(len(rows.keys)) if self.estimator is None else clone(self.estimator)
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])
        estimator.set_params(**{name: seed for name in estimator.get_params() if name.endswith("random_state")})
        x, gaps = rows.x, np.isnan(rows.x)
        # A feature without any value gets a constant.
        x = np.where(gaps.all(axis=0), 0.0, x) if gaps.any() else x
        weights = self._weights(estimator, rows)
        x = _snapped(x, estimator.max_bins) if weights and self.estimator is None else x
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)
                prepare = _fit_estimator(estimator, x, rows.positive.astype(int), weights)
        except (ValueError, TypeError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise ParameterError(
                f"{type(estimator).__name__} cannot be fitted: {reason}. Check its settings."
            ) from error
        # A fixed smoothing would swamp the probabilities of a class that is rarer than it.
        share = float(np.average(rows.positive, weights=next(iter(weights.values()), None)))
        return replace(to_member(estimator, x, prepare), smoothing=BALANCED_SMOOTHING * 2 * min(share, 1 - share))

    def is_exportable(self) -> bool:
        """Whether members can be saved as plain arrays, by a trial on a few made-up rows."""
        x, zeros = np.random.default_rng(0).random((200, 8)), np.zeros(200)
        trial = RowBlock(np.arange(200), x, x[:, 0] + x[:, 1] > 1, zeros + 1, zeros.astype(int), zeros, zeros)
        try:
            return not self.fit(trial, 0).pickled
        except ParameterError as error:
            if type(error.__cause__).__name__ == "InvalidParameterError":
                raise
            return True  # its settings may suit only the real rows, and saving checks again

    def _weights(self, estimator: Any, rows: RowBlock) -> dict[str, Any]:
        weight = rows.weight.copy()
        parts = (rows.positive, ~rows.positive) if self.balance else (np.ones(len(weight), bool),)
        if all(np.ptp(weight[part]) == 0 for part in parts):
            return {}
        for part in parts:
            weight[part] /= weight[part].mean()
        name, last = estimator.steps[-1] if isinstance(estimator, Pipeline) else (None, estimator)
        if not has_fit_parameter(last, "sample_weight"):
            raise ParameterError(
                f"{type(last).__name__} takes no weights, which weight_col, class weights and boosting need. "
                "Use another estimator."
            )
        return {f"{name}__sample_weight" if name else "sample_weight": weight}
