"""Metrics of hard predictions, for any number of classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.column import check_classes, label_sql, to_labels
from imbal_spark._labels.mark import is_synthetic, refuse_resampled, refuse_synthetic
from imbal_spark._labels.weights import check_weights, is_weight, numeric_column
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import Table, is_text, type_name
from imbal_spark._utils import limits
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import COLUMN
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError
from imbal_spark.metrics.curves import Confusion, ratio

_RATES = ["precision", "recall", "specificity", "f1", "g_mean"]


@dataclass(frozen=True, eq=False)
class ClassificationReport(Tabular):
    """`confusion_matrix` has a row for each true class and a column for each predicted one.

    `per_class` measures each class against the rest, and `macro` and `weighted` are its means, plain and by support.
    """

    confusion_matrix: pd.DataFrame
    per_class: pd.DataFrame
    macro: dict[str, float]
    weighted: dict[str, float]
    accuracy: float
    balanced_accuracy: float
    mcc: float
    unlabelled: int

    def to_dict(self) -> dict[str, Any]:
        tables = {
            "per_class": self.per_class.to_dict("index"),
            "confusion_matrix": self.confusion_matrix.to_dict("index"),
        }
        return vars(self) | tables

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        lines = [(str(label), *line.values()) for label, line in self.per_class.to_dict("index").items()]
        lines += [(f"{name} mean", *getattr(self, name).values(), "") for name in ("macro", "weighted")]
        blanks = [""] * len(_RATES)
        lines += [(name, getattr(self, name), *blanks) for name in ("accuracy", "balanced_accuracy", "mcc")]
        return ("class", *self.per_class.columns), lines


@translate_errors()
def classification_report(
    df: DataFrame, label_col: str = "label", *, prediction_col: str = "prediction", weight_col: str | None = None
) -> ClassificationReport:
    """Compare `prediction_col` with the labels. Unlabelled rows are left out.

    Runs one Spark action; the driver holds the confusion matrix.
    """
    matrix, unlabelled = _confusion_matrix(Table.of(df), label_col, prediction_col, weight_col)
    cells = matrix.to_numpy(float)
    right, true, predicted, total = cells.diagonal(), cells.sum(axis=1), cells.sum(axis=0), cells.sum()
    each = Confusion(right, predicted - right, true - right, np.maximum(0, total - true - predicted + right))
    rates = pd.DataFrame({name: getattr(each, name) for name in _RATES}, matrix.index)
    spread = np.sqrt(max(0, total**2 - predicted @ predicted) * max(0, total**2 - true @ true))
    return ClassificationReport(
        confusion_matrix=matrix,
        per_class=rates.assign(support=matrix.sum(axis=1)),
        macro=rates.mean().to_dict(),
        weighted={name: ratio(true @ rates[name], total) for name in _RATES},
        accuracy=ratio(right.sum(), total),
        balanced_accuracy=ratio(each.recall.sum(), np.count_nonzero(true)),
        mcc=ratio(right.sum() * total - true @ predicted, spread),
        unlabelled=unlabelled,
    )


def _confusion_matrix(
    table: Table, label_col: str, prediction_col: str, weight_col: str | None
) -> tuple[pd.DataFrame, int]:
    label = table.find(COLUMN.check("label_col", label_col), "label_col")
    prediction = table.find(COLUMN.check("prediction_col", prediction_col), "prediction_col")
    if is_text(label.type) != is_text(prediction.type):
        raise prediction.wrong_type("prediction_col", f"like the labels, which are {type_name(label.type)}")
    weight = numeric_column(table, weight_col, "weight_col")
    refuse_resampled(table, weight)
    weights = weight.col.cast("double") if weight else F.lit(1).cast(T.LongType())
    cells = table.df.groupBy(
        F.expr(label_sql(label)).alias("true"), F.expr(label_sql(prediction, "prediction_col")).alias("predicted")
    ).agg(
        F.count("*").alias("rows"),
        F.sum(weights).alias("weight"),
        F.count_if(~is_weight(weights)).alias("bad_weights"),
        F.count_if(is_synthetic(table, label)).alias("synthetic"),
    )
    found = cells.limit(limits.MAX_CONFUSION_CELLS + 1).collect()
    unlabelled = sum(cell.rows for cell in found if cell.true is None)
    labelled = [cell for cell in found if cell.true is not None]
    true = to_labels((cell.true for cell in labelled), label)
    predicted = to_labels((cell.predicted for cell in labelled), prediction)
    if len(found) > limits.MAX_CONFUSION_CELLS:
        raise DataError(
            f"Labels and predictions make more than {limits.MAX_CONFUSION_CELLS:,} different pairs. Merge rare classes."
        )
    check_classes(list(true.values()), unlabelled, label, least=1)
    refuse_synthetic(sum(cell.synthetic for cell in labelled))
    check_weights(weight, sum(cell.bad_weights for cell in labelled))
    if missing := sum(cell.rows for cell in labelled if cell.predicted is None):
        raise DataError(
            f"prediction_col {quote(prediction.name)} is missing in {pluralize(missing)}. Fill or drop them."
        )

    # Python takes 1, 1.0 and True for one key, so a prediction finds its label whatever their types.
    position = {name: index for index, name in enumerate(sorted(dict.fromkeys([*true.values(), *predicted.values()])))}
    matrix = np.zeros((len(position), len(position)), float if weight else np.int64)
    for cell in labelled:
        matrix[position[true[cell.true]], position[predicted[cell.predicted]]] = cell.weight
    names = pd.Index(list(position), dtype=object)
    return pd.DataFrame(matrix, names.rename("true"), names.rename("predicted")), unlabelled
