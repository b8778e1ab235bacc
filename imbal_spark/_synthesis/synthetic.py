"""Synthetic rows: features are made in pandas UDFs, and all that pandas could alter is put together in the JVM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.columns import Categories, FeatureColumn, Vectors
from imbal_spark._features.transfer import FeatureProfile, element_type
from imbal_spark._labels.column import label_literal
from imbal_spark._neighbors.join import Neighbourhoods
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.frames import project
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._synthesis.dummies import Dummies
from imbal_spark._synthesis.find_dummies import find_dummies
from imbal_spark._synthesis.synthesis import Family, Noise
from imbal_spark._utils import limits

BASE_ID, NEIGHBOUR_ID = f"{INTERNAL}base_id", f"{INTERNAL}neighbour_id"
_CLASS, _BASE, _NEIGHBOUR, _U = f"{INTERNAL}class", f"{INTERNAL}base", f"{INTERNAL}neighbour", f"{INTERNAL}u"

_VALUES_PER_BATCH = 1 << 19


def synthetic_rows(
    table: Table,
    features: Sequence[Feature],
    parents: Neighbourhoods,
    groups: ClassGroups,
    id_field: Field | None,
    *,
    with_parent_ids: bool = False,
    noise: Noise | None = None,
) -> DataFrame:
    """The new rows, with the columns of `table`, and then `BASE_ID` and `NEIGHBOUR_ID` if asked. Lazy.

    They lie between their parents or, given `noise`, around their base rows. Finding dummy columns may run an action.
    """
    dummies = find_dummies(table, features, parents.metrics.values(), [groups.label, id_field], noise is not None)
    values: dict[str, str | Column] = {}
    made: dict[int, list[T.StructField]] = {}
    from_base, from_neighbour = set(), set()
    for position, (feature, traits) in enumerate(zip(features, parents.traits, strict=True)):
        ref = feature.field.ref
        if traits.beyond_doubles and not noise:
            values[ref] = _exactly_between(feature)
            from_base.add(ref)
            from_neighbour.add(ref)
            continue
        values[ref], made[position] = _typed(feature, traits), _carriers(feature)
        if traits.has_gaps:
            from_base.add(ref)
    labels = F.array(*(label_literal(each, groups.label) for each in groups.classes))
    values[groups.label.ref] = F.coalesce(labels[F.col(_CLASS)], label_literal(groups.classes[0], groups.label))
    for field in table.fields:
        if field is id_field:
            values[field.ref] = F.lit(None).cast(field.type)
        elif field.role == "synthetic":  # rows that an earlier run marked as real must not pass that mark on
            values[field.ref] = F.lit(True)
        elif field.ref not in values:
            values[field.ref] = f"base_{field.ref}"
            from_base.add(field.ref)
        elif not field.nullable and isinstance(values[field.ref], str):
            values[field.ref] = f"coalesce({values[field.ref]}, {_zero(field.type)})"
    if with_parent_ids and id_field:
        values |= {BASE_ID: F.col(f"base_{id_field.ref}"), NEIGHBOUR_ID: F.col(f"neighbour_{id_field.ref}")}
        from_base.add(id_field.ref)
        from_neighbour.add(id_field.ref)

    links = [_BASE] * bool(from_base) + [_NEIGHBOUR, _U] * bool(from_neighbour)
    fields = [field for carriers in made.values() for field in carriers]
    maker = _Maker(list(made), [field.name for field in fields], links, noise, dummies)
    fields += [T.StructField(name, T.DoubleType() if name == _U else T.LongType()) for name in links]
    rows = parents.make(maker, T.StructType([*fields, T.StructField(_CLASS, T.IntegerType())]))
    for side, key, refs in (("base", _BASE, from_base), ("neighbour", _NEIGHBOUR, from_neighbour)):
        if refs:
            source = parents.rows.selectExpr(f"{KEY} AS {key}", *(f"{ref} AS {side}_{ref}" for ref in sorted(refs)))
            # Without a hint Spark takes generated rows to be few, and broadcasts them.
            rows = rows.join(
                source.hint("broadcast" if parents.size <= limits.BROADCAST_PARENT_ROWS else "merge"), key, "inner"
            )
    order = [*table.refs, *(name for name in (BASE_ID, NEIGHBOUR_ID) if name in values)]
    named = (f"{value} AS {name}" if isinstance(value := values[name], str) else value.alias(name) for name in order)
    return project(rows, *named)


@dataclass(frozen=True)
class _Maker:
    """Makes the features at these `positions` under these `names`, and the `links` to the parents."""

    positions: Sequence[int]
    names: Sequence[str]
    links: Sequence[str]
    noise: Noise | None
    dummies: Dummies

    def batches(self, family: Family) -> int:
        return -(-int(family.ends[-1]) // self._batch_rows(family))

    def make(self, family: Family, batch: int) -> dict[str, Any]:
        rows = self._batch_rows(family)
        stretch = batch * rows, min(int(family.ends[-1]), (batch + 1) * rows)
        family = family.with_dummies(self.dummies).only(self.positions)
        parents, values = family.around(*stretch, self.noise) if self.noise else family.between(*stretch)
        linked = {_BASE: family.keys[parents.base], _NEIGHBOUR: family.keys[parents.neighbour], _U: parents.u}
        made = dict(zip(self.names, (part for column in values for part in column), strict=True))
        return made | {name: linked[name] for name in self.links} | {_CLASS: family.class_of[parents.base]}

    def _batch_rows(self, family: Family) -> int:
        return max(1, _VALUES_PER_BATCH // (1 + sum(map(_values_per_row, family.columns))))


def _carriers(feature: Feature) -> list[T.StructField]:
    ref, doubles = feature.field.ref, T.ArrayType(T.DoubleType())
    if feature.kind == "vector":
        return [T.StructField(f"{ref}_indices", T.ArrayType(T.IntegerType())), T.StructField(ref, doubles)]
    return [T.StructField(ref, {"number": T.DoubleType(), "array": doubles, "category": T.StringType()}[feature.kind])]


def _values_per_row(column: FeatureColumn) -> int:
    if isinstance(column, Categories):
        return 1
    if isinstance(column, Vectors) and (column.is_sparse | column.is_null).all():
        return 2 * column.values.nnz // column.values.shape[0] + 1
    return int(np.prod(column.values.shape[1:]))


def _zero(data_type: T.DataType) -> str:
    """A constant for `coalesce` that tells Spark that a value is never null."""
    if isinstance(data_type, T.ArrayType):
        return f"array({_zero(data_type.elementType)})"
    zero = f"{0:.{data_type.scale}f}BD" if isinstance(data_type, T.DecimalType) else "0"
    return f"CAST({zero} AS {data_type.simpleString()})"


def _typed(feature: Feature, traits: FeatureProfile) -> str | Column:
    """A made value in the feature's own type."""
    field, data_type = feature.field, element_type(feature)
    if feature.kind == "vector":
        return _vector(field, traits.size)
    ref, has_gaps = field.ref, traits.has_gaps

    def scalar(value: str, own: str) -> str:
        known, cast = (
            value if feature.kind == "category" else f"nanvl({value}, NULL)",
            f"CAST({value} AS {data_type.simpleString()})",
        )
        return f"IF({known} IS NULL, {own}, {cast})" if has_gaps else cast

    if feature.kind != "array":
        return scalar(ref, f"base_{ref}")
    if not has_gaps and field.type == T.ArrayType(T.DoubleType()):
        return ref
    return _by_element(field, ref, f"base_{ref}" if has_gaps else ref, scalar("a", "b"))


def _by_element(field: Field, left: str, right: str, of_a_and_b: str) -> str:
    assert isinstance(field.type, T.ArrayType)
    value = of_a_and_b if field.type.containsNull else f"coalesce({of_a_and_b}, {_zero(field.type.elementType)})"
    return f"zip_with({left}, {right}, (a, b) -> {value})"


def _exactly_between(feature: Feature) -> str:
    """For longs and decimals with more digits than a double has: only the step is a double."""
    field, data_type = feature.field, element_type(feature)
    name, scale = data_type.simpleString(), getattr(data_type, "scale", 0)
    step = f"try_cast(round({_U} * CAST(try_subtract(b, a) AS DOUBLE), {scale}) AS {name})"
    # Parents at opposite ends of the type's range overflow the step, but not their weighted mean.
    mean = f"try_cast(round((1 - {_U}) * CAST(a AS DOUBLE) + {_U} * CAST(b AS DOUBLE), {scale}) AS {name})"
    moved = f"coalesce(try_cast(try_add(a, {step}) AS {name}), {mean}, a)"
    between = f"IF(a IS NULL OR b IS NULL, a, greatest(least(a, b), least(greatest(a, b), {moved})))"
    base, neighbour = f"base_{field.ref}", f"neighbour_{field.ref}"
    if feature.kind == "number":
        return f"zip_with(array({base}), array({neighbour}), (a, b) -> {between})[0]"
    return _by_element(field, base, f"coalesce({neighbour}, {base})", between)


def _vector(field: Field, size: int) -> Column:
    """JSON is the one way to build a vector in the JVM on every Spark, and it keeps each bit."""
    indices, values = f"{field.ref}_indices", field.ref
    # pandas turns a NaN in an array into null.
    parts = F.expr(
        f"named_struct('type', IF({indices} IS NULL, 1, 0), 'size', IF({indices} IS NULL, NULL, {size}), "
        f"'indices', {indices}, 'values', transform({values}, x -> coalesce(x, double('NaN'))))"
    )
    text = F.to_json(F.struct(F.when(field.col.isNotNull(), parts).alias("vector")))
    return F.from_json(text, T.StructType([T.StructField("vector", field.type)]))["vector"]
