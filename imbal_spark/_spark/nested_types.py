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
    return isinstance(data_type, T.StructType) and any(contains_type(field.dataType, matches) for field in data_type)


def is_spatial(data_type: T.DataType) -> bool:
    """By name, as older versions of pyspark lack these classes."""
    return type(data_type).__name__ in ("GeometryType", "GeographyType")


def named_by_position(data_type: T.DataType) -> T.DataType:
    """The type with the members of each struct named f0, f1 and so on. A cast to it renames them."""
    if isinstance(data_type, T.ArrayType):
        return T.ArrayType(named_by_position(data_type.elementType))
    if isinstance(data_type, T.MapType):
        return T.MapType(named_by_position(data_type.keyType), named_by_position(data_type.valueType))
    if isinstance(data_type, T.StructType):
        types = [named_by_position(field.dataType) for field in data_type]
        return T.StructType([T.StructField(f"f{position}", each) for position, each in enumerate(types)])
    return data_type
