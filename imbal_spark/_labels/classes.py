"""Class labels as Python values, and the names that users give them.

Array code: no Spark.
"""

from collections.abc import Iterable
from decimal import Decimal, InvalidOperation

from imbal_spark._utils.params import Label
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import ParameterError

Counts = dict[Label, int]
"""The number of rows of each class."""


def find_class(wanted: Label, classes: Iterable[Label], parameter: str) -> Label:
    """The one of `classes` that `wanted` names. `parameter` is the setting that gave it, for the error message."""
    classes = list(classes)
    for label in classes:
        if is_name_of_class(wanted, label):
            return label
    raise ParameterError(f"{parameter} names the class {quote(wanted)}, which no row has. Use {quote_all(classes)}.")


def is_name_of_class(name: Label, label: Label) -> bool:
    """Whether `name` stands for the class `label`. Text may name a number or a boolean, as on a command line."""
    if isinstance(label, str):
        return label == str(name)
    return label == as_number(name)


def as_number(label: Label) -> Decimal | None:
    """The finite number that a label spells, where true is 1 and false is 0, or None if it spells none."""
    text = str(label).lower()
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None
