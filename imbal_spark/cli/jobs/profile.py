"""The profile job."""

from pyspark.sql import SparkSession
from pyspark.sql import types as T

from imbal_spark._io.input import InputSettings
from imbal_spark._labels.column import check_classes, label_sql
from imbal_spark._spark.table import Field, Table, is_text, type_name
from imbal_spark._utils.params import JobValues, LabelParams, from_settings
from imbal_spark._utils.text import text_table
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.session import RunSettings
from imbal_spark.counts import class_counts

PARAMS = (InputSettings, LabelParams, RunSettings)


def prepare(values: JobValues) -> Work:
    source, label_col = from_settings(InputSettings, values), from_settings(LabelParams, values).label_col

    def work(spark: SparkSession) -> Result:
        df, missing = source.scan(spark, {label_col: "label"})
        table = Table.of(df)
        label = table.find(label_col, "label_col")
        counts = class_counts(df, label_col)
        check_classes(list(counts.counts), counts.unlabelled, label, least=1)
        if missing is None:
            missing = table.df.selectExpr(*(f"count_if({_value(each)} IS NULL)" for each in table.fields)).collect()[0]
        lines = [
            (field.name, type_name(field.type), counts.unlabelled if field == label else gaps)
            for field, gaps in zip(table.fields, missing, strict=True)
        ]
        columns = text_table(("column", "type", "missing"), lines, left=2)
        return Result(
            f"{counts}\n\nimbalance ratio: {counts.imbalance_ratio:,.1f} to 1\n\n{columns}",
            {
                "counts": counts.counts,
                "unlabelled": counts.unlabelled,
                "imbalance_ratio": counts.imbalance_ratio,
                "columns": {name: kind for name, kind, _ in lines},
                "missing": {name: gaps for name, _, gaps in lines},
            },
        )

    return work


def _value(field: Field) -> str:
    """NaN and blank are missing here, as they are in a label."""
    return label_sql(field) if is_text(field.type) or isinstance(field.type, T.FractionalType) else field.ref
