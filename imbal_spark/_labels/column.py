"""The label column: reading it, and refusing what cannot be class labels."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._spark.plans import is_large
from imbal_spark._spark.table import INTERNAL, Field, Table, is_text
from imbal_spark._utils import limits
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_CLASS = f"{INTERNAL}class"

_FIRST_ROWS_PER_CLASS = 2
"""`check_first_labels` reads this many times the limit on classes, so that it notices ids even if some repeat."""

_MAX_CODE_LENGTH = 2
"""Labels this short, such as a and A, are taken for codes in which case matters, if there are several other classes."""


def label_sql(field: Field, parameter: str = "label_col") -> str:
    """SQL for a row's label, which is null if the column is null, NaN or blank. Raises for an unsuitable type."""
    if is_text(field.type):
        text = f"CAST({field.ref} AS STRING)"  # the cast drops a collation
        # The first test is cheap, and spares most rows the regular expression.
        starts_with_visible_ascii = f"ascii({text}) BETWEEN {ord('!')} AND {ord('~')}"
        has_other_than_spaces = f"{text} RLIKE r'[^\\s\\p{{Z}}]'"
        return f"IF({starts_with_visible_ascii} OR {has_other_than_spaces}, {text}, NULL)"
    if isinstance(field.type, T.FloatType | T.DoubleType):
        return f"IF(isnan({field.ref}), NULL, {field.ref} + 0Y)"  # adding 0 turns -0.0 into 0.0
    if isinstance(field.type, T.NumericType | T.BooleanType):
        return field.ref
    raise field.wrong_type(parameter, "an integer, a whole-valued float, a boolean or a string")


def to_labels(values: Iterable[Any], field: Field) -> dict[Any, Label]:
    """Map the values that were collected from the label column to class labels, in ascending order and without null.

    Raises if a value is no whole number, boolean or string, or if there are too many.
    """
    labels = {}
    for value in sorted(set(values) - {None}):
        if isinstance(value, float | Decimal) and not _is_whole(value):
            raise DataError(
                f"{quote(field.name)} holds {value}, which is no class label: labels are whole numbers, booleans or "
                "strings. Name the class column, or cut this one into classes."
            )
        labels[value] = int(value) if isinstance(value, Decimal) else value
    if len(labels) > limits.MAX_CLASSES:
        raise DataError(
            f"{quote(field.name)} has more than {limits.MAX_CLASSES:,} different values, too many for class labels. "
            "Name the class column."
        )
    return labels


def _is_whole(number: float | Decimal) -> bool:
    return math.isfinite(number) and number == int(number)


def check_first_labels(table: Table, label: Field) -> None:
    """Refuse a measurement or an id that was named as the label from the first rows, rather than after a full shuffle.

    It takes one small Spark action, and only for a large input.
    """
    has_few_values = isinstance(label.type, T.BooleanType | T.ByteType)
    if has_few_values or not is_large(table.df):
        return
    first_rows = table.df.selectExpr(label_sql(label)).limit(_FIRST_ROWS_PER_CLASS * limits.MAX_CLASSES).collect()
    to_labels((row[0] for row in first_rows), label)


def check_classes(classes: Sequence[Label], unlabelled: int, field: Field, min_classes: int = 2) -> None:
    """Raise if there are fewer than `min_classes`, which is 1 or 2. `unlabelled` counts the rows without a label.

    Where two are needed, it also refuses labels that seem to be different spellings of one class.
    """
    if not classes and not unlabelled:
        raise DataError("The input has no rows. Check its path and any filter on it.")
    if not classes:
        raise DataError(f"{quote(field.name)} is empty in all {pluralize(unlabelled)}. Name the class column.")
    if len(classes) < min_classes:
        raise DataError(
            f"{quote(field.name)} has one class only, {quote(classes[0])}, and at least two are needed. "
            "Check the label column and any filter on the input."
        )
    if min_classes < 2:
        return
    if misspelt := find_misspelt_labels(classes):
        raise DataError(
            f"{quote(field.name)} has the labels {quote_all(misspelt[0])}, which differ only in case or spaces. Spell "
            "each class one way, as lower(trim(...)) does; if they are different classes, rename them."
        )
    warn_of_similar_labels(classes, field)


def find_misspelt_labels(classes: Iterable[Label]) -> list[list[str]]:
    """The spellings of each class that seems to have several, such as "Fraud" and "fraud ".

    Similar labels are taken to differ on purpose in two cases: if they are all the classes there are, as with the
    genotypes AA, Aa and aa; and if they are short codes among several classes, as with the letters a and A.
    """
    groups = _group_similar_labels(classes)
    similar = [spellings for spellings in groups if len(spellings) > 1]
    are_all_classes = len(groups) == 1
    are_short_codes = len(groups) > 2 and all(len(spellings[0]) <= _MAX_CODE_LENGTH for spellings in similar)
    if are_all_classes or are_short_codes:
        return []
    return similar


def warn_of_similar_labels(classes: Iterable[Label], field: Field) -> None:
    """Log a warning if any labels differ only in case or spaces."""
    similar = []
    for spellings in _group_similar_labels(classes):
        if len(spellings) > 1:
            similar.extend(spellings)
    if similar:
        log.warning("%s has classes that differ only in case or spaces: %s", quote(field.name), quote_all(similar))


def _group_similar_labels(classes: Iterable[Label]) -> list[list[str]]:
    """The string labels, in groups that differ only in case or spaces."""
    groups = defaultdict(list)
    for label in sorted(label for label in classes if isinstance(label, str)):
        normal_form = " ".join(label.casefold().split())
        groups[normal_form].append(label)
    return list(groups.values())


def label_literal(label: Label, field: Field) -> Column:
    """A class label as a constant that can be compared with `label_sql(field)`."""
    if is_text(field.type):
        return F.lit(label)
    if isinstance(field.type, T.DecimalType):
        return F.lit(str(label)).cast(field.type)  # the label may be too large for a long
    return F.lit(label).cast(field.type)


def aggregate_by_class(
    df: DataFrame, label: Field, *measures: Column, value: Column | None = None
) -> tuple[dict[Label, Row], Row | None]:
    """The aggregates `measures` for each class in ascending order, and for the unlabelled rows if there are any.

    `value` gives a row's label, by default from the column `label`. One Spark action.
    """
    if value is None:
        value = F.expr(label_sql(label))
    aggregated = df.groupBy(value.alias(_CLASS)).agg(*measures)
    # One row may be for no label, and one more shows that there are too many classes.
    by_value = {row[_CLASS]: row for row in aggregated.limit(limits.MAX_CLASSES + 2).collect()}
    by_class = {name: by_value[collected] for collected, name in to_labels(by_value, label).items()}
    return by_class, by_value.get(None)
