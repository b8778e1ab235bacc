"""The profile job: count the classes, and list the columns with their types and missing values."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import SparkSession
from pyspark.sql import types as T

from imbal_spark._io.input import InputSettings
from imbal_spark._labels.column import check_classes, label_sql
from imbal_spark._spark.table import Field, Table, is_text, type_name
from imbal_spark._utils.params import JobValues, LabelParams, from_settings
from imbal_spark._utils.text import text_table
from imbal_spark.cli.jobs import JobResult, PreparedJob
from imbal_spark.cli.session import RunSettings
from imbal_spark.counts import ClassCounts, class_counts

PARAMS = (InputSettings, LabelParams, RunSettings)


class _ColumnProfile(NamedTuple):
    name: str
    type_name: str
    n_missing: int


def prepare(values: JobValues) -> PreparedJob:
    source = from_settings(InputSettings, values)
    label_col = from_settings(LabelParams, values).label_col

    def run(spark: SparkSession) -> JobResult:
        # Reading a CSV file counts its missing cells on the way. For other formats `missing_counts` is None.
        df, missing_counts = source.scan(spark, {label_col: "label"})
        table = Table.of(df)
        label = table.find(label_col, "label_col")
        classes = class_counts(df, label_col)
        check_classes(list(classes.counts), classes.unlabelled, label, min_classes=1)
        if missing_counts is None:
            missing_counts = _count_missing_values(table)
        columns = [
            _ColumnProfile(field.name, type_name(field.type), classes.unlabelled if field == label else n_missing)
            for field, n_missing in zip(table.fields, missing_counts, strict=True)
        ]
        return _describe(classes, columns)

    return run


def _count_missing_values(table: Table) -> list[int]:
    """Count them for each column, in one Spark action."""
    counts = [f"count_if({_value_or_null_sql(field)} IS NULL)" for field in table.fields]
    return list(table.df.selectExpr(*counts).collect()[0])


def _value_or_null_sql(field: Field) -> str:
    """NaN and blank are missing here, as they are in a label."""
    if is_text(field.type) or isinstance(field.type, T.FractionalType):
        return label_sql(field)
    return field.ref


def _describe(classes: ClassCounts, columns: Sequence[_ColumnProfile]) -> JobResult:
    paragraphs = [
        str(classes),
        f"imbalance ratio: {classes.imbalance_ratio:,.1f} to 1",
        text_table(("column", "type", "missing"), columns, left=2),
    ]
    data = {
        "counts": classes.counts,
        "unlabelled": classes.unlabelled,
        "imbalance_ratio": classes.imbalance_ratio,
        "columns": {column.name: column.type_name for column in columns},
        "missing": {column.name: column.n_missing for column in columns},
    }
    return JobResult("\n\n".join(paragraphs), data)
