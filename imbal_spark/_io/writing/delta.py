"""What Delta Lake needs to be told, beyond what other formats do."""

import re
from collections.abc import Iterator

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from imbal_spark._io.storage.tables import quote_identifier
from imbal_spark._io.writing.partitioning import Partitioning

OVERWRITE_OPTIONS = {"overwriteSchema": "true", "partitionOverwriteMode": "static"}
"""Replace the columns and all rows, even if the session is set to replace only the partitions that get new rows."""

_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")
"""The characters that Delta takes in a name only with column mapping, as in "Amount (EUR)"."""


def column_mapping_options(df: DataFrame) -> dict[str, str]:
    """Return the option that turns column mapping on, if a name needs it. Old readers lack it, so it is no default."""
    if any(_NEEDS_COLUMN_MAPPING.search(name) for name in _field_names(df.schema)):
        return {"delta.columnMapping.mode": "name"}
    return {}


def folder_partitioning(spark: SparkSession, path: str) -> Partitioning:
    """Return the partitioning of the Delta table at `path`. An overwrite drops it unless it is given again."""
    (detail,) = spark.sql(f"DESCRIBE DETAIL delta.{quote_identifier(path)}").collect()
    return Partitioning(columns=tuple(detail["partitionColumns"]))


def _field_names(data_type: T.DataType) -> Iterator[str]:
    """Yield the names of a type's fields, at any depth."""
    if isinstance(data_type, T.StructType):
        for field in data_type.fields:
            yield field.name
            yield from _field_names(field.dataType)
    elif isinstance(data_type, T.ArrayType):
        yield from _field_names(data_type.elementType)
    elif isinstance(data_type, T.MapType):
        yield from _field_names(data_type.keyType)
        yield from _field_names(data_type.valueType)
