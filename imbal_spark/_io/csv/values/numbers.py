"""Numbers as people write them: with either decimal mark, groups of thousands, a unit, or a minus of any form.

The patterns are Java's, as Spark matches them. A `mark` is a decimal mark, "." or ",".
"""

MARKS = (".", ",")

_OTHER_MARK = {".": ",", ",": "."}

_FULL_WIDTH_CHARACTERS = "".join(map(chr, range(0xFF10, 0xFF1A))) + "\uff0e\uff0c\uff0d\u2212"
"""The digits, point, comma and hyphen of East Asian text, and the typographic minus."""

_ASCII_CHARACTERS = "0123456789.,--"
"""What each of the full-width characters stands for."""

_CURRENCY = r"(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN"
"""Matches any currency symbol, also as US$ or R$, and common codes. These may stand before a number."""

UNIT = rf"{_CURRENCY}|[%\uff05]|元|円|kr|zł|Kč|[kcm]m|[km]g|lbs?|°[CF]"
"""Matches what may stand after a number."""

POINT_CURRENCIES = {"$", "US$", "£", "¥", "￥", "₹"}
"""Where these are paid, a point marks decimals and a comma groups thousands."""

_DIGIT = r"[0-9\uff10-\uff19]"
_NONZERO_DIGIT = r"[1-9\uff11-\uff19]"
_ANY_DIGITS = rf"{_DIGIT}+"

_FIRST_GROUP = rf"{_NONZERO_DIGIT}{_DIGIT}{{0,2}}"
"""Matches the 12 of 12,345."""

_WHOLE = rf"(?:[0\uff10]|{_NONZERO_DIGIT}{_DIGIT}{{0,14}})"
"""Matches up to 15 digits, which a double holds exactly. A leading zero is the sign of a code, and does not match."""

_GROUPING_CHARACTERS = r"\u00a0\u202f\u2019\x27"
"""No-break spaces and apostrophes, which group thousands and are never decimal marks."""

_MARK_CHARACTERS = {".": r".\uff0e", ",": r",\uff0c"}
"""Each mark in its ASCII and its full-width form."""

_EXPONENT = r"(?:[eE][-+]\d{1,3}|[eE]\d\d?)"
"""Matches e-308 and E12. Three digits without a sign, as in 12E345, are more likely part of a code."""


def _signed(digits: str) -> str:
    """Match `digits` with any unit, and with a sign before them, a minus after them, or brackets around them."""
    has_one_sign = r"(?=[^()]*$|[^-()]*\([^-()]*\)[^-()]*$)(?!-.*-$)"
    is_no_telephone_number = r"(?!\+\d{7})"
    currency = rf"(?:(?:{_CURRENCY})\h?)?"
    prefix = rf"(?:[-+(\u2212\uff0d]?{currency}|{currency}[-+(\u2212])"  # -$5 or $-5
    suffix = rf"[-)]?(?:\h?(?:{UNIT}))?\)?"  # 5-, (5) € or (5 €)
    return rf"{has_one_sign}{is_no_telephone_number}{prefix}(?:{digits}){suffix}"


def _grouped(separators: str) -> str:
    """Match a whole number whose groups are divided by one of these characters."""
    thousands = rf"(?:[{separators}]{_DIGIT}{{3}}){{1,4}}"  # 1,234,567
    indian = rf"(?:[{separators}]{_DIGIT}{{2}})+[{separators}]{_DIGIT}{{3}}"  # 12,34,567
    return rf"{_FIRST_GROUP}(?:{thousands}|{indian})"


def _decimal(mark: str, whole: str = _WHOLE) -> str:
    """Match a number with this decimal mark, such as 1234, 1,234.5, .5 or 1.5e3. The other mark may group it."""
    grouped = _grouped(_MARK_CHARACTERS[_OTHER_MARK[mark]] + _GROUPING_CHARACTERS + " ")
    decimal_mark = f"[{_MARK_CHARACTERS[mark]}]"
    with_whole_part = rf"(?:{whole}|{grouped})(?:{decimal_mark}{_DIGIT}*)?"
    fraction_alone = rf"{decimal_mark}{_DIGIT}+"
    return rf"(?:{with_whole_part}|{fraction_alone}){_EXPONENT}?"


def _number_or_code(mark: str) -> str:
    """Match whatever can be read as a number if need be, even 007 and +4915112345678."""
    return _signed(_decimal(mark, _ANY_DIGITS)) + r"|\+\d+"


_NOT_THREE_DECIMALS = r"(?:0|[1-9]\d{0,14})\.(?:\d\d?|\d{4,}+)"
_THREE_DECIMALS_BUT_NO_GROUP = r"(?:0|[1-9]\d{3,14})\.\d{3}"

PLAIN_KINDS = {
    # -12
    "plain whole": r"-?(?:0|[1-9]\d{0,14})",
    # 1.5, 0.125 and 1234.567, whose point cannot group thousands
    "plain point": rf"-?(?:{_NOT_THREE_DECIMALS}|{_THREE_DECIMALS_BUT_NO_GROUP})(?:[eE][-+]?\d\d?)?",
    # 1.234
    "plain point or thousands": r"-?[1-9]\d{0,2}\.\d{3}",
}
"""The commonest kinds of cells, which Spark's cast reads."""

KINDS = {
    # 16 to 18 digits, which a long holds exactly and a double may not
    "long": r"-?[1-9]\d{15,17}",
    # $12 and 1'200
    "whole": _signed(f"{_WHOLE}|{_grouped(_GROUPING_CHARACTERS)}"),
    # 1.234 €
    "point or thousands": _signed(rf"{_FIRST_GROUP}\.{_DIGIT}{{3}}"),
    # 1,234
    "comma or thousands": _signed(rf"{_FIRST_GROUP},{_DIGIT}{{3}}"),
    # 1,234,567
    "thousands with commas": _signed(_grouped(",")),
    # 1.234.567
    "thousands with points": _signed(_grouped(".")),
    # 12E12, which may be a part number, and 555 123 456, which may be a telephone's
    "number or code": rf"\d+E\d\d?|\d\d+e\d\d?|{_grouped(' ')}",
    # 2e-3, -1 234 and inf
    "either mark": _signed(rf"{_WHOLE}{_EXPONENT}|{_grouped(' ')}") + "|[-+]?(?i:inf|infinity)",
    # 1,5, which may be a list of two
    "comma or list": r"\d+,\d+",
    # $1,234.50
    "point": _signed(_decimal(".")),
    # 1.234,50
    "comma": _signed(_decimal(",")),
    # 007, +4915112345678, and more digits than a number holds
    "digits of a code": _number_or_code("."),
}
"""The other kinds of numbers. A cell is of the first kind that it matches."""

ALL_KINDS = {*PLAIN_KINDS, *KINDS}

DIGITS_ONLY_KINDS = {"plain whole", "long", "whole", "number or code"}
"""A column of identifiers may consist of these."""

KINDS_AMBIGUOUS_IN = {".": {"plain point or thousands", "point or thousands"}, ",": {"comma or thousands"}}
"""By mark, the kinds in which that character may mark decimals or group thousands."""

AMBIGUOUS_KINDS = KINDS_AMBIGUOUS_IN["."] | KINDS_AMBIGUOUS_IN[","]

KINDS_SHOWING = {
    ".": {"plain point", "point", "thousands with commas"},
    ",": {"comma", "comma or list", "thousands with points"},
}
"""By mark, the kinds that can be read with this decimal mark only."""

KINDS_FITTING = {mark: DIGITS_ONLY_KINDS | {"either mark"} | AMBIGUOUS_KINDS | KINDS_SHOWING[mark] for mark in MARKS}
"""By mark, the kinds that can be read with this decimal mark."""

WHOLE_KINDS = {
    ".": {"plain whole", "long", "whole", "thousands with commas", *KINDS_AMBIGUOUS_IN[","]},
    ",": {"plain whole", "long", "whole", "thousands with points", *KINDS_AMBIGUOUS_IN["."]},
}
"""By mark, the kinds that have no fraction when they are read with this decimal mark."""


def value_sql(cell: str, mark: str, type_name: str = "DOUBLE") -> str:
    """Return the SQL for the number in `cell`, or null. `mark` decides for a cell that can be read with either."""
    text = f"translate({cell}, '{_FULL_WIDTH_CHARACTERS}', '{_ASCII_CHARACTERS}')"
    # A bracket makes the number negative, and so does a minus that is not the exponent's.
    sign = rf"IF({text} RLIKE r'(?<![eE])-|\(', '-', '')"
    digits = rf"regexp_extract({text}, r'[\d.,][\d.,{_GROUPING_CHARACTERS} ]*{_EXPONENT}?', 0)"
    branches = []
    for tried_mark in (mark, _OTHER_MARK[mark]):
        ungrouped = f"regexp_replace({digits}, r'[{_OTHER_MARK[tried_mark]}{_GROUPING_CHARACTERS} ]', '')"
        with_point = f"replace({ungrouped}, ',', '.')"
        branches.append(f"WHEN {cell} RLIKE r'^(?:{_number_or_code(tried_mark)})$' THEN {sign} || {with_point}")
    branches.append(f"WHEN {cell} RLIKE r'(?i)^[-+]?inf' THEN {cell}")
    return f"try_cast(CASE {' '.join(branches)} END AS {type_name})"
