"""A report's section on which columns the model goes by."""

from html import escape

from imbal_spark.models.model import Model

_SHOWN_FEATURES = 15
"""More would push the rest of the page out of sight. `Model.feature_importances` has them all."""

_NOTE = (
    "The mean size of each column's contribution to the log-odds, among the held-out rows that score highest. It says "
    "what the model goes by, which need not be what causes the outcome."
)


def importances_section(model: Model | None) -> str:
    importances = model.feature_importances if model else None
    if not importances:
        return ""
    greatest = max(importances.values()) or 1.0
    rows = [
        f'<tr><td class="name">{escape(name)}</td><td class="number">{importance:.2f}</td>'
        f'<td class="bar"><div style="width:{importance / greatest:.1%}"></div></td></tr>'
        for name, importance in list(importances.items())[:_SHOWN_FEATURES]
    ]
    others = f" {len(importances) - len(rows):,} more matter less." if len(importances) > len(rows) else ""
    return f'<h2>Which columns matter</h2><table>{"".join(rows)}</table><p class="note">{escape(_NOTE + others)}</p>'
