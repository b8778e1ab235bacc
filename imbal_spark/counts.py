"""Counting the rows of each class, to see how imbalanced a table is."""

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
from imbal_spark._utils.public_api import public_api


@dataclass(frozen=True)
class ClassCounts(Tabular):
    """The result of `class_counts`. It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    counts : dict
        The number of rows of each class, in ascending order of the labels.
    unlabelled : int
        The number of rows without a label.

    Examples
    --------
    >>> result = im.class_counts(df)
    >>> result.counts
    {0: 900, 1: 100}
    >>> result.imbalance_ratio
    9.0
    """

    counts: Counts
    unlabelled: int

    @property
    def imbalance_ratio(self) -> float:
        """The rows of the largest class divided by those of the smallest, or NaN if there is no class."""
        if not self.counts:
            return float("nan")
        return max(self.counts.values()) / min(self.counts.values())

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        labelled = sum(self.counts.values())
        rows = [(str(label), count, f"{count / labelled:.3%}") for label, count in self.counts.items()]
        if self.unlabelled:
            rows.append(("(no label)", self.unlabelled, ""))
        return ("class", "rows", "share"), rows


@public_api()
@translate_errors()
def class_counts(df: DataFrame, label_col: str = "label") -> ClassCounts:
    """Count the rows of each class.

    Parameters
    ----------
    df : DataFrame
        The rows to count.
    label_col : str, default="label"
        The class column, of whole numbers, booleans or strings. Null, NaN and blank mean no label.

    Returns
    -------
    ClassCounts
        The rows of each class, and the rows without a label.

    Notes
    -----
    It runs one Spark aggregation, which reads only the label column. Labels that differ only in case or spaces are
    counted apart, and pointed out in a warning.

    Examples
    --------
    >>> print(im.class_counts(df))
    class  rows    share
    0       900  90.000%
    1       100  10.000%
    """
    table = Table.of(df)
    label = table.find(COLUMN.check("label_col", label_col), "label_col")
    groups = ClassGroups.count(table, label)
    warn_of_similar_labels(groups.classes, label)
    return ClassCounts(groups.counts, groups.unlabelled)
