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


def label_sql(field: Field, parameter: str = "label_col") -> str:
    """The column's value, or null for no label: null, NaN or blank."""
    if is_text(field.type):
        # The cast drops a collation. The pattern is any character that is not white space.
        text = f"CAST({field.ref} AS STRING)"
        return f"IF(ascii({text}) BETWEEN 33 AND 126 OR {text} RLIKE r'[^\\s\\p{{Z}}]', {text}, NULL)"
    if isinstance(field.type, T.FloatType | T.DoubleType):
        return f"IF(isnan({field.ref}), NULL, {field.ref} + 0Y)"  # adding 0 turns -0.0 into 0.0
    if isinstance(field.type, T.NumericType | T.BooleanType):
        return field.ref
    raise field.wrong_type(parameter, "an integer, a whole-valued float, a boolean or a string")


def to_labels(values: Iterable[Any], field: Field) -> dict[Any, Label]:
    """The class label for each collected value but null, in ascending order."""
    labels = {}
    for value in sorted(set(values) - {None}):
        if isinstance(value, float | Decimal) and not (math.isfinite(value) and value == int(value)):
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


def check_first_labels(table: Table, label: Field) -> None:
    """Refuse a measurement or an id given as the label from the first rows, rather than after shuffling them all."""
    if not isinstance(label.type, T.BooleanType | T.ByteType) and is_large(table.df):
        first = table.df.selectExpr(label_sql(label)).limit(2 * limits.MAX_CLASSES).collect()
        to_labels((row[0] for row in first), label)


def _twins(classes: Iterable[Label]) -> list[list[str]]:
    """The labels by their form without case and spaces."""
    spellings = defaultdict(list)
    for label in sorted(label for label in classes if isinstance(label, str)):
        spellings[" ".join(label.casefold().split())].append(label)
    return list(spellings.values())


def find_misspelt_labels(classes: Iterable[Label]) -> list[list[str]]:
    """The spellings of each class that has several.

    They are meant to differ if they are all the classes there are, as AA, Aa and aa; or short codes among many, as
    the letters a and A.
    """
    spellings = _twins(classes)
    twins = [each for each in spellings if len(each) > 1]
    is_meant = len(spellings) == 1 or (len(spellings) > 2 and all(len(each[0]) <= 2 for each in twins))
    return [] if is_meant else twins


def warn_of_similar_labels(classes: Iterable[Label], field: Field) -> None:
    if twins := [label for each in _twins(classes) if len(each) > 1 for label in each]:
        log.warning("%s has classes that differ only in case or spaces: %s", quote(field.name), quote_all(twins))


def check_classes(classes: Sequence[Label], unlabelled: int, field: Field, least: int = 2) -> None:
    if not classes and not unlabelled:
        raise DataError("The input has no rows. Check its path and any filter on it.")
    if not classes:
        raise DataError(f"{quote(field.name)} is empty in all {pluralize(unlabelled)}. Name the class column.")
    if len(classes) < least:
        raise DataError(
            f"{quote(field.name)} has one class only, {quote(classes[0])}, and at least two are needed. "
            "Check the label column and any filter on the input."
        )
    if least < 2:
        return
    for spellings in find_misspelt_labels(classes):
        raise DataError(
            f"{quote(field.name)} has the labels {quote_all(spellings)}, which differ only in case or spaces. Spell "
            "each class one way, as lower(trim(...)) does; if they are different classes, rename them."
        )
    warn_of_similar_labels(classes, field)


def label_literal(label: Label, field: Field) -> Column:
    if isinstance(field.type, T.DecimalType):
        return F.lit(str(label)).cast(field.type)
    return F.lit(label) if is_text(field.type) else F.lit(label).cast(field.type)


def aggregate_by_class(
    df: DataFrame, label: Field, *measures: Column, value: Column | None = None
) -> tuple[dict[Label, Row], Row | None]:
    """The aggregates `measures` for each class in ascending order, and for the unlabelled rows if there are any.

    `value` gives a row's label, by default from the column `label`. One Spark action.
    """
    value = F.expr(label_sql(label)) if value is None else value
    aggregated = df.groupBy(value.alias(_CLASS)).agg(*measures)
    # One row may be for no label, and one more shows that there are too many classes.
    by_value = {row[_CLASS]: row for row in aggregated.limit(limits.MAX_CLASSES + 2).collect()}
    by_class = {name: by_value[value] for value, name in to_labels(by_value, label).items()}
    return by_class, by_value.get(None)
