"""Hashes of rows, and the salts that keep the random choices of different steps independent.

A row's hash decides which sample, split or fold it falls in. So any change to the values that this module gives would
change the rows that users get for a seed.

Spark's `xxhash64` alone would give different rows the same hash: it skips nulls and ignores where an array ends. It
also refuses some types. The expressions that are built here make up for both.
"""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

from pyspark.sql import types as T

from imbal_spark._spark.nested_types import contains_type, has_case_clash, is_spatial, named_by_position
from imbal_spark._spark.table import Field, is_text, quote_identifier

_NULL_MARKER = 0x5BD1E9955BD1E995
"""What is hashed for a null, plus the null's position. The number is arbitrary, and unlikely to occur in data."""

_DISTINGUISHING_TYPES = (T.FractionalType, T.TimestampType | T.TimestampNTZType, T.IntegralType)
"""The kinds of column that are cheap to read and likely to differ from row to row, the likeliest first."""

_MAX_DISTINGUISHING_FIELDS = 6
"""Room for two columns of each kind. More would tell more rows apart, but each must be read in every pass."""


def hash_sql(fields: Iterable[Field], seed: int = 0) -> str:
    """SQL for a 64-bit hash of these columns, which does not depend on their order in the table."""
    values = [(field.ref, field.type) for field in _sorted_by_name(fields)]
    return _hash_values(values, depth=0, seed=seed)


def hide_from_optimizer(expression: str, name: str) -> str:
    """SQL for `expression AS name`, behind a generator that the optimiser does not look into.

    The optimiser would otherwise copy the expression into every filter on it. Spark 3.5 would also derive a constraint
    from it for each subset of its columns that is later renamed, which for 30 columns never ends.
    """
    return f"explode(array({expression})) AS {name}"


def distinguishing_fields(fields: Sequence[Field]) -> list[Field]:
    """The few columns whose types make them likeliest to tell rows apart. The kinds of column take turns."""
    by_name = _sorted_by_name(fields)
    by_kind = []
    for kind in _DISTINGUISHING_TYPES:
        by_kind.append([field for field in by_name if isinstance(field.type, kind)])
    interleaved = [field for field in chain.from_iterable(zip_longest(*by_kind)) if field is not None]
    return interleaved[:_MAX_DISTINGUISHING_FIELDS]


def make_salt(*ingredients: object) -> int:
    """A non-negative long that depends on the `repr` of the ingredients, and so is the same in every process."""
    digest = hashlib.sha256(repr(ingredients).encode()).digest()
    first_64_bits = int.from_bytes(digest[:8], "big")
    return first_64_bits >> 1


def _sorted_by_name(fields: Iterable[Field]) -> list[Field]:
    return sorted(fields, key=lambda field: field.name)


def _hash_values(values: list[tuple[str, T.DataType]], depth: int, seed: int = 0) -> str:
    """SQL for the hash of these SQL expressions. `depth` counts the lambda functions that enclose them."""
    arguments = [f"{seed}L"]
    for position, (value, data_type) in enumerate(values):
        # xxhash64 skips nulls, so it would take (null, 1) for (1, null) if a null left no marker.
        arguments.append(f"IF({value} IS NULL, {_NULL_MARKER + position}L, NULL)")
        arguments.extend(_hash_arguments(value, data_type, depth))
    return f"xxhash64({', '.join(arguments)})"


def _hash_arguments(value: str, data_type: T.DataType, depth: int) -> list[str]:
    """The arguments of `xxhash64` that stand for one value."""
    item = f"x{depth}"  # the variable of a lambda function, which must not hide that of an enclosing one
    if isinstance(data_type, T.ArrayType):
        element_hash = _hash_values([(item, data_type.elementType)], depth + 1)
        return [f"IF({value} IS NULL, 0, size({value}))", f"transform({value}, {item} -> {element_hash})"]
    if isinstance(data_type, T.MapType):
        entry = [(f"{item}.key", data_type.keyType), (f"{item}.value", data_type.valueType)]
        entry_hash = _hash_values(entry, depth + 1)
        return [f"sort_array(transform(map_entries({value}), {item} -> {entry_hash}))"]  # a map has no order
    if isinstance(data_type, T.StructType):
        return [_struct_argument(value, data_type, depth)]
    if _is_variant(data_type):
        return [f"to_json({value})"]
    if is_spatial(data_type):
        return [f"st_asbinary({value})", f"st_srid({value})"]
    if isinstance(data_type, T.UserDefinedType) and contains_type(data_type.sqlType(), _is_refused_by_xxhash64):
        return [f"CAST({value} AS STRING)"]  # SQL cannot reach the parts of a user-defined type
    if is_text(data_type) and data_type != T.StringType():
        return [f"CAST({value} AS BINARY)"]  # a collation would hash "a" and "A" alike
    if isinstance(data_type, T.NullType):
        return []
    return [value]


def _struct_argument(value: str, struct: T.StructType, depth: int) -> str:
    """The hash of a struct's members or, if SQL cannot name them, its JSON text."""
    if _has_unnameable_members(struct):
        if not contains_type(struct, is_spatial):
            return f"to_json({value})"
        # JSON has no form for a geometry, so the members are renamed instead.
        renamed = named_by_position(struct)
        assert isinstance(renamed, T.StructType)
        return _struct_argument(f"CAST({value} AS {renamed.simpleString()})", renamed, depth)
    members = [(f"{value}.{quote_identifier(member.name)}", member.dataType) for member in struct.fields]
    return _hash_values(members, depth)


def _has_unnameable_members(struct: T.StructType) -> bool:
    """Whether a member's name is ambiguous, or holds `${`, which Spark takes for a variable even in back-ticks."""
    return has_case_clash(struct) or any("${" in name for name in struct.names)


def _is_variant(data_type: T.DataType) -> bool:
    return data_type.typeName() == "variant"


def _is_refused_by_xxhash64(data_type: T.DataType) -> bool:
    return isinstance(data_type, T.MapType) or _is_variant(data_type)
