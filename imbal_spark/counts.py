"""Class counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import warn_of_similar_labels
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import Table
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import COLUMN


@dataclass(frozen=True)
class ClassCounts(Tabular):
    """The rows of each class, in the order of the labels, and the rows without a label."""

    counts: Counts
    unlabelled: int

    @property
    def imbalance_ratio(self) -> float:
        """The largest class over the smallest; NaN without any class."""
        return max(self.counts.values()) / min(self.counts.values()) if self.counts else float("nan")

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        total = sum(self.counts.values())
        lines = [(str(label), rows, f"{rows / total:.3%}") for label, rows in self.counts.items()]
        return ("class", "rows", "share"), lines + [("(no label)", self.unlabelled, "")] * bool(self.unlabelled)


@translate_errors()
def class_counts(df: DataFrame, label_col: str = "label") -> ClassCounts:
    """Count the rows of each class. Null, NaN and blank labels count as `unlabelled`.

    Runs one Spark action, which reads the label column only.
    """
    table = Table.of(df)
    groups = ClassGroups.count(table, table.find(COLUMN.check("label_col", label_col), "label_col"))
    warn_of_similar_labels(groups.classes, groups.label)
    return ClassCounts(groups.counts, groups.unlabelled)
