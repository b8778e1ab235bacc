"""Row hashes in which different values stay different, and the salts that keep steps independent."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from pyspark.sql import types as T

from imbal_spark._spark.nested_types import contains_type, is_spatial, named_by_position
from imbal_spark._spark.table import Field, is_text

_NULL = 0x5BD1E9955BD1E995
_TELLING_TYPES = (T.FractionalType, T.TimestampType | T.TimestampNTZType, T.IntegralType)
_TELLING_FIELDS = 6


def hash_sql(fields: Iterable[Field], seed: int = 0) -> str:
    """A 64-bit hash of these columns, whatever their order in the table."""
    return _hash([(field.ref, field.type) for field in sorted(fields, key=lambda field: field.name)], 0, seed)


def hide_from_optimizer(expression: str, name: str) -> str:
    """`expression AS name`, hidden from the optimiser behind a generator.

    The optimiser would otherwise copy it into every filter on it. And Spark 3.5 derives a constraint from it for each
    subset of its columns that is later renamed, which for 30 columns never ends.
    """
    return f"explode(array({expression})) AS {name}"


def distinguishing_fields(fields: Sequence[Field]) -> list[Field]:
    """The few columns whose types make them likeliest to differ from row to row."""
    by_name = sorted(fields, key=lambda field: field.name)
    ranked = [[field for field in by_name if isinstance(field.type, kind)] for kind in _TELLING_TYPES]
    return [field for turn in zip_longest(*ranked) for field in turn if field][:_TELLING_FIELDS]


def make_salt(*ingredients: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(ingredients).encode()).digest()[:8], "big") >> 1


def _hash(values: list[tuple[str, T.DataType]], depth: int, seed: int = 0) -> str:
    parts = [f"{seed}L"]
    for position, (value, data_type) in enumerate(values):
        # xxhash64 skips nulls, so it takes (null, 1) for (1, null) unless a null leaves a mark.
        parts += [f"IF({value} IS NULL, {_NULL + position}L, NULL)", *_hashable(value, data_type, depth)]
    return f"xxhash64({', '.join(parts)})"


def _hashable(value: str, data_type: T.DataType, depth: int) -> Iterator[str]:
    item = f"x{depth}"
    if isinstance(data_type, T.ArrayType):
        yield f"IF({value} IS NULL, 0, size({value}))"
        yield f"transform({value}, {item} -> {_hash([(item, data_type.elementType)], depth + 1)})"
    elif isinstance(data_type, T.MapType):
        entry = _hash([(f"{item}.key", data_type.keyType), (f"{item}.value", data_type.valueType)], depth + 1)
        yield f"sort_array(transform(map_entries({value}), {item} -> {entry}))"
    elif (
        isinstance(data_type, T.StructType)
        and _has_unnameable_members(data_type)
        and contains_type(data_type, is_spatial)
    ):
        renamed = named_by_position(data_type)  # JSON has no form for a geometry
        yield from _hashable(f"CAST({value} AS {renamed.simpleString()})", renamed, depth)
    elif isinstance(data_type, T.StructType) and _has_unnameable_members(data_type):
        yield f"to_json({value})"
    elif isinstance(data_type, T.StructType):
        yield _hash([(f"{value}.{_quoted(field.name)}", field.dataType) for field in data_type.fields], depth)
    elif data_type.typeName() == "variant":
        yield f"to_json({value})"
    elif is_spatial(data_type):
        yield f"st_asbinary({value})"
        yield f"st_srid({value})"
    elif isinstance(data_type, T.UserDefinedType) and contains_type(data_type.sqlType(), _is_refused_by_xxhash64):
        yield f"CAST({value} AS STRING)"  # SQL cannot reach the parts of a user-defined type
    elif is_text(data_type) and data_type != T.StringType():
        yield f"CAST({value} AS BINARY)"  # a collation would hash "a" and "A" alike
    elif not isinstance(data_type, T.NullType):
        yield value


def _is_refused_by_xxhash64(data_type: T.DataType) -> bool:
    return isinstance(data_type, T.MapType) or data_type.typeName() == "variant"


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _has_unnameable_members(struct: T.StructType) -> bool:
    """Whether SQL cannot name each member. It would also take `${...}` for a variable, even in back-ticks."""
    names = {name.lower() for name in struct.names if "${" not in name}
    return len(names) < len(struct.names)
