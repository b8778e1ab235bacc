"""What Delta Lake needs to be told, beyond what other formats do."""

import re

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from imbal_spark._io.partitioning import Partitioning
from imbal_spark._io.tables import quoted

OVERWRITE_OPTIONS = {"overwriteSchema": "true", "partitionOverwriteMode": "static"}
"""Replace the columns and all rows, even if the session is set to replace only the partitions that get new rows."""

_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")


def column_mapping_options(df: DataFrame) -> dict[str, str]:
    """Delta takes a name such as "Amount (EUR)" only with column mapping. Old readers lack it, so it is no default."""
    is_needed = any(_NEEDS_COLUMN_MAPPING.search(name) for name in _field_names(df.schema))
    return {"delta.columnMapping.mode": "name"} if is_needed else {}


def folder_partitioning(spark: SparkSession, path: str) -> Partitioning:
    """That of the Delta table at `path`. Overwriting its schema drops the partitioning unless it is given again."""
    (detail,) = spark.sql(f"DESCRIBE DETAIL delta.{quoted(path)}").collect()
    return Partitioning(columns=tuple(detail["partitionColumns"]))


def _field_names(data_type: T.DataType) -> list[str]:
    if isinstance(data_type, T.StructType):
        return [name for field in data_type.fields for name in (field.name, *_field_names(field.dataType))]
    if isinstance(data_type, T.ArrayType):
        return _field_names(data_type.elementType)
    if isinstance(data_type, T.MapType):
        return _field_names(data_type.keyType) + _field_names(data_type.valueType)
    return []
