"""One spelling for each level of a category.

A batch may give a column another type than it had in training: a code that was an integer comes as a double from
pandas, or as text from a CSV file. So each level has one spelling as text, whatever type it comes in.

Array code: no Spark.
"""

from decimal import Decimal, InvalidOperation
from typing import Literal

import numpy as np

LevelType = Literal["text", "number", "boolean"]

_WORDS_AS_NUMBERS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")
_NUMBERS_AS_BOOLEANS: dict[str | None, str] = {"1": "true", "0": "false"}

_MAX_EXPONENT = 400
"""This is beyond a double's range. Without a limit, text such as 1e999999 would be spelled out digit by digit."""


def spell_level(text: str | None, trained_type: LevelType | None, *, is_fractional: bool = False) -> str | None:
    """The level of a value that was cast to text, from a float or a decimal if `is_fractional`. None is missing.

    A code is the same whether it comes as 7, 7.0 or "7", and so is a flag as true, "True" or 1. Any other word in a
    column that held numbers or booleans in training is missing.
    """
    if text is None:
        return None
    if trained_type == "text":
        # Text stays as it is, so "07" is not "7". Only the ".0" that a fractional type has added is taken off.
        if is_fractional:
            return _spell_number(text) or text
        return text
    number = _spell_number(_WORDS_AS_NUMBERS.get(text.strip().lower(), text))
    if trained_type == "boolean":
        return _NUMBERS_AS_BOOLEANS.get(number)
    return number and as_float32_would_spell(number)


def as_float32_would_spell(number: str) -> str:
    """A float32 that was widened to a double, such as 0.10000000149011612, becomes 0.1 again. Others stay."""
    if "." not in number:
        return number
    with np.errstate(over="ignore"):
        narrow = np.float32(number)
    return np.format_float_positional(narrow, trim="-") if float(narrow) == float(number) else number


def _spell_number(text: str) -> str | None:
    """The number without an exponent or trailing zeros, or None if the text is not a number."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    if number.is_nan() or abs(number.adjusted()) > _MAX_EXPONENT:
        return None
    digits = f"{number:f}"
    if "." in digits:
        return digits.rstrip("0").rstrip(".")
    return digits
