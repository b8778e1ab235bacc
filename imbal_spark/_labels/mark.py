"""The mark that samplers leave on the label column, and the refusal to measure or calibrate on rows that have it.

Figures and probabilities from resampled rows do not hold on real ones. So a sampler records what it did in the metadata
of the label column, which follows the rows through later steps and into Parquet files::

    {"imbal_spark.resampled": {"rows": "dropped", "before": {"0": 900, "1": 100}, "after": {"0": 100, "1": 100}}}
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.classes import Counts, is_name_of_class
from imbal_spark._labels.column import aggregate_by_class, label_sql
from imbal_spark._labels.weights import is_weight, real_weight
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.params import Label, is_integer
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

RESAMPLED = "imbal_spark.resampled"
"""The metadata key of the mark."""

Change = Literal["dropped", "weighted", "selected", "added"]
"""What a sampler did: it dropped rows at random, dropped rows and added weights that stand for them, selected rows by
their features, or added copies or synthetic rows."""

_MILDEST_FIRST: tuple[Change, ...] = ("dropped", "weighted", "selected", "added")
"""After several samplers, the mark names the gravest of their changes."""

_WEIGHT_TOLERANCE = 0.05
"""How far a class's mean weight may be off, on either side. It lets rounded weights pass, such as 9 for 9.4."""

_STANDARD_ERRORS = 4
"""Weights that vary within a class have a mean that varies from split to split, but hardly ever by more than this."""

_MAX_RELATIVE_MARGIN = 0.5
"""A few huge weights would give a margin as large as the mean, which any weights would pass. It is capped at half."""

_CAUSES = {
    "dropped": "an under-sampler dropped rows, so the base rate is false",
    "weighted": "an under-sampler dropped rows, for which only its weights make up",
    "selected": "a sampler selected rows by their features, so they are no fair sample",
    "added": "a sampler made copies or synthetic rows",
}


@dataclass(frozen=True)
class ResamplingMark:
    """What samplers did to a table. The names of the fields are the keys in the metadata, and so are saved in files.

    Attributes
    ----------
    rows
        The gravest change to the rows.
    before, after
        The rows of each class, by its label as text, before the first sampler and after the last.
    """

    rows: Change
    before: Mapping[str, int]
    after: Mapping[str, int]

    @classmethod
    def of(cls, field: Field) -> "ResamplingMark | None":
        """The column's mark, or None. A value that cannot be read still marks the rows, as the worst case."""
        value = field.metadata.get(RESAMPLED, False)
        # Users switch the mark off with false, since withMetadata cannot remove a column's last key on Spark 3.5.
        if value is False:
            return None
        if not isinstance(value, Mapping) or value.get("rows") not in _MILDEST_FIRST:
            return cls("added", before={}, after={})
        return cls(value["rows"], _read_counts(value.get("before")), _read_counts(value.get("after")))

    def rows_per_kept_row(self, label: Label) -> float | None:
        """The weight that makes up for what a class lost, or None if the mark does not know the class."""
        for name, rows_before in self.before.items():
            rows_after = self.after.get(name)
            if is_name_of_class(name, label) and rows_before and rows_after:
                return rows_before / rows_after
        return None


def _read_counts(value: Any) -> dict[str, int]:
    """The counts in a mark, or none at all if they are malformed."""
    if isinstance(value, Mapping) and all(is_integer(count) for count in value.values()):
        return dict(value)
    return {}


def mark_resampled(result: DataFrame, label: Field, change: Change, before: Counts, after: Counts) -> DataFrame:
    """A sampler's `result` with the mark. `label` is the input's column, whose own mark is carried on."""
    earlier = ResamplingMark.of(label)
    if earlier is None:
        mark = ResamplingMark(change, _with_text_keys(before), _with_text_keys(after))
    else:
        gravest_change = max(change, earlier.rows, key=_MILDEST_FIRST.index)
        mark = ResamplingMark(gravest_change, earlier.before, _with_text_keys(after))
        if change != earlier.rows and "weighted" in (change, earlier.rows):
            # The weights make up for only one of the steps, so no counts tell what a model sees.
            mark = ResamplingMark(max(gravest_change, "selected", key=_MILDEST_FIRST.index), before={}, after={})
    table = Table.of(result)
    return table.restore(table.df.withMetadata(label.ref, label.metadata | {RESAMPLED: asdict(mark)}))


def _with_text_keys(counts: Counts) -> dict[str, int]:
    return {str(label): int(rows) for label, rows in counts.items()}


def refuse_resampled(table: Table, weight: Field | None) -> None:
    """Raise if any column has the mark, since the label in use may have been derived from that column.

    Rows that were only dropped pass if `weight` restores their base rate and, where the sampler added weights, is its
    column. That takes one Spark action; every other case is decided from the schema.
    """
    for field in table.fields:
        mark = ResamplingMark.of(field)
        if mark is None:
            continue
        can_restore = mark.rows == "dropped" or (mark.rows == "weighted" and weight and weight.role == "weight")
        if not (weight and can_restore and _restores_base_rate(table, field, weight, mark)):
            raise _resampled_error(field, mark, weight)


def _restores_base_rate(table: Table, label: Field, weight: Field, mark: ResamplingMark) -> bool:
    """Whether each class's mean weight is in proportion to what the class lost.

    It compares means and not sums, so that it also holds for any split of the rows.
    """
    rows = table.df.select(F.expr(label_sql(label)).alias("label"), real_weight(label, weight).alias("weight"))
    usable = rows.where(F.col("label").isNotNull() & is_weight(F.col("weight")))
    by_class, _ = aggregate_by_class(
        usable,
        label,
        F.avg("weight").alias("mean"),
        (F.stddev_pop("weight") / F.sqrt(F.count("*"))).alias("standard_error"),
        value=F.col("label"),
    )

    # Weights may have any scale. Each class allows a range of scales, and one scale must suit all.
    min_scale = 0.0
    max_scale = math.inf
    for name, moments in by_class.items():
        restoring_weight = mark.rows_per_kept_row(name)
        if restoring_weight is None:
            return False
        mean = moments["mean"]
        margin = _WEIGHT_TOLERANCE * mean + _STANDARD_ERRORS * moments["standard_error"]
        margin = min(margin, _MAX_RELATIVE_MARGIN * mean)
        min_scale = max(min_scale, (mean - margin) / restoring_weight)
        max_scale = min(max_scale, (mean + margin) / restoring_weight)
    return min_scale <= max_scale


def _resampled_error(field: Field, mark: ResamplingMark, weight: Field | None) -> DataError:
    weight_remedy = ""
    if mark.rows == "weighted":
        weight_remedy = " Or give the column that the sampler added, such as sample_weight, as weight_col."
    if mark.rows == "dropped":
        weight_remedy = (
            " Or give a weight_col that restores the base rate: for each class, its rows before over its rows after."
        )
        if weight:
            weight_remedy += f" {quote(weight.name)} does not, and ClassWeighter's factors do not count."
    return DataError(
        f"{quote(field.name)} is marked as resampled: {_CAUSES[mark.rows]}. Figures and probabilities from these rows "
        "would not hold on real ones. Use the original rows: ResampledClassifier, or --method in a job, resamples the "
        f"training part only.{weight_remedy} To use these rows anyway, remove the mark: "
        f"df.withMetadata({quote(field.name)}, {{{quote(RESAMPLED)}: False}})."
    )


def is_synthetic(table: Table, label: Field) -> Column:
    """Whether a row was made by a sampler such as SMOTE, according to the boolean column that the sampler added."""
    flags = [field.col for field in table.fields if field is not label and is_synthetic_flag(field)]
    return F.coalesce(*flags, F.lit(False))


def is_synthetic_flag(field: Field) -> bool:
    """The column is known by its role or, since CSV files lose metadata, by its name."""
    purpose = field.role or field.name
    return purpose == "synthetic" and field.type == T.BooleanType()


def refuse_synthetic(synthetic_rows: int) -> None:
    """Raise if any rows were counted for which `is_synthetic` holds."""
    if synthetic_rows:
        raise DataError(
            f'{pluralize(synthetic_rows)} marked "synthetic" would make the figures too good. Split first and resample '
            "the training rows only, as ResampledClassifier and --method do. If that column is your own, rename it."
        )
