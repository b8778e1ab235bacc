"""What a user can say about a CSV input."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from imbal_spark._utils.params import COLUMNS, FLAG, TEXT, Params, ParamType, choice, integer, param
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import ParameterError

Role = Literal["text", "number", "label", "code", "any"]
"""What a job knows of a column that its values may not show.

- "text" always stays text.
- "number" is always numeric. Each cell is read by itself, and one that is no number is missing.
- "label" holds classes.
- "code" stays text if reading it as numbers would alter it, as it would the version 3.10.
- "any" gets the type that all its cells fit. Unlike in a column without a role, a word among numbers is no error.
"""

LISTING_OPTIONS = ("pathglobfilter", "recursivefilelookup", "modifiedbefore", "modifiedafter", "basepath")
"""The options of Spark's reader that choose files. They are passed on to it."""

_DIALECT_OPTIONS = ("quote", "escape", "comment", "nullvalue", "multiline")
"""The options of Spark's CSV reader that this reader follows too."""

_SETTING_OF_OPTION = {"sep": "sep", "delimiter": "sep", "encoding": "encoding", "header": "header"}
"""The options of Spark's CSV reader that are other names for a setting."""


def _is_encoding(name: object) -> bool:
    if not isinstance(name, str):
        return False
    try:
        "".encode(name)  # This refuses a codec that is not for text, such as hex.
        codecs.lookup(name)
    except LookupError:
        return False
    return True


def _parse_column_types(text: Any) -> Any:
    """Turn "zip:text,price:number" into a dict. A column's name may hold a colon."""
    if not isinstance(text, str):
        return text
    pairs = (pair.rsplit(":", 1) for pair in text.split(","))
    return {name.strip(): type_name.strip() for name, type_name in pairs}


_ENCODING = ParamType("an encoding, such as gbk or cp1252", _is_encoding)
_COLUMN_TYPES = ParamType(
    "columns with the type text or number, such as zip:text,price:number",
    lambda value: isinstance(value, Mapping) and all(role in ("text", "number") for role in value.values()),
    dict,
    _parse_column_types,
)


@dataclass(frozen=True, kw_only=True)
class CsvSettings(Params):
    """The settings that settle what a CSV file leaves open."""

    sep: str | None = param(None, TEXT, "CSV: the separator, or tab; by default it is found")
    encoding: str = param("utf-8", _ENCODING, "CSV: the encoding")
    header: bool | None = param(None, FLAG, "CSV: whether there is a header; without, columns are _c0, _c1, ...")
    column_names: Sequence[str] = param((), COLUMNS, "CSV: the names of the columns of a file without a header")
    column_types: Mapping[str, Role] | None = param(
        None, _COLUMN_TYPES, "CSV: columns to read as text or number, such as zip:text,price:number"
    )
    skip_rows: int = param(0, integer(0), "CSV: lines above the header, if they are not recognised as a title")
    decimal: str | None = param(None, choice(".", ","), "CSV: the decimal mark, if the numbers leave it open")
    date_order: str | None = param(
        None, choice("dmy", "mdy", "text"), "CSV: dmy or mdy for dates such as 01/02/2024, or text to keep them"
    )
    keep_totals: bool = param(False, FLAG, "CSV: keep a row that looks like the table's totals")
    keep_apostrophes: bool = param(False, FLAG, "CSV: keep the apostrophe that escapes a formula, as in '=A1")
    # This one has no flag. A job turns it off if it merely copies the columns to which it gives no role.
    uses_every_column: bool = param(True, replace(FLAG, parse=None), "whether a word among numbers is an error")

    def with_options(self, options: Mapping[str, str]) -> "CsvSettings":
        """Check the reader's options, whose names are in lower case, and take over those that are settings too."""
        known = (*_SETTING_OF_OPTION, *_DIALECT_OPTIONS, *LISTING_OPTIONS)
        changes: dict[str, Any] = {}
        for name, text in options.items():
            if name not in known:
                raise ParameterError(f"A CSV input takes no option {quote(name)}. Use {quote_all(known)}.")
            if name in ("quote", "escape") and len(text) > 1:
                raise ParameterError(f"The CSV option {name} must be one character, not {quote(text)}.")
            if name in _SETTING_OF_OPTION:
                changes[_SETTING_OF_OPTION[name]] = FLAG.read(name, text) if name == "header" else text
        return replace(self, **changes)
