"""Classes and strata: which rows belong together, and how many there are."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyspark.sql import Column

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import check_classes, check_first_labels, label_literal, label_sql, to_labels
from imbal_spark._selection.quotas import share_fairly
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

UNLABELLED = -1


@dataclass(frozen=True)
class ClassGroups:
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
    def count(cls, table: Table, label: Field, strata: Sequence[Field] = ()) -> "ClassGroups":
        """One Spark action, on the label and strata columns."""
        check_first_labels(table, label)
        value = label_sql(label)
        id_sql = f"xxhash64({value}, {hash_sql(strata)})"
        most = limits.MAX_CLASS_GROUPS if strata else limits.MAX_CLASSES + 1
        counted = table.df.selectExpr(f"{value} AS label", f"{hash_sql(strata)} AS stratum")
        counted = counted.groupBy("label", "stratum").count()
        rows = counted.selectExpr("label", "xxhash64(label, stratum)", "count").limit(most + 1).collect()

        labels = to_labels((row[0] for row in rows), label)
        if len(rows) > most:
            names = quote_all(field.name for field in strata)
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

    def allocate(self, targets: Counts, unlabelled: int, seed: int) -> Ints:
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
        name = f"Class {quote(self.classes[self.class_of[group]])} of {quote(self.label.name)}"
        if not self.strata:
            return name
        row = table.df.where(f"{self.id_sql} = {self.ids[group]}L").select(*(f.ref for f in self.strata)).take(1)[0]
        values = " and ".join(f"{quote(f.name)} = {quote(value)}" for f, value in zip(self.strata, row, strict=True))
        return f"{name} with {values}"

    def require_classes(self) -> None:
        check_classes(self.classes, self.unlabelled, self.label)
