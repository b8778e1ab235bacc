"""The frame of every report."""

import os
from collections.abc import Iterable
from html import escape
from importlib import resources
from pathlib import Path

from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError


class Document:
    """One page that opens offline and shows in a notebook. A subclass gives its title and its sections."""

    @public_api()
    def save(self, path: str | Path) -> None:
        """Write the page to a file.

        Parameters
        ----------
        path : str or Path
            A file on the machine that runs this code, in a folder that exists. A file of that name is replaced.
        """
        if not isinstance(path, str | os.PathLike):
            raise ParameterError(f"path must be text or a Path, not {type(path).__name__}. Give the name of a file.")
        Path(path).write_text(self.html(), encoding="utf-8")

    def html(self) -> str:
        """Return the page as text.

        Returns
        -------
        str
            A whole HTML document, with its styles and charts inside it.
        """
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(self._title())}</title></head><body>{self._repr_html_()}</body></html>\n"
        )

    def _repr_html_(self) -> str:
        """The page's body. Its styles apply only within the class `imbal-spark`, and leave a notebook's alone."""
        style = resources.files(__package__).joinpath("style.css").read_text()
        sections = "".join(self._sections())
        return f'<main class="imbal-spark"><style>{style}</style><h1>{escape(self._title())}</h1>{sections}</main>'

    def _title(self) -> str:
        """Plain text, which is escaped here."""
        raise NotImplementedError

    def _sections(self) -> Iterable[str]:
        """HTML, in which the subclass has escaped all text."""
        raise NotImplementedError


def check_type(name: str, value: object, expected: type, remedy: str) -> None:
    """Refuse a report's argument of the wrong kind at once, and not when the page is drawn."""
    if not isinstance(value, expected):
        raise ParameterError(f"{name} must be of the type {expected.__name__}, not {type(value).__name__}. {remedy}")
