"""The report of a comparison: the verdict first, and then the figures that it rests on."""

from dataclasses import dataclass
from html import escape

from imbal_spark._utils.html import html_table
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.metrics.comparison import Comparison, deciding_measures, failure_notes, measure_title, summary_table
from imbal_spark.report.document import Document, check_type


@public_api()
@dataclass(frozen=True)
class ComparisonReport(Document):
    """One HTML page on a comparison of methods, which opens offline and shows in a notebook.

    It gives the verdict, each method's figures fold by fold, and each one's gain over the baseline.

    Parameters
    ----------
    result : Comparison
        The result of `compare`.

    Notes
    -----
    It runs no Spark action.

    Examples
    --------
    The usual call is `im.ComparisonReport(im.compare(df))`. As that takes a while, these figures are made up:

    >>> import pandas as pd
    >>> folds = pd.DataFrame({"method": ["none"] * 3 + ["smote"] * 3, "fold": [0, 1, 2] * 2})
    >>> folds["average_precision"] = folds["f1"] = [0.50, 0.60, 0.55, 0.60, 0.71, 0.64]
    >>> result = im.Comparison(folds, {}, im.ThresholdRule(), "label", 1, {0: 900, 1: 100})
    >>> report = im.ComparisonReport(result)
    >>> "Use smote." in report.html()
    True
    >>> report.save(f"{folder}/comparison.html")
    """

    result: Comparison

    def __post_init__(self) -> None:
        check_type("result", self.result, Comparison, "Pass what compare returns, or use Report for evaluate.")

    def _title(self) -> str:
        if self.result.pos_label is None:
            return f"Which method tells the classes of {self.result.label_col} apart"
        return f"Which method finds the rows where {self.result.label_col} is {quote(self.result.pos_label)}"

    def _sections(self) -> list[str]:
        result = self.result
        charts = "".join(result.plot(measure).svg for measure in deciding_measures(result))
        return [
            "<h2>The verdict</h2>",
            f'<p class="lead">{escape(result.verdict)}</p>',
            html_table(*summary_table(result)),
            *(f"<p>{escape(note)}</p>" for note in failure_notes(result)),
            f'<p class="note">{escape(_describe_procedure(result))}</p>',
            "<h2>Fold by fold</h2>",
            f'<div class="plots">{charts}</div>',
            *_periods_table(result),
            "<h2>Gain over the baseline</h2>",
            _gains_table(result),
            '<p class="note">A method beats the baseline if its whole interval is above 0.</p>',
        ]


def _describe_procedure(result: Comparison) -> str:
    if result.pos_label is None:
        classes = f"in {len(result.counts):,} classes, which count equally"
        validation = "is held out"
    else:
        classes = f"{result.counts[result.pos_label]:,} of them positive"
        validation = f"picks the threshold for {result.rule}"
    n_folds = result.folds["fold"].nunique()
    if result.time_col is None:
        procedure = (
            f"In turn, each fold is reported on, the next one {validation}, and only the others are resampled and "
            "trained on."
        )
    else:
        gap = "" if result.gap is None else f", less a gap of {result.gap},"
        procedure = (
            f"The rows are cut by {quote(result.time_col)} into {n_folds + 2} periods. In each fold, one period "
            f"{validation}, the next one is reported on, and only the rows before both{gap} are resampled and trained "
            "on. Later folds train on more rows, and the periods may differ, which both add to the deviations."
        )
    return (
        f"Means and standard deviations over {n_folds} folds of {pluralize(sum(result.counts.values()))}, {classes}. "
        f"{procedure} Seconds are those of one fit."
    )


def _periods_table(result: Comparison) -> list[str]:
    """The rows and times of each fold, or nothing if the folds are random."""
    if result.periods is None:
        return []
    periods = result.periods.assign(fold=result.periods["fold"] + 1)
    header = [name.replace("_", " ") for name in periods.columns]
    return [html_table(header, list(periods.itertuples(index=False)))]


def _gains_table(result: Comparison) -> str:
    header = ["method"]
    cells_by_method: dict[str, list[str]] = {}
    for measure in deciding_measures(result):
        header.append(f"{measure_title(measure)}, 95% interval")
        for method, gain, low, high in result.gains(measure).itertuples():
            cells_by_method.setdefault(method, []).append(f"{gain:+,.3f} ({low:+,.3f} to {high:+,.3f})")
    return html_table(header, [[method, *cells] for method, cells in cells_by_method.items()])
