"""The columns of a scored table, and which class is the positive one."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.classes import find_class, is_name_of_class
from imbal_spark._spark.table import Field, is_vector
from imbal_spark._utils.params import LABEL, Label
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError

POS_LABEL = "imbal_spark.pos_label"
"""The metadata key under which a score column records its positive class."""

_CLEARLY_RARER = 0.8
"""Index 0 is the positive class only below this share of index 1's rows, or near-even classes would swap by fold."""


def positive_class(counts: Mapping[Label, float], pos_label: Label | None, label: Field | None) -> Label:
    """`pos_label` if given; else 1 or true among 0/1, -1/1 and booleans; else the rarer class.

    A StringIndexer's 0 and 1 say nothing of which class is sought, so there it is the rarer too. `pos_label` may then
    be the index or the label that it stands for.
    """
    names = index_names(label) if label else []
    if pos_label is not None:
        pos_label = LABEL.check("pos_label", pos_label)
        if pos_label in names and not any(is_name_of_class(pos_label, each) for each in counts):
            pos_label = names.index(pos_label)
        return find_class(pos_label, counts, "pos_label")
    if len(counts) > 2:
        raise DataError(
            f"{quote(label.name) if label else 'The label'} has {len(counts):,} classes: {quote_all(counts)}. Pass "
            "pos_label to measure one against the rest, or use classification_report."
        )
    low, high = sorted(counts)
    if not is_yes_no([low, high]):
        return high if counts[high] <= counts[low] else low
    is_arbitrary = len(names) > 1 and not is_name_of_class(names[1], 1)
    return low if is_arbitrary and counts[low] < _CLEARLY_RARER * counts[high] else high


def is_yes_no(classes: Sequence[Label]) -> bool:
    """Whether these sorted classes are 0 and 1, -1 and 1, or false and true."""
    return list(classes) in ([0, 1], [-1, 1])


def index_names(field: Field) -> list[str]:
    """The labels that a StringIndexer's or RFormula's column stands for, by index. Empty for any other column."""
    attribute = field.metadata.get("ml_attr", {})
    return list(attribute.get("vals", ())) if attribute.get("type") == "nominal" else []


def score_size(field: Field) -> Column:
    """The entries of each score: 1 for a number."""
    if isinstance(field.type, T.NumericType):
        return F.lit(1)
    if is_vector(field.type):
        parts = F.unwrap_udt(field.col)
        return F.coalesce(parts["size"], F.size(parts["values"]))
    if isinstance(field.type, T.ArrayType) and isinstance(field.type.elementType, T.NumericType):
        return F.size(field.col)
    raise field.wrong_type("score_col", "a number, an array of numbers or an ML vector")


def score_value(field: Field, entry: int = 1) -> Column:
    """The score as a double: a number, the only entry of an array or vector, or that `entry` of a pair.

    The pair in a vector of three is its last two entries, as with MLlib's labels 1 and 2. Other lengths give null.
    """
    if isinstance(field.type, T.NumericType):
        return field.col.cast("double")
    size = score_size(field)
    index = F.when(size == 1, 0).when(size == 2, entry)
    if not is_vector(field.type):
        return F.get(field.col, index).cast("double")
    index = index.when(size == 3, entry + 1)
    parts = F.unwrap_udt(field.col)
    stored = F.try_element_at(F.map_from_arrays(parts["indices"], parts["values"]), index)
    sparse = F.when(index.isNotNull(), F.coalesce(stored, F.lit(0.0)))
    return F.when(parts["type"] == 0, sparse).otherwise(F.get(parts["values"], index))
