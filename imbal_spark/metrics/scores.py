"""Which class is the positive one, and how a score is read from a column of numbers, arrays or ML vectors."""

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

CLASSES = "imbal_spark.classes"
"""The metadata key under which an array of probabilities records its classes, in its order."""

_CLEARLY_RARER = 0.8
"""Index 0 is the positive class only below this share of index 1's rows, or near-even classes would swap by fold."""

_SPARSE_VECTOR = 0
"""The value of the field `type` by which MLlib marks a sparse vector."""


def positive_class(counts: Mapping[Label, float], pos_label: Label | None, label: Field | None) -> Label:
    """The class to find: `pos_label` if given; else 1 or true among 0/1, -1/1 and booleans; else the rarer class.

    A StringIndexer's 0 and 1 say nothing of which class is sought, so there it is the rarer too. `pos_label` may then
    be the index or the label that it stands for.
    """
    names = index_names(label) if label else []
    if pos_label is not None:
        pos_label = LABEL.check("pos_label", pos_label)
        if pos_label in names and not any(is_name_of_class(pos_label, index) for index in counts):
            pos_label = names.index(pos_label)
        return find_class(pos_label, counts, "pos_label")

    if len(counts) > 2:
        column = quote(label.name) if label else "The label"
        raise DataError(
            f"{column} has {len(counts):,} classes: {quote_all(counts)}. Pass pos_label to measure one against the "
            "rest, or use classification_report."
        )
    first, second = sorted(counts)
    if not is_yes_no([first, second]):
        return second if counts[second] <= counts[first] else first
    is_arbitrary_index = len(names) > 1 and not is_name_of_class(names[1], 1)
    if is_arbitrary_index and counts[first] < _CLEARLY_RARER * counts[second]:
        return first
    return second


def is_yes_no(classes: Sequence[Label]) -> bool:
    """Whether these sorted classes are 0 and 1, -1 and 1, or false and true."""
    return list(classes) in ([0, 1], [-1, 1])


def index_names(field: Field) -> list[str]:
    """The labels that a StringIndexer's or RFormula's column stands for, by index. Empty for any other column."""
    attribute = field.metadata.get("ml_attr", {})
    if attribute.get("type") != "nominal":
        return []
    return list(attribute.get("vals", ()))


def score_size(field: Field) -> Column:
    """The number of entries in each row's score, which is 1 for a plain number."""
    if isinstance(field.type, T.NumericType):
        return F.lit(1)
    if is_vector(field.type):
        vector = F.unwrap_udt(field.col)
        return F.coalesce(vector["size"], F.size(vector["values"]))  # only a sparse vector stores its size
    if isinstance(field.type, T.ArrayType) and isinstance(field.type.elementType, T.NumericType):
        return F.size(field.col)
    raise field.wrong_type("score_col", "a number, an array of numbers or an ML vector")


def score_value(field: Field, entry: int) -> Column:
    """The score as a double: a number, the only entry of an array or vector, or that `entry` (0 or 1) of a pair.

    The pair in a vector of three is its last two entries, as with MLlib's labels 1 and 2. Other lengths give null.
    """
    if isinstance(field.type, T.NumericType):
        return field.col.cast("double")
    size = score_size(field)
    position = F.when(size == 1, 0).when(size == 2, entry)
    if is_vector(field.type):
        return _vector_entry(field.col, position.when(size == 3, entry + 1))
    return F.get(field.col, position).cast("double")


def _vector_entry(column: Column, position: Column) -> Column:
    """One entry of a dense or sparse ML vector, read in the JVM. It is null where `position` is null."""
    vector = F.unwrap_udt(column)
    stored = F.try_element_at(F.map_from_arrays(vector["indices"], vector["values"]), position)
    sparse_entry = F.when(position.isNotNull(), F.coalesce(stored, F.lit(0.0)))
    dense_entry = F.get(vector["values"], position)
    return F.when(vector["type"] == _SPARSE_VECTOR, sparse_entry).otherwise(dense_entry)
