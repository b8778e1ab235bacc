"""An exact copy of any DataFrame in Parquet.

Parquet refuses some of Spark's types, and the session's options may make it refuse old dates or round timestamps. Such
values are stored as plain numbers, text or bytes, and are turned back when they are read.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.nested_types import contains_type, is_spatial, named_by_position

_MIXED_SRID = -1
"""The `srid` of a spatial type whose values each have their own."""


def copy_to_parquet(df: DataFrame, path: str) -> DataFrame:
    """Write `df` to the new folder `path`, and return a DataFrame that reads it. One Spark action."""
    fields = {f"c{position}": field for position, field in enumerate(df.schema)}
    encoded: dict[str, Column] = {}
    decoded: dict[str, Column] = {}
    for name, field in fields.items():
        if contains_type(field.dataType, _needs_encoding):
            value = F.col(name).cast(named_by_position(field.dataType))
            encoded[name] = _encode(value, field.dataType).alias(name)
            decoded[name] = _decode(F.col(name), field.dataType).alias(name, metadata=field.metadata)
    stored = df.toDF(*fields).select(*(encoded.get(name, name) for name in fields))
    stored.write.parquet(path)

    # A session that skips missing or broken files would take an emptied copy for a table without rows.
    reader = df.sparkSession.read.options(ignoreMissingFiles=False, ignoreCorruptFiles=False)
    rows = reader.schema(stored.schema).parquet(escape_glob(path))
    return rows.select(*(decoded.get(name, name) for name in fields)).toDF(*df.columns)


def _is_calendar_interval(data_type: T.DataType) -> bool:
    return type(data_type).__name__ == "CalendarIntervalType"


def _needs_encoding(data_type: T.DataType) -> bool:
    if isinstance(data_type, T.StructType):
        distinct_names = {name.lower() for name in data_type.names}
        return not data_type.names or len(distinct_names) < len(data_type.names)
    is_refused = isinstance(data_type, T.NullType) or _is_calendar_interval(data_type) or is_spatial(data_type)
    return is_refused or isinstance(data_type, T.DateType | T.TimestampType)


def _encode(value: Column, data_type: T.DataType) -> Column:
    """`value` has the type `named_by_position(data_type)`."""
    if isinstance(data_type, T.ArrayType):
        return F.transform(value, lambda element: _encode(element, data_type.elementType))
    if isinstance(data_type, T.MapType):
        return _encode(F.map_entries(value).cast(named_by_position(_entries_of(data_type))), _entries_of(data_type))
    if isinstance(data_type, T.StructType):
        members = [_encode(value[f"f{i}"], field.dataType).alias(f"f{i}") for i, field in enumerate(data_type)]
        return F.when(value.isNotNull(), F.struct(*members) if members else F.lit(True))
    if isinstance(data_type, T.DateType):
        return F.unix_date(value)
    if isinstance(data_type, T.TimestampType):
        return F.unix_micros(value)
    if isinstance(data_type, T.NullType) or _is_calendar_interval(data_type):
        return value.cast("string")
    if is_spatial(data_type):
        shape = F.call_function("st_asbinary", value)
        return F.struct(shape.alias("wkb"), F.call_function("st_srid", value).alias("srid"))
    return value


def _decode(stored: Column, data_type: T.DataType) -> Column:
    if isinstance(data_type, T.ArrayType):
        return F.transform(stored, lambda element: _decode(element, data_type.elementType))
    if isinstance(data_type, T.MapType):
        return F.map_from_entries(_decode(stored, _entries_of(data_type)))
    if isinstance(data_type, T.StructType):
        members = [
            _decode(stored[f"f{i}"], field.dataType).alias(field.name, metadata=field.metadata)
            for i, field in enumerate(data_type)
        ]
        return F.when(stored.isNotNull(), F.struct(*members))
    if isinstance(data_type, T.DateType):
        return F.date_from_unix_date(stored)
    if isinstance(data_type, T.TimestampType):
        return F.timestamp_micros(stored)
    if isinstance(data_type, T.NullType):
        return F.lit(None)
    if _is_calendar_interval(data_type):
        return stored.cast(data_type)
    if is_spatial(data_type):
        return _decode_spatial(stored, data_type)
    return stored


def _decode_spatial(stored: Column, data_type: T.DataType) -> Column:
    """A constant SRID becomes a part of the result's type."""
    from_bytes = "st_geomfromwkb" if type(data_type).__name__ == "GeometryType" else "st_geogfromwkb"
    srid_of_type: int = data_type.srid  # type: ignore[attr-defined]
    srid = stored["srid"] if srid_of_type == _MIXED_SRID else F.lit(srid_of_type)
    return F.call_function("st_setsrid", F.call_function(from_bytes, stored["wkb"]), srid)


def _entries_of(map_type: T.MapType) -> T.ArrayType:
    return T.ArrayType(T.StructType().add("key", map_type.keyType).add("value", map_type.valueType))
