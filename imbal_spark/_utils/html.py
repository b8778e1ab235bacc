"""Tables as HTML. All text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

from imbal_spark._utils.text import cell_text, text_table


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        sides = ("left" if position < left else "right" for position in range(len(cells)))
        texts = (escape(cell_text(cell)) for cell in cells)
        return "".join(
            f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in zip(sides, texts, strict=True)
        )

    body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
    return f"<table><thead><tr>{line('th', header)}</tr></thead><tbody>{body}</tbody></table>"


class Tabular:
    """Prints as a table, and shows as one in a notebook."""

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        return []

    def __str__(self) -> str:
        return "\n\n".join([text_table(*self._table()), *self._notes()])

    def _repr_html_(self) -> str:
        return html_table(*self._table()) + "".join(f"<p>{escape(note)}</p>" for note in self._notes())
