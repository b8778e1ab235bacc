"""An exact copy of any DataFrame in Parquet.

Parquet refuses some of Spark's types, and the session's options may make it refuse old dates or round timestamps. Such
values are stored as plain numbers, text or bytes, and are turned back when they are read.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.nested_types import contains_type, has_case_clash, is_spatial, named_by_position

_MIXED_SRID = -1
"""The `srid` of a spatial type whose values each have their own."""


def copy_to_parquet(df: DataFrame, path: str) -> DataFrame:
    """Write `df` to the new folder `path`, and return a DataFrame that reads it. One Spark action."""
    # The files name the columns by position, as the user's names may be repeated or hold any character.
    names = [f"c{position}" for position in range(len(df.columns))]
    to_write: list[Column | str] = []
    to_read: list[Column | str] = []
    for name, field in zip(names, df.schema, strict=True):
        if contains_type(field.dataType, _needs_encoding):
            value = F.col(name).cast(named_by_position(field.dataType))
            to_write.append(_encode(value, field.dataType).alias(name))
            to_read.append(_decode(F.col(name), field.dataType).alias(name, metadata=field.metadata))
        else:
            to_write.append(name)
            to_read.append(name)

    encoded = df.toDF(*names).select(*to_write)
    encoded.write.parquet(path)

    # A session that skips missing or broken files would take an emptied copy for a table without rows.
    reader = df.sparkSession.read.options(ignoreMissingFiles=False, ignoreCorruptFiles=False)
    stored = reader.schema(encoded.schema).parquet(escape_glob(path))
    return stored.select(*to_read).toDF(*df.columns)


def _is_calendar_interval(data_type: T.DataType) -> bool:
    """It goes by name, as older versions of pyspark lack the class."""
    return type(data_type).__name__ == "CalendarIntervalType"


def _needs_encoding(data_type: T.DataType) -> bool:
    """Whether Parquet may refuse or alter values of this type. The types inside it are not considered."""
    if isinstance(data_type, T.StructType):
        return not data_type.names or has_case_clash(data_type)
    is_refused = isinstance(data_type, T.NullType) or _is_calendar_interval(data_type) or is_spatial(data_type)
    return is_refused or isinstance(data_type, T.DateType | T.TimestampType)


def _encode(value: Column, data_type: T.DataType) -> Column:
    """The value in a form that Parquet stores exactly. `value` must have the type `named_by_position(data_type)`."""
    if isinstance(data_type, T.ArrayType):
        return F.transform(value, lambda element: _encode(element, data_type.elementType))
    if isinstance(data_type, T.MapType):
        entries_type = _entries_of(data_type)
        return _encode(F.map_entries(value).cast(named_by_position(entries_type)), entries_type)
    if isinstance(data_type, T.StructType):
        members = [
            _encode(value[f"f{position}"], member.dataType).alias(f"f{position}")
            for position, member in enumerate(data_type)
        ]
        # Parquet has no struct without members. All that such a value tells is that it is not null.
        encoded = F.struct(*members) if members else F.lit(True)
        return F.when(value.isNotNull(), encoded)
    if isinstance(data_type, T.DateType):
        return F.unix_date(value)
    if isinstance(data_type, T.TimestampType):
        return F.unix_micros(value)
    if isinstance(data_type, T.NullType) or _is_calendar_interval(data_type):
        return value.cast("string")
    if is_spatial(data_type):
        well_known_binary = F.call_function("st_asbinary", value)
        srid = F.call_function("st_srid", value)
        return F.struct(well_known_binary.alias("wkb"), srid.alias("srid"))
    return value


def _decode(stored: Column, data_type: T.DataType) -> Column:
    """The value of the type `data_type` that `_encode` stored."""
    if isinstance(data_type, T.ArrayType):
        return F.transform(stored, lambda element: _decode(element, data_type.elementType))
    if isinstance(data_type, T.MapType):
        return F.map_from_entries(_decode(stored, _entries_of(data_type)))
    if isinstance(data_type, T.StructType):
        members = [
            _decode(stored[f"f{position}"], member.dataType).alias(member.name, metadata=member.metadata)
            for position, member in enumerate(data_type)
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
    """A geometry or a geography. A type with a fixed SRID comes back only if Spark gets that SRID as a constant."""
    from_bytes = "st_geomfromwkb" if type(data_type).__name__ == "GeometryType" else "st_geogfromwkb"
    srid_of_type: int = data_type.srid  # type: ignore[attr-defined]
    srid = stored["srid"] if srid_of_type == _MIXED_SRID else F.lit(srid_of_type)
    return F.call_function("st_setsrid", F.call_function(from_bytes, stored["wkb"]), srid)


def _entries_of(map_type: T.MapType) -> T.ArrayType:
    """The type that `map_entries` returns."""
    return T.ArrayType(T.StructType().add("key", map_type.keyType).add("value", map_type.valueType))
