"""How far a batch has moved from a model's reference, by the population stability index of each histogram."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from imbal_spark._features.encoder import ModelFeature
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.models.fitted import FittedModel
from imbal_spark.models.histograms import N_BINS, FeatureCounts, ScoreCounts, with_usual_shares

_LARGE_PSI = 0.25
"""The usual limit for a major shift in credit scoring (Siddiqi, 2006). Below 0.1 counts as no change."""

_SIGNIFICANCE = 0.001
"""A small batch has a large index by chance. It must be this unlikely, so that a wide table raises no false alarm."""

_EMPTY_BIN_ROWS = 0.5
"""What an empty bin counts as, which keeps the index finite."""

_MIN_SPAN_FOR_HOURS = 20 * 3600
"""In seconds. A batch that spans less lacks some hours of the day, so its hours are not compared."""

_SHOWN_FEATURES = 10
"""Those of the highest index are printed. `features` has them all."""

_NAMED_FEATURES = 3
"""A summary names this many, so that it stays a sentence."""

_SHARES = ("missing_share", "usual_missing_share", "unseen_share", "usual_unseen_share")


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Tabular):
    """The result of `Model.drift`. It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    rows : int
        The rows of the batch.
    features : pandas.DataFrame
        A row for each feature, the highest `psi` first. That is the population stability index over the reference's
        deciles or common levels, with a bin for missing values. `drifted` says that it is at least 0.25, and more than
        chance would give a batch of this size. `missing_share` is of all rows, and `unseen_share` of a category's
        filled rows. Each stands beside its `usual_` value. A time is compared by its hour, so a date, or a batch of
        under 20 hours, has NaN as its index.
    score_psi : float
        The index of the probability. With more than two classes, it is the highest of any class's.
    score_drifted : bool
        Whether the probability has drifted, by the same rule as a feature.
    alert_rate : float
        The share of the rows that are predicted as positive or, with more classes, as any but the commonest.
    expected_alert_rate : float or None
        That share in the reference. It is None if `with_costs` was called after the reference was measured.
    note : str
        What the batch was compared with.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = im.ResampledClassifier(estimator=LogisticRegression()).fit(df)
    >>> model.drift(df).drifted
    []
    >>> model.drift(df.withColumn("x2", df.x2 + 2)).drifted
    ['x2']
    """

    rows: int
    features: pd.DataFrame
    score_psi: float
    score_drifted: bool
    alert_rate: float
    expected_alert_rate: float | None
    note: str

    @property
    def drifted(self) -> list[str]:
        """The features that have drifted, the worst first."""
        return self.features.index[self.features["drifted"]].tolist()

    @property
    def summary(self) -> str:
        """The worst features, the score and the alert rate, in a few sentences."""
        sentences = []
        indices = self.features["psi"].dropna()
        if len(indices):
            named = self.drifted[:_NAMED_FEATURES] or indices.index[:1]
            worst = ", ".join(f"{quote(name)} (PSI {indices[name]:.2f})" for name in named)
            if self.drifted:
                sentences.append(f"Drift in {pluralize(len(self.drifted), 'feature')}, most in {worst}.")
            else:
                sentences.append(f"No feature has drifted; the nearest is {worst}.")
        if not math.isnan(self.score_psi):
            sentences.append(f"The score has{'' if self.score_drifted else ' not'} drifted (PSI {self.score_psi:.2f}).")
        expected = "" if self.expected_alert_rate is None else f", against {self.expected_alert_rate:.2%} expected"
        return " ".join([*sentences, f"The alert rate is {self.alert_rate:.2%}{expected}."])

    def to_dict(self) -> dict[str, Any]:
        """Return all figures as plain values for JSON.

        Returns
        -------
        dict
            Each attribute by its name, with a dict for each feature. A figure that is not known is None.
        """
        features = self.features.astype(object).where(self.features.notna(), None).to_dict("index")
        score_psi = None if math.isnan(self.score_psi) else self.score_psi
        return vars(self) | {"features": features, "score_psi": score_psi, "drifted": self.drifted}

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        rows = []
        for name, figures in self.features.head(_SHOWN_FEATURES).iterrows():
            psi = "" if math.isnan(figures["psi"]) else f"{figures['psi']:.3f}"
            shares = ["" if math.isnan(figures[share]) else f"{figures[share]:.1%}" for share in _SHARES]
            rows.append([name, psi, *shares])
        return ("feature", "psi", "missing", "usually", "unseen", "usually"), rows

    def _notes(self) -> list[str]:
        return [self.summary, self.note]

    def __repr__(self) -> str:
        return str(self)


def measure_drift(model: FittedModel, features: Sequence[FeatureCounts], scores: ScoreCounts) -> Drift:
    reference = model.reference
    expected_histograms = reference.histograms if reference else [()] * len(features)
    inputs = with_usual_shares(model.encoder.inputs, reference)
    figures = {
        learnt.name: _feature_figures(learnt, counted, expected)
        for learnt, counted, expected in zip(inputs, features, expected_histograms, strict=True)
    }
    score_psi, score_drifted = math.nan, False
    if reference:
        score_psi, score_drifted = max(map(_compare_scores, reference.score_cells, scores.cells))
    return Drift(
        rows=features[0].rows,
        features=pd.DataFrame.from_dict(figures, orient="index").sort_values("psi", ascending=False, kind="stable"),
        score_psi=score_psi,
        score_drifted=score_drifted,
        alert_rate=scores.alert_rate(model.decision.usual_position),
        expected_alert_rate=_expected_alert_rate(model),
        note=_describe_reference(model),
    )


def compare_histograms(expected: Sequence[int] | Ints, actual: Sequence[int] | Ints) -> tuple[float, bool]:
    """The population stability index, and whether it tells of drift. It is NaN if either has no rows."""
    expected_rows, actual_rows = int(np.sum(expected)), int(np.sum(actual))
    if not expected_rows or not actual_rows:
        return math.nan, False
    counts = np.array([expected, actual])
    counts = np.maximum(counts[:, counts.any(axis=0)], _EMPTY_BIN_ROWS)
    before, after = counts / counts.sum(axis=1, keepdims=True)
    psi = float((after - before) @ np.log(after / before))
    # Without drift, the index over this factor has a chi-squared distribution (Yurdakul and Naranjo, 2020).
    chi_squared = psi / (1 / expected_rows + 1 / actual_rows)
    return psi, bool(psi >= _LARGE_PSI and chdtrc(len(before) - 1, chi_squared) < _SIGNIFICANCE)


def _compare_scores(expected_cells: Ints, actual_cells: Ints) -> tuple[float, bool]:
    """Cells are merged into the reference's deciles."""
    decile = (np.cumsum(expected_cells) - expected_cells) * N_BINS // expected_cells.sum()
    decile = np.minimum(decile, N_BINS - 1)
    expected, actual = (np.bincount(decile, cells).astype(np.int64) for cells in (expected_cells, actual_cells))
    return compare_histograms(expected, actual)


def _feature_figures(learnt: ModelFeature, counted: FeatureCounts, expected: Sequence[int]) -> dict[str, Any]:
    psi, has_drifted = compare_histograms(expected, [*counted.histogram, counted.missing])
    if learnt.kind == "time" and (
        "hour" not in learnt.levels or 0 < counted.latest - counted.earliest < _MIN_SPAN_FOR_HOURS
    ):
        psi, has_drifted = math.nan, False
    is_category = learnt.kind == "category"
    knows_usual_shares = learnt.missing_share < 1 or bool(expected)  # Format 1 saved none.
    return {
        "psi": psi,
        "drifted": has_drifted,
        "missing_share": counted.missing / max(1, counted.rows),
        "usual_missing_share": learnt.missing_share if knows_usual_shares else math.nan,
        "unseen_share": counted.unseen / max(1, counted.filled) if is_category else math.nan,
        "usual_unseen_share": learnt.unseen_share if is_category and knows_usual_shares else math.nan,
    }


def _expected_alert_rate(model: FittedModel) -> float | None:
    reference = model.reference
    if reference is None:
        return None
    if reference.alert_rate is None and not model.costs:
        return reference.share_from(model.threshold)
    return reference.alert_rate


def _describe_reference(model: FittedModel) -> str:
    reference = model.reference
    remedy = "call with_reference on rows that the model has not seen"
    if reference is None:
        return f"This model was saved without a reference. To compare histograms too, {remedy}."
    if not reference.is_held_out:
        return (
            f"Compared with {pluralize(reference.rows, 'training row')}. New rows score a little differently, so for "
            f"a true alert rate, {remedy}."
        )
    compared = f"Compared with {pluralize(reference.rows, 'held-out row')}."
    if _expected_alert_rate(model) is None:
        return f"{compared} For the alert rate under the new costs, {remedy}."
    return compared
