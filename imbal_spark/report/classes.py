"""The sections of a report on more than two classes."""

from collections.abc import Mapping
from dataclasses import replace
from html import escape

from imbal_spark._utils.html import html_table
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.counts import ClassCounts
from imbal_spark.metrics.multiclass import MulticlassEvaluation, confusion_table
from imbal_spark.models.decisions import ClassDecision
from imbal_spark.models.model import Model
from imbal_spark.report.areas import class_intervals_table
from imbal_spark.report.formatting import scrolling

_MAX_CHARTS = 12
"""With more classes, only those of the lowest average precision get a chart. Each adds about 15 kB to the page."""


def class_sections(result: MulticlassEvaluation, model: Model | None) -> list[str]:
    sections = [
        "<h2>The classes</h2>",
        f'<p class="lead">{escape(_summarize(result))}</p>',
        scrolling(result._repr_html_()),
        class_intervals_table(result),
    ]
    if result.predictions:
        sections += ["<h2>The confusion matrix</h2>", scrolling(html_table(*confusion_table(result.predictions)))]
        if model and isinstance(model.decision, ClassDecision):
            rule = "least expected cost" if model.decision.costs else "greatest probability over its share of the rows"
            sections.append(f'<p class="note">A row is predicted as the class of the {rule}.</p>')
    return [*sections, "<h2>Each class against the rest</h2>", _charts(result)]


def class_sizes_table(splits: Mapping[str, ClassCounts]) -> str:
    if not splits:
        return ""
    classes = dict.fromkeys(label for split in splits.values() for label in split.counts)
    rows = [[str(label), *(split.counts.get(label, 0) for split in splits.values())] for label in classes]
    rows.append(["left out: no label", *(split.unlabelled for split in splits.values())])
    return html_table(("class", *splits), rows)


def _summarize(result: MulticlassEvaluation) -> str:
    hardest = min(result.by_class, key=lambda label: result.by_class[label].average_precision)
    sentences = [
        f"Over {pluralize(len(result.by_class), 'class', 'classes')}, the macro average precision is "
        f"{result.average_precision:.3f}.",
        f"The hardest is {quote(hardest)}, at {result.by_class[hardest].average_precision:.3f}.",
    ]
    if result.predictions:
        sentences.append(f"The predictions find {result.predictions.balanced_accuracy:.1%} of a class on average.")
    return " ".join(sentences)


def _charts(result: MulticlassEvaluation) -> str:
    hardest_first = sorted(result.by_class.items(), key=lambda item: item[1].average_precision)
    charts = [
        replace(each.plot("pr"), title=f"{label} (average precision {each.average_precision:.3f})").svg
        for label, each in hardest_first[:_MAX_CHARTS]
    ]
    return f'<div class="plots">{"".join(charts)}</div>'
