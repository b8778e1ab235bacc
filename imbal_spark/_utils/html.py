"""Tables as HTML. All text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

from imbal_spark._utils.text import cell_text, text_table


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """A table whose first `left` columns hold text, flush left. The others hold figures, flush right.

    A figure such as "0.81 to 0.92" stays on one line. Styles are inline, as a notebook has none of our style sheet.
    """
    head = _table_row("th", header, left, figure_style="text-align:right")
    body = "".join(_table_row("td", row, left, figure_style="text-align:right;white-space:nowrap") for row in rows)
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _table_row(tag: str, values: Sequence[object], left: int, figure_style: str) -> str:
    cells = []
    for position, value in enumerate(values):
        style = "text-align:left" if position < left else figure_style
        cells.append(f'<{tag} style="{style}">{escape(cell_text(value))}</{tag}>')
    return f"<tr>{''.join(cells)}</tr>"


class Tabular:
    """A result that prints as a table, and shows as one in a notebook."""

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        """The header and the rows."""
        raise NotImplementedError

    def _notes(self) -> list[str]:
        """Paragraphs that follow the table."""
        return []

    def __str__(self) -> str:
        return "\n\n".join([text_table(*self._table()), *self._notes()])

    def _repr_html_(self) -> str:
        paragraphs = [f"<p>{escape(note)}</p>" for note in self._notes()]
        return html_table(*self._table()) + "".join(paragraphs)
