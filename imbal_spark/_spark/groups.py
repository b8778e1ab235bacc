"""Classes and strata: which rows belong together, and how many there are."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._kernels.arrays import Ints
from imbal_spark._kernels.quotas import share_fairly
from imbal_spark._kernels.targets import Counts
from imbal_spark._params import Label
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.plans import is_large
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._text import count, listing, show
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

MAX_CLASSES = 10_000
MAX_GROUPS = 5_000_000
UNLABELLED = -1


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
                f"{show(field.name)} holds {value}, which is no class label: labels are whole numbers, booleans or "
                "strings. Name the class column, or cut this one into classes."
            )
        labels[value] = int(value) if isinstance(value, Decimal) else value
    if len(labels) > MAX_CLASSES:
        raise DataError(
            f"{show(field.name)} has more than {MAX_CLASSES:,} different values, too many for class labels. "
            "Name the class column."
        )
    return labels


def glance_at_labels(table: Table, label: Field) -> None:
    """Refuse a measurement or an id given as the label from the first rows, rather than after shuffling them all."""
    if not isinstance(label.type, T.BooleanType | T.ByteType) and is_large(table.df):
        first = table.df.selectExpr(label_sql(label)).limit(2 * MAX_CLASSES).collect()
        to_labels((row[0] for row in first), label)


def _twins(classes: Iterable[Label]) -> list[list[str]]:
    """The labels by their form without case and spaces."""
    spellings = defaultdict(list)
    for label in sorted(label for label in classes if isinstance(label, str)):
        spellings[" ".join(label.casefold().split())].append(label)
    return list(spellings.values())


def misspelt(classes: Iterable[Label]) -> list[list[str]]:
    """The spellings of each class that has several.

    They are meant to differ if they are all the classes there are, as AA, Aa and aa; or short codes among many, as
    the letters a and A.
    """
    spellings = _twins(classes)
    twins = [each for each in spellings if len(each) > 1]
    is_meant = len(spellings) == 1 or (len(spellings) > 2 and all(len(each[0]) <= 2 for each in twins))
    return [] if is_meant else twins


def point_out_twins(classes: Iterable[Label], field: Field) -> None:
    if twins := [label for each in _twins(classes) if len(each) > 1 for label in each]:
        log.warning("%s has classes that differ only in case or spaces: %s", show(field.name), listing(twins))


def check_classes(classes: Sequence[Label], unlabelled: int, field: Field, least: int = 2) -> None:
    if not classes and not unlabelled:
        raise DataError("The input has no rows. Check its path and any filter on it.")
    if not classes:
        raise DataError(f"{show(field.name)} is empty in all {count(unlabelled)}. Name the class column.")
    if len(classes) < least:
        raise DataError(
            f"{show(field.name)} has one class only, {show(classes[0])}, and at least two are needed. "
            "Check the label column and any filter on the input."
        )
    if least < 2:
        return
    for spellings in misspelt(classes):
        raise DataError(
            f"{show(field.name)} has the labels {listing(spellings)}, which differ only in case or spaces. Spell "
            "each class one way, as lower(trim(...)) does; if they are different classes, rename them."
        )
    point_out_twins(classes, field)


@dataclass(frozen=True)
class Groups:
    """The rows of a table by class and stratum, ordered by class and then by id."""

    label: Field
    strata: tuple[Field, ...]
    classes: tuple[Label, ...]
    id_sql: str
    """Gives a row's group id."""
    ids: Ints
    class_of: Ints
    """Each group's position in `classes`, or `UNLABELLED`."""
    sizes: Ints

    @classmethod
    def count(cls, table: Table, label: Field, strata: Sequence[Field] = ()) -> "Groups":
        """One Spark action, on the label and strata columns."""
        glance_at_labels(table, label)
        value = label_sql(label)
        id_sql = f"xxhash64({value}, {hash_sql(strata)})"
        most = MAX_GROUPS if strata else MAX_CLASSES + 1
        counted = table.df.selectExpr(f"{value} AS label", f"{hash_sql(strata)} AS stratum")
        counted = counted.groupBy("label", "stratum").count()
        rows = counted.selectExpr("label", "xxhash64(label, stratum)", "count").limit(most + 1).collect()

        labels = to_labels((row[0] for row in rows), label)
        if len(rows) > most:
            names = listing(field.name for field in strata)
            raise DataError(f"strata {names} make more than {most:,} groups. Use fewer or coarser columns.")
        position = {value: index for index, value in enumerate(labels)}
        groups = sorted((position.get(row[0], UNLABELLED), row[1], row[2]) for row in rows)
        class_of, ids, sizes = np.array(groups, dtype=np.int64).reshape(-1, 3).T
        return cls(label, tuple(strata), tuple(labels.values()), id_sql, ids, class_of, sizes)

    @property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def unlabelled(self) -> int:
        return int(self.sizes[self.class_of == UNLABELLED].sum())

    @cached_property
    def counts(self) -> Counts:
        return {label: int(self.sizes[self.of_class(index)].sum()) for index, label in enumerate(self.classes)}

    def of_class(self, index: int) -> slice:
        return slice(*np.searchsorted(self.class_of, [index, index + 1]))

    def share_out(self, targets: Counts, unlabelled: int, seed: int) -> Ints:
        """Each group's part of its class's target, in proportion to its size."""
        totals = [unlabelled, *(targets[label] for label in self.classes)]
        shares = np.zeros_like(self.sizes)
        for index, total in enumerate(totals, start=UNLABELLED):
            if total:
                shares[self.of_class(index)] = share_fairly(total, self.sizes[self.of_class(index)], seed)
        return shares

    def in_classes(self, labels: Iterable[Label]) -> Column:
        """A filter that Spark can push down to the files."""
        value = self.label.col.cast("string") if is_text(self.label.type) else self.label.col
        return value.isin([label_literal(label, self.label) for label in labels])

    def describe(self, table: Table, group: int) -> str:
        """A class or a stratum of one, for an error message. One Spark action if there are strata."""
        name = f"Class {show(self.classes[self.class_of[group]])} of {show(self.label.name)}"
        if not self.strata:
            return name
        row = table.df.where(f"{self.id_sql} = {self.ids[group]}L").select(*(f.ref for f in self.strata)).take(1)[0]
        values = " and ".join(f"{show(f.name)} = {show(value)}" for f, value in zip(self.strata, row, strict=True))
        return f"{name} with {values}"

    def require_classes(self) -> None:
        check_classes(self.classes, self.unlabelled, self.label)


def label_literal(label: Label, field: Field) -> Column:
    if isinstance(field.type, T.DecimalType):
        return F.lit(str(label)).cast(field.type)
    return F.lit(label) if is_text(field.type) else F.lit(label).cast(field.type)
