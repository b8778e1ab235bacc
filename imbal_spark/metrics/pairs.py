"""Which entry of a pair of probabilities is the positive class's.

scikit-learn orders a pair by sorted label, and its pairs arrive as arrays. MLlib orders a pair by the label's index,
which a StringIndexer gives by frequency, and its pairs arrive as vectors. The wrong entry would reverse every figure,
so a pair whose order cannot be told is refused.
"""

from collections.abc import Mapping, Sequence

from pyspark.sql import functions as F

from imbal_spark._labels.classes import is_name_of_class
from imbal_spark._labels.column import label_literal
from imbal_spark._spark.table import Field, Table, is_vector
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError
from imbal_spark.metrics.scores import index_names, is_yes_no


def positive_entry(
    table: Table, score: Field, size: int, label: Field | None, counts: Mapping[Label, float], positive: Label
) -> int:
    """The `entry` for `score_value`, where the scores have `size` entries and the classes have these `counts`.

    It runs one Spark action if a column may be the label's index.
    """
    classes = sorted(counts)
    is_one_against_rest = size == 2 and len(classes) > 2  # the pair is (all other classes, the positive class)
    if size == 1 or is_one_against_rest:
        return 1
    by_sorting = classes.index(positive)
    by_index = positive_index(table, label, classes, positive) if label else None

    if size > 2:
        # Given the labels 1 and 2, MLlib adds an entry for the class 0, which no row has.
        if classes == [1, 2] and by_index is None:
            return by_sorting
        raise DataError(
            f"score_col {quote(score.name)} has more than two entries. Give the positive class's probability as a "
            "column of numbers."
        )

    if is_vector(score.type):
        if by_index is not None:
            return by_index
        # Either the labels are their own index, or an index by frequency would be in sorted order too.
        is_sorted_order = is_yes_no(classes) or counts[classes[1]] < counts[classes[0]]
    else:
        # An array beside an index that disagrees may come from either library.
        is_sorted_order = by_index in (None, by_sorting)
    if not is_sorted_order:
        raise unknown_order_error(score, f"the classes {quote_all(classes)}")
    return by_sorting


def unknown_order_error(score: Field, subject: str) -> DataError:
    return DataError(
        f"score_col {quote(score.name)} holds pairs, and their order cannot be told for {subject}: scikit-learn sorts "
        "the labels, and MLlib goes by the label's index. Give as label_col the column that the model was trained on, "
        "or give the positive class's probability as a column of numbers."
    )


def positive_index(table: Table, label: Field, classes: Sequence[Label], positive: Label) -> int | None:
    """The positive class's index, if the table has another column that a StringIndexer made from the label."""
    index_by_column = {}
    for field in table.fields:
        order = classes_in_index_order(field, classes)
        if order:
            index_by_column[field.ref] = order.index(positive)
    if not index_by_column or index_names(label):
        return None

    # A feature may have the same two values as the label, such as Yes and No, so the rows must agree too.
    is_positive = label.col == label_literal(positive, label)
    checks = [F.bool_and(is_positive == (F.col(ref) == index)) for ref, index in index_by_column.items()]
    agreements = table.df.select(*checks).collect()[0]
    indices = {index for index, agrees in zip(index_by_column.values(), agreements, strict=True) if agrees}
    return indices.pop() if len(indices) == 1 else None


def classes_in_index_order(field: Field, classes: Sequence[Label]) -> list[Label] | None:
    """Two classes in the order of their indices, if `field` is an index whose first two values name them."""
    order: list[Label] = []
    for name in index_names(field)[:2]:
        order += [label for label in classes if is_name_of_class(name, label)]
    return order if len(set(order)) == 2 else None
