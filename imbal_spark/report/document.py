"""The frame of every report."""

from collections.abc import Iterable
from html import escape
from importlib import resources
from pathlib import Path


class Document:
    """One page that opens offline and shows in a notebook."""

    def save(self, path: str | Path) -> None:
        """Write the page to a local file."""
        Path(path).write_text(self.html(), encoding="utf-8")

    def html(self) -> str:
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(self._title())}</title></head><body>{self._repr_html_()}</body></html>\n"
        )

    def _repr_html_(self) -> str:
        style = resources.files(__package__).joinpath("style.css").read_text()
        head = f"<style>{style}</style><h1>{escape(self._title())}</h1>"
        return f'<main class="imbal-spark">{head}{"".join(self._sections())}</main>'

    def _title(self) -> str:
        raise NotImplementedError

    def _sections(self) -> Iterable[str]:
        raise NotImplementedError
