"""Numbers with a decimal point or comma, and with or without groups of thousands."""

from collections.abc import Mapping, Set

from pyspark.sql import Column
from pyspark.sql import functions as F

from imbal_spark._text import show
from imbal_spark.errors import DataError

_OTHER = {".": ",", ",": "."}
_THIN = r"\u00a0\u202f\u2019\x27"
# A leading zero, a 19th digit or the plus of a telephone number marks a code, which stays text.
_SIGN = r"(?!\+\d{7})[-+\u2212]?"
_SHORT = r"(0|[1-9]\d{0,14})"


def _forms(mark: str) -> dict[str, str]:
    grouped, spaced = (rf"[1-9]\d{{0,2}}([{between}]\d{{3}}){{1,4}}" for between in (_OTHER[mark] + _THIN, " "))
    digits = rf"({_SHORT}|{grouped})([{mark}]\d*)?|({spaced})?[{mark}]\d+"
    return {
        f"whole{mark}": rf"{_SIGN}({_SHORT}|{grouped})",
        f"real{mark}": rf"{_SIGN}(({digits})(e\d\d?|e[-+]\d{{1,3}})?|inf|infinity)",
    }


FORMS = {"BIGINT": rf"{_SIGN}(0|[1-9]\d{{0,17}})", **_forms("."), **_forms(",")}
COMMONEST = {rf"-?{_SHORT}": list(FORMS), rf"-?{_SHORT}\.(\d\d?|\d{{4,}})": ["real."]}
"""Values that need not be tried against every form, and the forms that they fit."""


def decimal_mark(fits: Mapping[str, Set[str]], sep: str) -> str:
    """The one mark of a file, from the forms that each of its columns fits."""
    shown, unclear = {}, []
    for name, forms in fits.items():
        for mark, other in _OTHER.items():
            if f"real{mark}" not in forms or f"whole{mark}" in forms:
                continue
            if f"real{other}" not in forms or (f"whole{other}" in forms and mark == "." and sep == ","):
                shown[mark] = name
            elif f"whole{other}" in forms:
                unclear.append((name, mark))
    remedy = 'Add --decimal "." or --decimal ",".'
    if sep == "," and "," in shown:  # between commas, "1,5" may well be a list
        unclear.append((shown.pop(","), ","))
    if len(shown) > 1:
        raise DataError(f"{show(shown['.'])} has decimal points, but {show(shown[','])} has decimal commas. {remedy}")
    for name, mark in () if shown else unclear:
        raise DataError(
            f'{show(name)} has numbers like 1{mark}234, where "{mark}" may or may not mark decimals. {remedy}'
        )
    return next(iter(shown), ".")


def read(text: Column, forms: Set[str], mark: str) -> Column | None:
    if not forms & {"BIGINT", f"real{mark}"}:
        return None
    plain = F.translate(text, f"\u2212{mark}{_OTHER[mark]} \u00a0\u202f\u2019'", "-.")
    return plain.cast("bigint" if forms & {"BIGINT", f"whole{mark}"} else "double")
