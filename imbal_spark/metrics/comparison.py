"""What a comparison found, and whether its differences are more than noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from imbal_spark._labels.classes import Counts
from imbal_spark._utils.charts import DotPlot
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import Label, choice
from imbal_spark.metrics.threshold import ThresholdRule

BASELINE = "none"
_BASELINE_TITLE = "no resampling, tuned threshold"


@dataclass(frozen=True, eq=False)
class Comparison(Tabular):
    """`folds` has a row for each method and fold: `average_precision`, `roc_auc`, the tuned metric, and `seconds`.

    The baseline's name is "none". `failures` says why any method could not run.
    """

    folds: pd.DataFrame
    failures: Mapping[str, str]
    rule: ThresholdRule
    label_col: str
    pos_label: Label
    counts: Counts

    @property
    def measures(self) -> list[str]:
        return list(self.folds.columns[2:])

    def summary(self) -> pd.DataFrame:
        """Each measure's `mean` and `std` over the folds, a row for each method."""
        return self.folds.groupby("method", sort=False)[self.measures].agg(["mean", "std"])

    def gains(self, measure: str = "average_precision") -> pd.DataFrame:
        """Each method's mean `gain` over the baseline, and its 95% interval from `low` to `high`. Higher is better.

        Folds share training rows, so the variance is widened as by Nadeau and Bengio (2003).
        """
        values = self._by_fold(measure)
        gains = values.drop(columns=BASELINE).sub(values[BASELINE], axis=0) * (
            -1 if measure in ("cost", "seconds") else 1
        )
        n = len(values)
        reach = stats.t.ppf(0.975, n - 1) * gains.std() * np.sqrt(1 / n + 1 / (n - 2))
        return pd.DataFrame({"gain": gains.mean(), "low": gains.mean() - reach, "high": gains.mean() + reach})

    def winners(self, measure: str = "average_precision") -> list[str]:
        """The methods that beat the baseline by more than the folds' noise, best first."""
        return list(self.gains(measure).query("low > 1e-9").sort_values("gain", ascending=False).index)

    @property
    def best(self) -> str:
        """The best winner by average precision, or else by the tuned metric, or else the baseline."""
        return next(iter(self.winners() or self.winners(self.rule.metric)), BASELINE)

    @property
    def verdict(self) -> str:
        metric = self.rule.metric
        if self.folds["method"].nunique() == 1:
            return "Nothing was compared, as no method but the baseline could run."
        if self.best == BASELINE:
            return (
                f"No method beats the baseline ({_BASELINE_TITLE}) by more than the noise between folds, in average "
                f"precision or in {metric}. Keep the rows as they are, and tune the threshold."
            )
        sentences = [f"Use {self.best}."]
        for measure in ("average_precision", metric):
            winners, title = self.winners(measure), measure.replace("_", " ")
            gains = ", ".join(f"{name} (by {self.gains(measure).gain[name]:,.3f})" for name in winners)
            sentences.append(f"In {title}, the baseline is beaten by {gains or 'no method'}.")
        return " ".join(sentences)

    def plot(self, measure: str = "average_precision") -> DotPlot:
        """Each method's folds and their mean, with a line at the baseline's."""
        values = self._by_fold(measure)
        rows = {_title(name): column.tolist() for name, column in values.items()}
        return DotPlot(measure.replace("_", " "), rows, float(values[BASELINE].mean()))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. The top-level figures are the means of `best`."""
        summary = self.summary()
        methods = {
            name: {each: line[each].to_dict() | {"folds": self._by_fold(each)[name].tolist()} for each in self.measures}
            for name, line in summary.iterrows()
        }
        return {
            **{name: methods[self.best][name]["mean"] for name in ("roc_auc", "average_precision")},
            "best": self.best,
            "verdict": self.verdict,
            "winners": {measure: self.winners(measure) for measure in ("average_precision", self.rule.metric)},
            "rule": self.rule.given(),
            "pos_label": self.pos_label,
            "methods": methods,
            "failures": dict(self.failures),
        }

    def _table(self) -> tuple[Sequence[str], list[Sequence[object]]]:
        def cell(measure: str, mean: float, std: float) -> str:
            digits = 1 if measure in ("seconds", "cost") else 3
            return f"{mean:,.{digits}f} ± {std:,.{digits}f}"

        lines: list[Sequence[object]] = [
            (_title(name), *(cell(each, *line[each]) for each in self.measures))
            for name, line in self.summary().iterrows()
        ]
        return ("method", *(each.replace("_", " ") for each in self.measures)), lines

    def _notes(self) -> list[str]:
        return [self.verdict, *(f"{name} could not run: {reason}" for name, reason in self.failures.items())]

    def __repr__(self) -> str:
        return str(self)

    def _by_fold(self, measure: str) -> pd.DataFrame:
        values = self.folds.pivot(
            index="fold", columns="method", values=choice(*self.measures).check("measure", measure)
        )
        return values[self.folds["method"].unique()]


def _title(name: str) -> str:
    return _BASELINE_TITLE if name == BASELINE else name
