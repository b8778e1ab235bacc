"""Counting a table's rows by group. A group is the rows of one class that agree in the strata columns, if any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyspark.sql import Column

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import check_classes, check_first_labels, label_literal, label_sql, to_labels
from imbal_spark._selection.quotas import apportion_randomly
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError

UNLABELLED = -1
"""The class position of the rows without a label. Their groups sort before those of the first class."""


@dataclass(frozen=True)
class ClassGroups:
    """The groups of a table, ordered by class and then by id. Each array has an entry for each group."""

    label: Field
    strata: tuple[Field, ...]
    classes: tuple[Label, ...]
    """The class labels, in ascending order."""
    id_sql: str
    """The SQL for the id of a row's group, which is a hash of its label and its stratum."""
    ids: Ints
    class_of: Ints
    """The position of each group's class in `classes`, or `UNLABELLED`."""
    stratum_of: Ints
    """A number for each group's stratum, from 0."""
    sizes: Ints
    """The rows of each group."""

    @classmethod
    def count(cls, table: Table, label: Field, strata: Sequence[Field] = ()) -> "ClassGroups":
        """Count the rows of each group. One Spark action, which reads only the label and the strata."""
        check_first_labels(table, label)
        value_sql = label_sql(label)
        stratum_sql = hash_sql(strata)
        # Without strata there is a group for each class, and one for the unlabelled rows.
        max_groups = limits.MAX_CLASS_GROUPS if strata else limits.MAX_CLASSES + 1
        pairs = table.df.selectExpr(f"{value_sql} AS label", f"{stratum_sql} AS stratum")
        counted = pairs.groupBy("label", "stratum").count()
        rows = (
            counted.selectExpr("label", "xxhash64(label, stratum)", "stratum", "count").limit(max_groups + 1).collect()
        )

        labels = to_labels((row[0] for row in rows), label)
        if len(rows) > max_groups:
            names = quote_all(field.name for field in strata)
            raise DataError(f"strata {names} make more than {max_groups:,} groups. Use fewer or coarser columns.")

        position_of = {value: position for position, value in enumerate(labels)}
        groups = sorted((position_of.get(value, UNLABELLED), *numbers) for value, *numbers in rows)
        class_of, ids, stratum_hashes, sizes = np.array(groups, dtype=np.int64).reshape(-1, 4).T
        return cls(
            label=label,
            strata=tuple(strata),
            classes=tuple(labels.values()),
            id_sql=f"xxhash64({value_sql}, {stratum_sql})",
            ids=ids,
            class_of=class_of,
            stratum_of=np.unique(stratum_hashes, return_inverse=True)[1],
            sizes=sizes,
        )

    @property
    def rows(self) -> int:
        """The number of all rows, with or without a label."""
        return int(self.sizes.sum())

    @property
    def unlabelled(self) -> int:
        """The number of rows without a label."""
        return int(self.sizes[self.class_of == UNLABELLED].sum())

    @cached_property
    def counts(self) -> Counts:
        """The number of rows in each class."""
        return {label: int(self.sizes[self.of_class(position)].sum()) for position, label in enumerate(self.classes)}

    def of_class(self, position: int) -> slice:
        """Where the groups of the class at this position are in the arrays."""
        start, stop = np.searchsorted(self.class_of, [position, position + 1])
        return slice(start, stop)

    def allocate(self, targets: Counts, unlabelled: int, seed: int) -> Ints:
        """Share each class's target among its groups in proportion to their sizes, and likewise for `unlabelled`."""
        totals = [unlabelled, *(targets[label] for label in self.classes)]
        shares = np.zeros_like(self.sizes)
        for position, total in enumerate(totals, start=UNLABELLED):
            if total:
                groups = self.of_class(position)
                shares[groups] = apportion_randomly(total, self.sizes[groups], seed)
        return shares

    def in_classes(self, labels: Iterable[Label]) -> Column:
        """A filter for the rows of these classes, in a form that Spark can push down to the files."""
        # The cast drops a collation, under which different labels would compare as equal.
        value = self.label.col.cast("string") if is_text(self.label.type) else self.label.col
        return value.isin([label_literal(label, self.label) for label in labels])

    def describe(self, table: Table, group: int) -> str:
        """Name a group for an error message. With strata, one Spark action fetches their values."""
        class_name = f"Class {quote(self.classes[self.class_of[group]])} of {quote(self.label.name)}"
        if not self.strata:
            return class_name
        group_rows = table.df.where(f"{self.id_sql} = {self.ids[group]}L")
        values = group_rows.select(*(field.ref for field in self.strata)).take(1)[0]
        conditions = [f"{quote(field.name)} = {quote(value)}" for field, value in zip(self.strata, values, strict=True)]
        return f"{class_name} with {' and '.join(conditions)}"

    def require_classes(self) -> None:
        """Raise unless there are at least two classes, each spelled in one way."""
        check_classes(self.classes, self.unlabelled, self.label)
