"""The mark that samplers leave on the label column, and the refusal to measure or calibrate on rows that have it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.classes import Counts, is_name_of_class
from imbal_spark._labels.column import label_sql, to_labels
from imbal_spark._labels.weights import is_weight, real_weight
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils import limits
from imbal_spark._utils.params import Label, is_integer
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

RESAMPLED = "imbal_spark.resampled"
"""The metadata key of the mark."""

Change = Literal["dropped", "selected", "added"]
"""Rows were dropped at random; or selected by their features; or copied or invented."""

_MILDEST_FIRST: tuple[Change, ...] = ("dropped", "selected", "added")
_WEIGHT_TOLERANCE = 0.05
"""How far a class's mean weight may be off, on either side. It lets rounded weights pass, such as 9 for 9.4."""
_STANDARD_ERRORS = 4
"""Weights that vary within a class have a mean that varies from split to split, but hardly ever by more than this."""

_CAUSES = {
    "dropped": "an under-sampler dropped rows, so the base rate is false",
    "selected": "a sampler selected rows by their features, so they are no fair sample",
    "added": "a sampler made copies or synthetic rows",
}


@dataclass(frozen=True)
class ResamplingMark:
    """What samplers did to a table. Its fields are the keys of the JSON value."""

    rows: Change
    before: Mapping[str, int]
    after: Mapping[str, int]
    """The rows of each class, by its label as text, before the first sampler and after the last."""

    @classmethod
    def of(cls, field: Field) -> "ResamplingMark | None":
        """The column's mark. A value that cannot be read still marks the rows, as the worst case."""
        value = field.metadata.get(RESAMPLED, False)
        # Users switch the mark off with false, since withMetadata cannot remove a column's last key on Spark 3.5.
        if value is False:
            return None
        if not isinstance(value, Mapping) or value.get("rows") not in _MILDEST_FIRST:
            return cls("added", {}, {})
        return cls(value["rows"], _read_counts(value.get("before")), _read_counts(value.get("after")))

    def rows_per_kept_row(self, label: Label) -> float | None:
        """The weight that makes up for what a class lost, or None if the mark does not know the class."""
        for name, rows in self.before.items():
            if is_name_of_class(name, label) and rows and self.after.get(name):
                return rows / self.after[name]
        return None


def _read_counts(value: Any) -> dict[str, int]:
    return dict(value) if isinstance(value, Mapping) and all(map(is_integer, value.values())) else {}


def mark_resampled(result: DataFrame, label: Field, change: Change, before: Counts, after: Counts) -> DataFrame:
    """A sampler's `result` with the mark. `label` is the input's column, whose own mark is carried on."""
    earlier = ResamplingMark.of(label)
    mark = ResamplingMark(
        rows=max(change, earlier.rows, key=_MILDEST_FIRST.index) if earlier else change,
        before=earlier.before if earlier else _by_text(before),
        after=_by_text(after),
    )
    table = Table.of(result)
    return table.restore(table.df.withMetadata(label.ref, label.metadata | {RESAMPLED: asdict(mark)}))


def _by_text(counts: Counts) -> dict[str, int]:
    return {str(label): int(rows) for label, rows in counts.items()}


def refuse_resampled(table: Table, weight: Field | None) -> None:
    """Raise if any column has the mark, since the label in use may have been derived from that column.

    Rows that were only dropped at random pass if `weight` restores their base rate. That takes one Spark action; every
    other case is decided from the schema.
    """
    for field in table.fields:
        mark = ResamplingMark.of(field)
        if mark is None:
            continue
        if mark.rows == "dropped" and weight and _restores_base_rate(table, field, weight, mark):
            continue
        raise _refusal(field, mark, weight)


def _restores_base_rate(table: Table, label: Field, weight: Field, mark: ResamplingMark) -> bool:
    """Whether each class's mean weight is in proportion to what it lost. Means hold in any split of the rows too."""
    rows = table.df.select(F.expr(label_sql(label)).alias("label"), real_weight(label, weight).alias("weight"))
    usable = rows.where(F.col("label").isNotNull() & is_weight(F.col("weight")))
    moments = usable.groupBy("label").agg(
        F.avg("weight").alias("mean"), (F.stddev_pop("weight") / F.sqrt(F.count("*"))).alias("standard_error")
    )
    lines = {line["label"]: line for line in moments.limit(limits.MAX_CLASSES + 1).collect()}

    # Weights may have any scale. Each class allows a range of scales, and one scale must suit all.
    least_scale = 0.0
    most_scale = math.inf
    for value, name in to_labels(lines, label).items():
        needed = mark.rows_per_kept_row(name)
        if needed is None:
            return False
        mean = lines[value]["mean"]
        margin = _WEIGHT_TOLERANCE * mean + _STANDARD_ERRORS * lines[value]["standard_error"]
        # A few huge weights give a margin as large as the mean, which would let any weights pass.
        margin = min(margin, mean / 2)
        least_scale = max(least_scale, (mean - margin) / needed)
        most_scale = min(most_scale, (mean + margin) / needed)
    return least_scale <= most_scale


def _refusal(field: Field, mark: ResamplingMark, weight: Field | None) -> DataError:
    weights = ""
    if mark.rows == "dropped":
        weights = (
            " Or give a weight_col that restores the base rate: for each class, its rows before over its rows after."
        )
        if weight:
            weights += f" {quote(weight.name)} does not, and ClassWeighter's factors do not count."
    return DataError(
        f"{quote(field.name)} is marked as resampled: {_CAUSES[mark.rows]}. Figures and probabilities from these rows "
        "would not hold on real ones. Use the original rows: ResampledClassifier, or --method in a job, resamples the "
        f"training part only.{weights} To use these rows anyway, remove the mark: "
        f"df.withMetadata({quote(field.name)}, {{{quote(RESAMPLED)}: False}})."
    )


def is_synthetic(table: Table, label: Field) -> Column:
    """SMOTE's provenance mark. It is known by name too, as CSV files lose the column's metadata."""
    marks = [
        field.col
        for field in table.fields
        if (field.role or field.name) == "synthetic" and field.type == T.BooleanType() and field is not label
    ]
    return F.coalesce(*marks, F.lit(False))


def refuse_synthetic(synthetic_rows: int) -> None:
    if synthetic_rows:
        raise DataError(
            f'{pluralize(synthetic_rows)} marked "synthetic" would make the figures too good. Split first and resample '
            "the training rows only, as ResampledClassifier and --method do. If that column is your own, rename it."
        )
