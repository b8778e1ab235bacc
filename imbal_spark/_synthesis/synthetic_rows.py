"""The DataFrame of synthetic rows.

A UDF generates the features, as doubles and strings. Every other value, and any that pandas could alter, stays in the
JVM: the new row is joined to its parents by their keys, and takes the value from there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import FeatureProfile, value_range
from imbal_spark._labels.column import label_literal
from imbal_spark._neighbors.neighborhoods import Neighborhoods
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.frames import project
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._synthesis import casts
from imbal_spark._synthesis.find_dummies import find_dummies
from imbal_spark._synthesis.generator import BASE_KEY, CLASS, NEIGHBOR_KEY, STEP, SyntheticRowGenerator, Variation
from imbal_spark._utils import limits

BASE_ID = f"{INTERNAL}base_id"
NEIGHBOR_ID = f"{INTERNAL}neighbor_id"


@dataclass
class _ColumnSources:
    """Where each column of a new row comes from."""

    expressions: dict[str, str | Column] = field(default_factory=dict)
    """By the name of the result's column."""
    generated: dict[int, list[T.StructField]] = field(default_factory=dict)
    """The UDF's columns for each feature that it generates, by the feature's position."""
    from_base: dict[str, str] = field(default_factory=dict)
    from_neighbor: dict[str, str] = field(default_factory=dict)
    """The parents' columns that are needed, each with the name under which it is joined."""

    def take_from_base(self, column: Field) -> str:
        return self.from_base.setdefault(column.ref, casts.base_col(column))

    def take_from_neighbor(self, column: Field) -> str:
        return self.from_neighbor.setdefault(column.ref, casts.neighbor_col(column))


def make_synthetic_rows(
    table: Table,
    features: Sequence[Feature],
    neighborhoods: Neighborhoods,
    groups: ClassGroups,
    id_field: Field | None,
    *,
    with_parent_ids: bool = False,
    variation: Variation | None = None,
) -> DataFrame:
    """New rows with the columns of `table`, and then `BASE_ID` and `NEIGHBOR_ID` if those are asked for.

    They lie between their parents or, given a `variation`, near their base rows. The result is lazy, but finding dummy
    columns may run one Spark action.
    """
    reserved = [groups.label, id_field]
    is_interpolated = variation is None and not neighborhoods.extrapolates
    dummies = find_dummies(table, features, neighborhoods.metrics.values(), reserved, is_interpolated=is_interpolated)

    sources = _ColumnSources()
    _add_features(sources, features, neighborhoods.profiles, is_interpolated=is_interpolated)
    _add_other_columns(sources, table, groups, id_field)
    names = list(table.refs)
    if with_parent_ids and id_field:
        sources.expressions[BASE_ID] = F.col(sources.take_from_base(id_field))
        sources.expressions[NEIGHBOR_ID] = F.col(sources.take_from_neighbor(id_field))
        names += [BASE_ID, NEIGHBOR_ID]

    parent_fields = []
    if sources.from_base:
        parent_fields.append(T.StructField(BASE_KEY, T.LongType()))
    if sources.from_neighbor:
        parent_fields += [T.StructField(NEIGHBOR_KEY, T.LongType()), T.StructField(STEP, T.DoubleType())]
    feature_fields = [output for outputs in sources.generated.values() for output in outputs]
    schema = T.StructType([*feature_fields, *parent_fields, T.StructField(CLASS, T.IntegerType())])

    output_names = {position: [output.name for output in outputs] for position, outputs in sources.generated.items()}
    value_ranges = dict(enumerate(map(value_range, features))) if neighborhoods.extrapolates else {}
    parent_cols = [parent.name for parent in parent_fields]
    generator = SyntheticRowGenerator(output_names, parent_cols, dummies, variation, value_ranges)
    rows = neighborhoods.generate_rows(generator, schema)
    rows = _join_parents(rows, neighborhoods, BASE_KEY, sources.from_base)
    rows = _join_parents(rows, neighborhoods, NEIGHBOR_KEY, sources.from_neighbor)
    return project(rows, *(_alias(sources.expressions[name], name) for name in names))


def _add_features(
    sources: _ColumnSources, features: Sequence[Feature], profiles: Sequence[FeatureProfile], *, is_interpolated: bool
) -> None:
    for position, (feature, profile) in enumerate(zip(features, profiles, strict=True)):
        column = feature.field
        expression: str | Column
        if profile.beyond_doubles and is_interpolated:
            expression = casts.interpolate_in_sql(feature)
            sources.take_from_base(column)
            sources.take_from_neighbor(column)
        else:
            expression = casts.cast_output(feature, profile)
            sources.generated[position] = casts.output_fields(feature)
            if profile.has_gaps:
                sources.take_from_base(column)
        if not column.nullable and isinstance(expression, str):
            expression = casts.declare_not_null(expression, column.type)
        sources.expressions[column.ref] = expression


def _add_other_columns(sources: _ColumnSources, table: Table, groups: ClassGroups, id_field: Field | None) -> None:
    labels = [label_literal(label, groups.label) for label in groups.classes]
    # The second value is never used. It tells Spark that the label is not null.
    sources.expressions[groups.label.ref] = F.coalesce(F.array(*labels)[F.col(CLASS)], labels[0])
    for column in table.fields:
        if column is id_field:
            sources.expressions[column.ref] = F.lit(None).cast(column.type)
        elif column.role == "synthetic":  # an earlier sampler marked the base row as real, and a new row is not
            sources.expressions[column.ref] = F.lit(True)
        elif column.ref not in sources.expressions:
            sources.expressions[column.ref] = sources.take_from_base(column)


def _join_parents(rows: DataFrame, neighborhoods: Neighborhoods, key_col: str, columns: dict[str, str]) -> DataFrame:
    if not columns:
        return rows
    renamed = [f"{ref} AS {name}" for ref, name in sorted(columns.items())]
    parents = neighborhoods.rows.selectExpr(f"{KEY} AS {key_col}", *renamed)
    # Without a hint Spark takes generated rows to be few, and broadcasts them.
    hint = "broadcast" if neighborhoods.n_rows <= limits.BROADCAST_PARENT_ROWS else "merge"
    return rows.join(parents.hint(hint), key_col, "inner")


def _alias(expression: str | Column, name: str) -> str | Column:
    return f"{expression} AS {name}" if isinstance(expression, str) else expression.alias(name)
