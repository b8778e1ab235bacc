"""Writing CSV whose values survive the round trip."""

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from imbal_spark._spark.table import type_name
from imbal_spark._text import show
from imbal_spark.errors import ParameterError

OPTIONS = {
    "header": "true",
    "escape": '"',
    "multiLine": "true",
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
}


def check_writable(df: DataFrame) -> None:
    for field in df.schema.fields:
        if not isinstance(field.dataType, T.AtomicType) or isinstance(field.dataType, T.BinaryType):
            raise ParameterError(
                f"CSV cannot hold the column {show(field.name)}, which is {type_name(field.dataType)}. "
                "Use --output-format parquet."
            )
