"""A report's sections on the top k of each period, and on the groups."""

from html import escape

import pandas as pd

from imbal_spark._utils.html import html_table
from imbal_spark._utils.text import pluralize
from imbal_spark.metrics.breakdown import Breakdown, group_name, largest_groups
from imbal_spark.metrics.top_k import TopK
from imbal_spark.report.formatting import format_area, format_number, format_share, scrolling

_LARGEST_GROUPS = 12
"""With more groups, only this many of the largest are listed: a year of months, and about a phone's screen."""

_WORST_GROUPS = 5
"""The groups of the lowest ROC AUC that are then listed too. Unlike average precision, it ignores the base rate."""

_MIN_POSITIVES_TO_RANK = 10
"""With fewer positives, a group would be among the worst mostly by chance."""

_MAX_NAME_CHARACTERS = 24
"""A longer name would push a group's figures off a narrow screen."""

_GROUP_COLUMNS = {
    "rows": ("rows", format_number),
    "positives": ("cases", format_number),
    "average_precision": ("average precision", format_area),
    "roc_auc": ("ROC AUC", format_area),
    "alerts": ("alerts", format_number),
    "precision": ("precision", format_share),
    "recall": ("recall", format_share),
}
"""The heading and the format of each figure that is shown."""


def breakdown_sections(breakdown: Breakdown) -> list[str]:
    sections = []
    if breakdown.top_k:
        sections += _top_k_section(breakdown.top_k)
    if breakdown.groups is not None:
        sections += _groups_section(breakdown.groups)
    return sections


def _top_k_section(top: TopK) -> list[str]:
    k = format_number(top.k)
    rows = [_top_k_row("Rows", top.by_period["precision"], top.by_period["recall"])]
    note = (
        f"Instead of a threshold, the {k} highest scores of each {top.per} are reviewed. Figures are means over "
        f"{pluralize(len(top.by_period), top.per)}, and the range is from the worst {top.per} to the best."
    )
    if top.entity_col:
        name = _shorten(f"By {top.entity_col}")
        rows.append(_top_k_row(name, top.by_period["entity_precision"], top.by_period["entity_recall"]))
        note += f" Each {top.entity_col} has its highest score of the {top.per}, and is a case if any of its rows is."
    table = html_table(("", "precision", "recall", "range of precision"), rows)
    return [f"<h2>The top {k} of each {top.per}</h2>", scrolling(table), _note(note)]


def _top_k_row(name: str, precision: pd.Series, recall: pd.Series) -> list[str]:
    extremes = f"{precision.min():.1%} to {precision.max():.1%}" if precision.notna().any() else ""
    return [name, format_share(precision.mean()), format_share(recall.mean()), extremes]


def _groups_section(groups: pd.DataFrame) -> list[str]:
    section = [f"<h2>By {escape(_shorten(str(groups.index.name)))}</h2>"]
    if len(groups) <= _LARGEST_GROUPS:
        section.append(_groups_table("", groups))
    else:
        section.append(_groups_table(f"largest of {len(groups):,}", largest_groups(groups, _LARGEST_GROUPS)))
        section += _worst_groups(groups)
    return [*section, _note("A blank is undefined, as an area is in a group with one class only.")]


def _worst_groups(groups: pd.DataFrame) -> list[str]:
    ranked = groups.dropna(subset=["roc_auc"])
    title = "lowest ROC AUC"
    if "positives" in groups:  # with more than two classes there are none
        ranked = ranked[ranked["positives"] >= _MIN_POSITIVES_TO_RANK]
        title += f", with {_MIN_POSITIVES_TO_RANK} cases or more"
    worst = ranked.sort_values("roc_auc", kind="stable").head(_WORST_GROUPS)
    return [_groups_table(title, worst)] if len(worst) else []


def _groups_table(title: str, groups: pd.DataFrame) -> str:
    cells = {title: [_shorten(group_name(group)) for group in groups.index]}
    for column, (heading, format_figure) in _GROUP_COLUMNS.items():
        if column in groups:
            cells[heading] = [format_figure(figure) for figure in groups[column].tolist()]
    return scrolling(html_table(list(cells), zip(*cells.values(), strict=True)))


def _shorten(name: str) -> str:
    """Both ends are kept, as codes often differ only in their last characters."""
    half = _MAX_NAME_CHARACTERS // 2
    return name if len(name) <= _MAX_NAME_CHARACTERS else f"{name[:half]}…{name[-half:]}"


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'
