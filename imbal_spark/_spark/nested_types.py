"""Questions about Spark types that may lie inside arrays, maps and structs."""

from collections.abc import Callable

from pyspark.sql import types as T


def contains_type(data_type: T.DataType, matches: Callable[[T.DataType], bool]) -> bool:
    """Whether the type, or any type inside it, matches."""
    if matches(data_type):
        return True
    if isinstance(data_type, T.ArrayType):
        return contains_type(data_type.elementType, matches)
    if isinstance(data_type, T.MapType):
        return contains_type(data_type.keyType, matches) or contains_type(data_type.valueType, matches)
    if isinstance(data_type, T.StructType):
        return any(contains_type(member.dataType, matches) for member in data_type)
    return False


def is_spatial(data_type: T.DataType) -> bool:
    """Whether the type is a geometry or a geography. It goes by name, as older versions of pyspark lack the classes."""
    return type(data_type).__name__ in ("GeometryType", "GeographyType")


def named_by_position(data_type: T.DataType) -> T.DataType:
    """The type with the members of each struct named f0, f1 and so on. A cast to it renames them."""
    if isinstance(data_type, T.ArrayType):
        return T.ArrayType(named_by_position(data_type.elementType))
    if isinstance(data_type, T.MapType):
        return T.MapType(named_by_position(data_type.keyType), named_by_position(data_type.valueType))
    if isinstance(data_type, T.StructType):
        renamed = T.StructType()
        for position, member in enumerate(data_type):
            renamed.add(f"f{position}", named_by_position(member.dataType))
        return renamed
    return data_type


def has_case_clash(struct: T.StructType) -> bool:
    """Whether two members have the same name when case is ignored, as it is by Spark's SQL and by Parquet files."""
    return len({name.lower() for name in struct.names}) < len(struct.names)
