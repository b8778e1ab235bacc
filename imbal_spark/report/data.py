"""A report's last section: the rows, the model and the settings that its figures come from."""

from collections.abc import Mapping
from typing import Any

from imbal_spark._utils.html import html_table
from imbal_spark._utils.text import pluralize
from imbal_spark.counts import ClassCounts
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.models.model import Model


def data_section(
    result: Evaluation, splits: Mapping[str, ClassCounts], model: Model | None, settings: Mapping[str, Any]
) -> str:
    return _sizes_table(result, splits) + settings_table(model, settings)


def _sizes_table(result: Evaluation, splits: Mapping[str, ClassCounts]) -> str:
    """A row for each split or, if there are none, one for the rows that were measured."""
    rows = []
    for name, split in splits.items():
        positives = split.counts.get(result.pos_label, 0)
        rows.append(_size_row(name, sum(split.counts.values()), positives, split.unlabelled))
    if not rows:
        rows.append(_size_row("measured", result.positives + result.negatives, result.positives, result.unlabelled))
    return html_table(("rows", "labelled", "positive", "base rate", "left out: no label"), rows)


def _size_row(name: str, labelled: int, positives: int, unlabelled: int) -> list[object]:
    return [name, labelled, positives, f"{positives / labelled:.3%}", unlabelled]


def settings_table(model: Model | None, settings: Mapping[str, Any]) -> str:
    facts = {}
    if model:
        facts = _describe_model(model)
        settings = {**model.summary["settings"], **settings}
    for name, value in settings.items():
        if value not in (None, [], ()):
            facts[name] = _format_setting(value)
    if not facts:
        return ""
    return html_table(("model and settings", ""), facts.items(), left=2)


def _describe_model(model: Model) -> dict[str, str]:
    summary = model.summary
    skipped = [f"{column} ({reason})" for column, reason in summary["skipped"].items()]
    return {
        "method": f"{summary['method']}, {pluralize(summary['members'], 'member')}",
        "share of the majority used": f"{summary['majority_share']:.1%}",
        "features used": ", ".join(model.feature_cols),
        "features skipped": ", ".join(skipped) or "none",
    }


def _format_setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return str(value)
