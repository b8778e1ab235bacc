"""The report of a comparison: the verdict first."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from imbal_spark._utils.html import html_table
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.metrics.comparison import Comparison
from imbal_spark.report.document import Document


@dataclass(frozen=True)
class ComparisonReport(Document):
    """One page on the result of `compare`, which opens offline and shows in a notebook."""

    result: Comparison

    def _title(self) -> str:
        return f"Which method finds the rows where {self.result.label_col} is {quote(self.result.pos_label)}"

    def _sections(self) -> Iterator[str]:
        result, measures = self.result, ("average_precision", self.result.rule.metric)
        yield f'<h2>The verdict</h2><p class="lead">{escape(result.verdict)}</p>'
        yield html_table(*result._table())
        for name, reason in result.failures.items():
            yield f"<p>{escape(f'{name} could not run: {reason}')}</p>"
        method = (
            f"Means and standard deviations over {result.folds['fold'].nunique()} folds of "
            f"{pluralize(sum(result.counts.values()))}, {result.counts[result.pos_label]:,} of them positive. In turn, "
            f"each fold is reported on, the next one picks the threshold for {result.rule}, and only the others are "
            "resampled and trained on. Seconds are those of one fit."
        )
        yield f'<p class="note">{escape(method)}</p>'
        yield f'<h2>Fold by fold</h2><div class="plots">{"".join(result.plot(each).svg for each in measures)}</div>'
        yield "<h2>Gain over the baseline</h2>"
        gains = [result.gains(each) for each in measures]
        lines = [
            (name, *("{:+,.3f} ({:+,.3f} to {:+,.3f})".format(*each.loc[name]) for each in gains))
            for name in gains[0].index
        ]
        yield html_table(("method", *(f"{each.replace('_', ' ')}, 95% interval" for each in measures)), lines)
        yield '<p class="note">A method beats the baseline if its whole interval is above 0.</p>'
