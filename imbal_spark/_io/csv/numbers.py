"""Numbers as people write them: with either decimal mark, groups of thousands, a unit, or a minus of any form."""

_OTHER_MARK = {".": ",", ",": "."}
_FULL_WIDTH = "".join(map(chr, range(0xFF10, 0xFF1A))) + "\uff0e\uff0c\uff0d\u2212"
_ASCII = "0123456789.,--"

_CURRENCY = r"(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN"
_UNIT = rf"{_CURRENCY}|[%\uff05]|元|円|kr|zł|Kč|[kcm]m|[km]g|lbs?|°[CF]"
UNIT = rf"({_UNIT})"
POINT_CURRENCIES = ("$", "US$", "£", "¥", "￥", "₹")
"""Where these are paid, a comma groups thousands."""

_D = r"[0-9\uff10-\uff19]"
_LEADING = rf"[1-9\uff11-\uff19]{_D}{{0,2}}"
# A leading zero marks a code, and a double holds 15 digits.
_WHOLE = rf"(?:[0\uff10]|[1-9\uff11-\uff19]{_D}{{0,14}})"
_THIN = r"\u00a0\u202f\u2019\x27"
_MARKS = {".": r".\uff0e", ",": r",\uff0c"}
_EXPONENT = r"(?:[eE][-+]\d{1,3}|[eE]\d\d?)"


def _signed(digits: str) -> str:
    """`digits` with any unit, and with a sign before them, a minus after them, or brackets around them."""
    before = rf"(?:(?:{_CURRENCY})\h?)?"
    after = rf"(?:\h?(?:{_UNIT}))?"
    one_sign = r"(?=[^()]*$|[^-()]*\([^-()]*\)[^-()]*$)(?!-.*-$)"
    telephone = r"\+\d{7}"
    return rf"{one_sign}(?!{telephone})(?:[-+(\u2212\uff0d]?{before}|{before}[-+(\u2212])(?:{digits})[-)]?{after}\)?"


def _grouped(between: str) -> str:
    return rf"{_LEADING}(?:(?:[{between}]{_D}{{3}}){{1,4}}|(?:[{between}]{_D}{{2}})+[{between}]{_D}{{3}})"


def _real(mark: str, whole: str = _WHOLE) -> str:
    groups = _grouped(_MARKS[_OTHER_MARK[mark]] + _THIN + " ")
    return rf"(?:(?:{whole}|{groups})(?:[{_MARKS[mark]}]{_D}*)?|[{_MARKS[mark]}]{_D}+){_EXPONENT}?"


PLAIN_KINDS = {
    "plain whole": r"-?(?:0|[1-9]\d{0,14})",
    "plain point": r"-?(?:(?:0|[1-9]\d{0,14})\.(?:\d\d?|\d{4,}+)|(?:0|[1-9]\d{3,14})\.\d{3})(?:[eE][-+]?\d\d?)?",
    "plain point or thousands": r"-?[1-9]\d{0,2}\.\d{3}",
}
"""The commonest cells, which Spark's cast reads."""

KINDS = {
    "long": r"-?[1-9]\d{15,17}",
    "whole": _signed(f"{_WHOLE}|{_grouped(_THIN)}"),
    "point or thousands": _signed(rf"{_LEADING}\.{_D}{{3}}"),
    "comma or thousands": _signed(rf"{_LEADING},{_D}{{3}}"),
    "thousands with commas": _signed(_grouped(",")),
    "thousands with points": _signed(_grouped(".")),
    # 12E12 may be a part number, and 555 123 456 a telephone's.
    "number or code": rf"\d+E\d\d?|\d\d+e\d\d?|{_grouped(' ')}",
    "either mark": _signed(rf"{_WHOLE}{_EXPONENT}|{_grouped(' ')}") + "|[-+]?(?i:inf|infinity)",
    "comma or list": r"\d+,\d+",
    "point": _signed(_real(".")),
    "comma": _signed(_real(",")),
    "digits of a code": _signed(_real(".", rf"{_D}+")) + r"|\+\d+",
}
"""A cell is of the first kind that it matches."""

_UNMARKED = {"plain whole", "long", "whole", "number or code", "either mark"}
UNCLEAR = {".": {"plain point or thousands", "point or thousands"}, ",": {"comma or thousands"}}
SHOWING = {
    ".": {"plain point", "point", "thousands with commas"},
    ",": {"comma", "comma or list", "thousands with points"},
}
FITTING = {mark: _UNMARKED | UNCLEAR["."] | UNCLEAR[","] | SHOWING[mark] for mark in ".,"}
WHOLE = {
    ".": {"plain whole", "long", "whole", "thousands with commas", *UNCLEAR[","]},
    ",": {"plain whole", "long", "whole", "thousands with points", *UNCLEAR["."]},
}
"""By decimal mark, the kinds that have no fraction."""


def value_sql(cell: str, mark: str, type_name: str = "DOUBLE") -> str:
    """The number in `cell`, or null. `mark` is the decimal mark of cells that can be read with either."""
    text = f"translate({cell}, '{_FULL_WIDTH}', '{_ASCII}')"
    sign = rf"IF({text} RLIKE r'(?<![eE])-|\(', '-', '')"
    digits = rf"regexp_extract({text}, r'[\d.,][\d.,{_THIN} ]*{_EXPONENT}?', 0)"
    branches = []
    for decimal in (mark, _OTHER_MARK[mark]):
        plain = f"replace(regexp_replace({digits}, r'[{_OTHER_MARK[decimal]}{_THIN} ]', ''), ',', '.')"
        pattern = _signed(_real(decimal, rf"{_D}+")) + r"|\+\d+"
        branches.append(f"WHEN {cell} RLIKE r'^(?:{pattern})$' THEN {sign} || {plain}")
    return f"try_cast(CASE {' '.join(branches)} WHEN {cell} RLIKE r'(?i)^[-+]?inf' THEN {cell} END AS {type_name})"
