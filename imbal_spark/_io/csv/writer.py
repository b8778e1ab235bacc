"""Writing CSV whose values survive the round trip."""

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from imbal_spark._io.csv.formulas import escape_cell, escape_name
from imbal_spark._spark.table import is_text, type_name
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError

OPTIONS = {
    "header": "true",
    "escape": '"',
    "multiLine": "true",
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
}
"""By default Spark writes no header, escapes a quote with a backslash instead of doubling it, and trims strings."""


def check_writable(df: DataFrame) -> None:
    """Refuse nested and binary columns."""
    for field in df.schema.fields:
        if not isinstance(field.dataType, T.AtomicType) or isinstance(field.dataType, T.BinaryType):
            raise ParameterError(
                f"CSV cannot hold the column {quote(field.name)}, which is {type_name(field.dataType)}. "
                "Use --output-format parquet."
            )


def escape_formulas(df: DataFrame) -> DataFrame:
    """Put an apostrophe before each name and each text that a spreadsheet would run. Numbers stay numbers."""
    # The columns are addressed by position, because a name may hold dots and back-ticks.
    numbered = df.toDF(*(f"c{position}" for position in range(len(df.columns))))
    columns = []
    for field in numbered.schema.fields:
        column = numbered[field.name]
        columns.append(escape_cell(column) if is_text(field.dataType) else column)
    return numbered.select(*columns).toDF(*map(escape_name, df.columns))
