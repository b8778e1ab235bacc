"""What `compare` found, and whether the differences between its methods are more than noise.

Every method runs on the same folds, so each is judged by its gain over the baseline fold by fold. A method wins if the
whole 95% interval of its mean gain is above 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from imbal_spark._labels.classes import Counts
from imbal_spark._selection.gap import Gap
from imbal_spark._utils.charts import DotPlot
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import Label, choice
from imbal_spark._utils.public_api import public_api
from imbal_spark.metrics.threshold import ThresholdRule

BASELINE = "none"
"""The name of the method that every other is compared with."""

_COSTS = ("cost", "seconds")
"""The measures of which less is better. They are not confined to 0 to 1, and are printed with fewer decimals."""

_UPPER_QUANTILE = 0.975
"""The upper end of a two-sided 95% interval."""

_SMALLEST_GAIN = 1e-9
"""A method that equals the baseline but for rounding must not win."""


@dataclass(frozen=True, eq=False)
class Comparison(Tabular):
    """The result of `compare`. It prints as a table with a verdict, and shows as one in a notebook.

    Attributes
    ----------
    folds : pandas.DataFrame
        A row for each `method` and `fold`, with its measures: `average_precision`, `roc_auc`, the metric that the
        threshold was tuned for, and the `seconds` of the fit. The baseline's name is "none".
    failures : dict of str to str
        Why each method that is missing from `folds` could not run.
    rule : ThresholdRule
        How the thresholds were picked. `rule.metric` names the tuned metric.
    label_col : str
        The class column.
    pos_label : bool, int, float, str or None
        The positive class. It is None with more than two classes: the areas are then macro means, and predictions are
        measured by their balanced accuracy.
    counts : dict
        The rows of each class.
    time_col : str or None
        The column that the folds were made by. It is None if they are random, and so are `gap` and `periods`.
    gap : str, number or None
        The time before each validation period that was not trained on, such as "7 days".
    periods : pandas.DataFrame or None
        A row for each `fold`, with its labelled `training_rows`, `validation_rows` and `test_rows`, and the times of
        its test rows as text, from `test_from` to `test_to`.

    Examples
    --------
    `im.compare(df)` returns a comparison. As that takes a while, this one is put together from made-up figures:

    >>> import pandas as pd
    >>> folds = pd.DataFrame({"method": ["none"] * 3 + ["smote"] * 3, "fold": [0, 1, 2] * 2})
    >>> folds["average_precision"] = [0.50, 0.60, 0.55, 0.60, 0.71, 0.64]
    >>> folds["f1"] = [0.50, 0.60, 0.55, 0.52, 0.57, 0.56]
    >>> result = im.Comparison(folds, {}, im.ThresholdRule(), "label", 1, {0: 900, 1: 100})
    >>> print(result)
    method                          average precision             f1
    no resampling, tuned threshold      0.550 ± 0.050  0.550 ± 0.050
    smote                               0.650 ± 0.056  0.550 ± 0.026
    <BLANKLINE>
    Use smote. In average precision, the baseline is beaten by smote (by 0.100). In f1, the baseline is beaten by no
    method.
    >>> result.gains().round(2)
            gain   low  high
    method
    smote    0.1  0.05  0.15
    >>> result.best
    'smote'
    """

    folds: pd.DataFrame
    failures: Mapping[str, str]
    rule: ThresholdRule
    label_col: str
    pos_label: Label | None
    counts: Counts
    time_col: str | None = None
    gap: Gap | None = None
    periods: pd.DataFrame | None = None

    @property
    def measures(self) -> list[str]:
        """The names of the measures: the columns of `folds` after `method` and `fold`."""
        return list(self.folds.columns[2:])

    def summary(self) -> pd.DataFrame:
        """Return each method's figures over the folds.

        Returns
        -------
        pandas.DataFrame
            A row for each method, and under each measure the columns `mean` and `std`.
        """
        return self.folds.groupby("method", sort=False)[self.measures].agg(["mean", "std"])

    @public_api()
    def gains(self, measure: str = "average_precision") -> pd.DataFrame:
        """Return each method's mean gain over the baseline, with its 95% interval.

        Folds share training rows, so their figures are not independent. The interval is widened to allow for that,
        by the ratio of test rows to training rows. Folds by time differ in that ratio, and its mean is taken. Their
        interval is a rougher guide, and says nothing of changes after the last period.

        Parameters
        ----------
        measure : str, default='average_precision'
            One of `measures`.

        Returns
        -------
        pandas.DataFrame
            A row for each method, with its `gain` and the interval from `low` to `high`. Higher is always better: for
            "cost" and "seconds", the gain is what the method saves.

        References
        ----------
        Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52(3).
        """
        values = self._by_fold(measure)
        gains = values.drop(columns=BASELINE).sub(values[BASELINE], axis=0)
        if measure in _COSTS:
            gains = -gains
        n_folds = len(values)
        if self.periods is None:
            # One fold is tested on and one picks the threshold, so two fewer than all are trained on.
            test_to_training_rows = 1 / (n_folds - 2)
        else:
            test_to_training_rows = (self.periods["test_rows"] / self.periods["training_rows"]).mean()
        standard_error = gains.std() * np.sqrt(1 / n_folds + test_to_training_rows)
        margin = stats.t.ppf(_UPPER_QUANTILE, n_folds - 1) * standard_error
        mean = gains.mean()
        return pd.DataFrame({"gain": mean, "low": mean - margin, "high": mean + margin})

    @public_api()
    def winners(self, measure: str = "average_precision") -> list[str]:
        """Return the methods that beat the baseline by more than the noise between folds.

        Parameters
        ----------
        measure : str, default='average_precision'
            One of `measures`.

        Returns
        -------
        list of str
            The methods whose whole interval in `gains` is above 0, the greatest gain first.
        """
        gains = self.gains(measure)
        clear_gains = gains[gains["low"] > _SMALLEST_GAIN]
        return list(clear_gains.sort_values("gain", ascending=False).index)

    @property
    def best(self) -> str:
        """The best winner by average precision, or else by the tuned metric, or else the baseline, "none"."""
        winners = self.winners("average_precision") or self.winners(self.rule.metric)
        return winners[0] if winners else BASELINE

    @property
    def verdict(self) -> str:
        """Which method to use and why, in a few sentences."""
        if self.folds["method"].nunique() == 1:
            return "Nothing was compared, as no method but the baseline could run."
        if self.best == BASELINE:
            advice = "Keep the rows as they are" + ("" if self.pos_label is None else ", and tune the threshold")
            return (
                f"No method beats the baseline ({_method_title(self, BASELINE)}) by more than the noise between folds, "
                f"in average precision or in {self.rule.metric}. {advice}."
            )
        sentences = [f"Use {self.best}."]
        for measure in deciding_measures(self):
            gains = self.gains(measure)["gain"]
            winners = ", ".join(f"{method} (by {gains[method]:,.3f})" for method in self.winners(measure))
            sentences.append(f"In {measure_title(measure)}, the baseline is beaten by {winners or 'no method'}.")
        return " ".join(sentences)

    @public_api()
    def plot(self, measure: str = "average_precision") -> DotPlot:
        """Draw each method's folds and their mean, with a dashed line at the baseline's mean.

        Parameters
        ----------
        measure : str, default='average_precision'
            One of `measures`.

        Returns
        -------
        DotPlot
            It shows in a notebook, and its `svg` is text to write to a file.
        """
        values = self._by_fold(measure)
        rows = {_method_title(self, method): column.tolist() for method, column in values.items()}
        return DotPlot(measure_title(measure), rows, reference=float(values[BASELINE].mean()))

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as plain values for JSON.

        Returns
        -------
        dict
            `best`, with its mean `roc_auc` and `average_precision`; `verdict`, `winners`, `rule`, `pos_label` and
            `failures`; and under `methods`, the `mean`, `std` and `folds` of each method and measure. Folds by
            time add `time_col`, `gap` and `periods`.
        """
        methods: dict[str, dict[str, Any]] = {}
        for method, summary in self.summary().iterrows():
            methods[method] = {}
            for measure in self.measures:
                folds = self._by_fold(measure)[method].tolist()
                methods[method][measure] = summary[measure].to_dict() | {"folds": folds}
        by_time = {}
        if self.periods is not None:
            by_time = {"time_col": self.time_col, "gap": self.gap, "periods": self.periods.to_dict("records")}
        best = self.best
        return {
            "roc_auc": methods[best]["roc_auc"]["mean"],
            "average_precision": methods[best]["average_precision"]["mean"],
            "best": best,
            "verdict": self.verdict,
            "winners": {measure: self.winners(measure) for measure in deciding_measures(self)},
            "rule": self.rule.given_settings(),
            "pos_label": self.pos_label,
            "methods": methods,
            "failures": dict(self.failures),
            **by_time,
        }

    def _by_fold(self, measure: str) -> pd.DataFrame:
        """One measure, with a row for each fold and a column for each method, in the order in which they ran."""
        measure = choice(*self.measures).check("measure", measure)
        values = self.folds.pivot(index="fold", columns="method", values=measure)
        return values[self.folds["method"].unique()]

    def _table(self) -> tuple[Sequence[str], list[Sequence[object]]]:
        return summary_table(self)

    def _notes(self) -> list[str]:
        return [self.verdict, *failure_notes(self)]

    def __repr__(self) -> str:
        return str(self)


def deciding_measures(comparison: Comparison) -> tuple[str, str]:
    """The measures that the verdict rests on: one over all thresholds, and one at the tuned threshold."""
    return "average_precision", comparison.rule.metric


def summary_table(comparison: Comparison) -> tuple[Sequence[str], list[Sequence[object]]]:
    """The header and the rows of the table of means and standard deviations."""
    rows: list[Sequence[object]] = []
    for method, summary in comparison.summary().iterrows():
        cells = [_format_mean_and_std(measure, *summary[measure]) for measure in comparison.measures]
        rows.append([_method_title(comparison, method), *cells])
    return ["method", *map(measure_title, comparison.measures)], rows


def failure_notes(comparison: Comparison) -> list[str]:
    return [f"{method} could not run: {reason}" for method, reason in comparison.failures.items()]


def measure_title(measure: str) -> str:
    return measure.replace("_", " ")


def _method_title(comparison: Comparison, method: str) -> str:
    if method != BASELINE:
        return method
    return "no resampling" if comparison.pos_label is None else "no resampling, tuned threshold"


def _format_mean_and_std(measure: str, mean: float, std: float) -> str:
    if measure in _COSTS:
        return f"{mean:,.1f} ± {std:,.1f}"
    return f"{mean:,.3f} ± {std:,.3f}"
