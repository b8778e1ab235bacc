"""The result of `evaluate`: the public face of the score aggregation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from imbal_spark._spark.failures import translate_errors
from imbal_spark._utils.charts import Plot
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import NUMBER, POSITIVE, choice, optional
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.aggregation import ScoreAggregate
from imbal_spark.metrics.area_intervals import area_interval, average_precision_variance, roc_auc_variance
from imbal_spark.metrics.groups import measure_groups, measure_groups_at
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.periods import PERIOD
from imbal_spark.metrics.plots import PLOTS
from imbal_spark.metrics.point_search import find_best_point, find_point_at
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.metrics.top_k import TopK, measure_top_k


class Evaluation(Tabular):
    """The result of `evaluate`. It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    roc_auc : float
        The area under the ROC curve. Guessing gives 0.5.
    average_precision : float
        The area under the precision-recall curve, as scikit-learn defines it. Guessing gives about `base_rate`.
    roc_auc_interval, average_precision_interval : (float, float)
        Their 95% intervals, as `low` and `high`: how far they could move on other independent rows of the same kind.
    brier_score : float or None
        The mean squared error of the probabilities. None unless every score is from 0 to 1.
    base_rate : float
        The positives' share of the labelled rows, by weight if there are weights.
    label_col : str
        The class column.
    pos_label : bool, int, float or str
        The positive class.
    positives, negatives, unlabelled : int
        Numbers of rows, whatever their weights.
    effective_cases : float
        How many positives of equal amount would give as certain a share of the amounts as these do. It is far below
        `positives` if a few large amounts make up most of the total, and 0 without `amount_col`.
    time_col : str or None
        The column of the rows' times.
    by_group : pandas.DataFrame or None
        With `by`, a row for each group in ascending order: its labelled `rows`, `positives`, `base_rate`,
        `average_precision`, `roc_auc` and `brier_score`. A group with one class has NaN for both areas. Null is the
        last group, None. Dates and periods are named by text, such as "2024-03-31".

    Examples
    --------
    >>> scored = spark.sql("VALUES (1, 0.9), (0, 0.8), (1, 0.7), (0, 0.3), (0, 0.1) AS t(label, probability)")
    >>> result = im.evaluate(scored)
    >>> round(result.average_precision, 3)
    0.833
    >>> result.pr_curve().round(2)
       threshold  precision  recall
    0        inf       1.00     0.0
    1        0.9       1.00     0.5
    2        0.8       0.50     0.5
    3        0.7       0.67     1.0
    4        0.1       0.40     1.0
    >>> result.plot("roc").title
    'ROC (area 0.833)'
    """

    def __init__(self, aggregate: ScoreAggregate) -> None:
        if not isinstance(aggregate, ScoreAggregate):
            raise ParameterError("An Evaluation is a result. Get one from evaluate(df).")
        self._aggregate = aggregate
        self._curve = aggregate.exact.curve
        self.roc_auc = aggregate.exact.roc_auc
        self.average_precision = aggregate.exact.average_precision
        self.brier_score = aggregate.brier_score
        self.base_rate = float(self._curve.confusion.precision[-1])  # at the last corner every row raises an alert
        self.label_col = aggregate.label_col
        self.pos_label = aggregate.pos_label
        self.positives = aggregate.positives
        self.negatives = aggregate.negatives
        self.unlabelled = aggregate.unlabelled
        self.effective_cases = aggregate.effective_cases

        influences = aggregate.exact.influences
        sizes = aggregate.effective_sizes
        variance = roc_auc_variance(self.roc_auc, influences, sizes)
        self.roc_auc_interval = area_interval(self.roc_auc, variance, sizes)
        variance = average_precision_variance(self.average_precision, influences, sizes)
        self.average_precision_interval = area_interval(self.average_precision, variance, sizes)

        rows = aggregate.scored_rows
        self.time_col = rows.fields.time.name if rows.fields.time else None
        self.by_group = measure_groups(rows, is_probability=self._curve.is_probability) if rows.fields.by else None
        # A job and its report ask for the same figures, which each cost Spark actions.
        self._top_ks: dict[tuple[float, str], TopK] = {}
        self._groups_by_threshold: dict[float, pd.DataFrame] = {}

    @public_api()
    @translate_errors()
    def at(self, threshold: float, *, per: str | None = None) -> OperatingPoint:
        """Return the figures at one threshold.

        Parameters
        ----------
        threshold : float
            A score of this or more raises an alert.
        per : {"hour", "day", "week", "month"}, optional
            Also give the mean alerts in such a period, as `alerts_per_period`. It needs `time_col`.

        Returns
        -------
        OperatingPoint
            The confusion matrix and its metrics.

        Notes
        -----
        Unless the curve has that threshold, it runs up to one Spark action, and one more for any unlabelled rows.
        The first use of a `per` runs one more.

        Examples
        --------
        >>> scored = spark.sql("VALUES (1, 0.9), (0, 0.8), (1, 0.7), (0, 0.3), (0, 0.1) AS t(label, probability)")
        >>> point = im.evaluate(scored).at(0.5)
        >>> point.alerts, point.recall
        (3, 1.0)
        """
        return find_point_at(self._aggregate, NUMBER.check("threshold", threshold), optional(PERIOD).check("per", per))

    @public_api(ThresholdRule)
    @translate_errors()
    def best_threshold(
        self,
        metric: str = "f1",
        *,
        beta: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        max_alert_rate: float | None = None,
        max_alerts: float | None = None,
        per: str | None = None,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        cost_alert: float | None = None,
    ) -> OperatingPoint:
        """Find the best of all thresholds by one metric, within any limits.

        Of equally good thresholds, the one that catches most positives with the fewest alerts wins.

        Returns
        -------
        OperatingPoint
            The threshold and the figures there. The threshold is infinite if it is best to raise no alert.

        Raises
        ------
        DataError
            If no threshold meets the limits. The message gives the nearest figure that one reaches.

        Notes
        -----
        It runs Spark actions only if the curve is on the executors (see `evaluate`), and one at the first use of a
        `per`. A threshold does a little better on the rows that it was picked on than on new ones, so pick it on some
        rows and report on others.

        Examples
        --------
        >>> scored = spark.sql("VALUES (1, 0.9), (0, 0.8), (1, 0.7), (0, 0.3), (0, 0.1) AS t(label, probability)")
        >>> result = im.evaluate(scored)
        >>> result.best_threshold("f1").threshold
        0.7
        >>> result.best_threshold("recall", max_alerts=2).threshold
        0.9
        >>> result.best_threshold("cost", cost_fp=1, cost_fn=10).cost
        1.0
        """
        rule = ThresholdRule(
            metric=metric,
            beta=beta,
            min_recall=min_recall,
            min_precision=min_precision,
            max_alert_rate=max_alert_rate,
            max_alerts=max_alerts,
            per=per,
            cost_fp=cost_fp,
            cost_fn=cost_fn,
            cost_alert=cost_alert,
        )
        return find_best_point(self._aggregate, rule)

    @public_api()
    @translate_errors()
    def top_k(self, k: float, per: str = "day") -> TopK:
        """Measure the k highest scores of each period, as a team would that reviews k alerts a day.

        With `entity_col` it also measures the top k entities, such as cards. An entity has its highest score of the
        period, and is positive if any of its rows in that period is. A row without an entity is one of its own.

        Parameters
        ----------
        k : float
            How many rows or entities are reviewed in each period. A row counts by its weight, and an entity as 1. Those
            that tie at the cut share the last places equally. One without a label takes a place, but precision is
            that of the others. A period with fewer than k has them all reviewed.
        per : {"hour", "day", "week", "month"}, default="day"
            The period, by `time_col`. Weeks begin on Monday. Rows without a time are left out.

        Returns
        -------
        TopK
            The mean `precision` and `recall`, and `by_period` with a row for each period.

        Notes
        -----
        It runs up to four Spark actions, and a task sorts about a million scores of one period at most.

        References
        ----------
        Le Borgne, Siblini, Lebichot and Bontempi (2022), Reproducible Machine Learning for Credit Card Fraud Detection,
        chapter 4. Unlike there, an entity that was caught stays in the later periods.

        Examples
        --------
        >>> rows = "(1, 0.9, 'a'), (1, 0.8, 'a'), (0, 0.7, 'b'), (1, 0.3, 'c')"
        >>> scored = spark.sql(f"SELECT *, DATE'2024-03-01' AS day FROM VALUES {rows} AS t(label, probability, card)")
        >>> top = im.evaluate(scored, time_col="day", entity_col="card").top_k(2)
        >>> top.precision, top.entity_precision
        (1.0, 0.5)
        """
        key = (POSITIVE.check("k", k), PERIOD.check("per", per))
        if key not in self._top_ks:
            aggregate = self._aggregate
            self._top_ks[key] = measure_top_k(aggregate.scored_rows, *key, is_weighted=aggregate.is_weighted)
        return replace(self._top_ks[key], by_period=self._top_ks[key].by_period.copy())

    @public_api()
    @translate_errors()
    def by_group_at(self, threshold: float) -> pd.DataFrame:
        """Return each group's figures at one threshold. It needs `by` in `evaluate`.

        Parameters
        ----------
        threshold : float
            A score of this or more raises an alert.

        Returns
        -------
        pandas.DataFrame
            A row for each group of `by_group`, with `alerts`, `tp`, `precision` and `recall`, and with `total_alerts`
            if any rows have no label. Precision is NaN without alerts, and recall without positives.

        Notes
        -----
        It runs one Spark action.

        Examples
        --------
        >>> rows = "(1, 0.9, 'north'), (0, 0.8, 'north'), (1, 0.7, 'south'), (0, 0.3, 'south')"
        >>> scored = spark.sql(f"VALUES {rows} AS t(label, probability, region)")
        >>> im.evaluate(scored, by="region").by_group_at(0.5)["precision"].to_dict()
        {'north': 0.5, 'south': 1.0}
        """
        threshold = NUMBER.check("threshold", threshold)
        aggregate = self._aggregate
        if not aggregate.scored_rows.fields.by:
            raise ParameterError('This evaluation has no groups. Name their column, as in evaluate(df, by="region").')
        if threshold not in self._groups_by_threshold:
            self._groups_by_threshold[threshold] = measure_groups_at(
                aggregate.scored_rows, threshold, is_weighted=aggregate.is_weighted, has_unlabelled=self.unlabelled > 0
            )
        return self._groups_by_threshold[threshold].copy()

    def roc_curve(self) -> pd.DataFrame:
        """Return the ROC curve.

        Returns
        -------
        pandas.DataFrame
            `threshold`, `fpr` and `tpr` at each threshold where the curve can turn, starting from (0, 0).
        """
        confusion = self._curve.confusion
        return pd.DataFrame(
            {"threshold": self._curve.thresholds, "fpr": confusion.false_positive_rate, "tpr": confusion.recall}
        )

    def pr_curve(self) -> pd.DataFrame:
        """Return the precision-recall curve.

        Returns
        -------
        pandas.DataFrame
            `threshold`, `precision` and `recall` at each threshold where the curve can turn. The first row has
            precision 1 at recall 0, by scikit-learn's convention.
        """
        confusion = self._curve.confusion
        precision = np.append(1.0, confusion.precision[1:])
        return pd.DataFrame({"threshold": self._curve.thresholds, "precision": precision, "recall": confusion.recall})

    @public_api()
    def plot(self, kind: str = "pr", point: OperatingPoint | None = None) -> Plot:
        """Draw one chart.

        Parameters
        ----------
        kind : {"pr", "roc", "threshold", "calibration"}, default="pr"
            The precision-recall curve; the ROC curve; precision, recall and F1 by threshold; or the share of positives
            by mean score, which needs scores from 0 to 1.
        point : OperatingPoint, optional
            A point to mark, from `at` or `best_threshold`. The calibration chart marks none.

        Returns
        -------
        Plot
            It shows in a notebook, and its `svg` is text to write to a file.
        """
        kind = choice(*PLOTS).check("kind", kind)
        if point is not None and not isinstance(point, OperatingPoint):
            raise ParameterError(
                f"point must be an OperatingPoint, not {type(point).__name__}. Get one from at or best_threshold."
            )
        if kind == "calibration" and self.brier_score is None:
            raise DataError("Calibration needs scores from 0 to 1. Evaluate probabilities instead.")
        plot = PLOTS[kind](self._curve, point)
        if kind == "pr":
            return replace(plot, title=f"{plot.title} (average precision {self.average_precision:.3f})")
        if kind == "roc":
            return replace(plot, title=f"{plot.title} (area {self.roc_auc:.3f})")
        return plot

    def to_dict(self) -> dict[str, Any]:
        """Return the figures that need no threshold, as plain values for JSON.

        Returns
        -------
        dict
            The figures of the printed table, each by its attribute's name, and the ends of the areas' intervals as
            `roc_auc_low`, `roc_auc_high`, `average_precision_low` and `average_precision_high`.
        """
        return self._figures() | {
            "roc_auc_low": self.roc_auc_interval.low,
            "roc_auc_high": self.roc_auc_interval.high,
            "average_precision_low": self.average_precision_interval.low,
            "average_precision_high": self.average_precision_interval.high,
        }

    def _figures(self) -> dict[str, Any]:
        return {
            "roc_auc": self.roc_auc,
            "average_precision": self.average_precision,
            "brier_score": self.brier_score,
            "base_rate": self.base_rate,
            "pos_label": self.pos_label,
            "positives": self.positives,
            "negatives": self.negatives,
            "unlabelled": self.unlabelled,
        }

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        figures = self._figures() | {"pos_label": str(self.pos_label)}
        return ("metric", "value"), [(name, value) for name, value in figures.items() if value is not None]

    def __repr__(self) -> str:
        return str(self)
