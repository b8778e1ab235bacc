"""Metrics of hard predictions, for any number of classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.column import check_classes, label_sql, to_labels
from imbal_spark._labels.mark import is_synthetic, refuse_resampled, refuse_synthetic
from imbal_spark._labels.weights import check_weights, is_weight, numeric_column
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import Field, Table, is_text, type_name
from imbal_spark._utils import limits
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import COLUMN, RATE, Label, LabelParams
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError
from imbal_spark.metrics.confusion import Confusion, ratio

_PER_CLASS_METRICS = ("precision", "recall", "specificity", "f1", "g_mean")


@dataclass(frozen=True, eq=False)
class ClassificationReport(Tabular):
    """The result of `classification_report`. It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    confusion_matrix : pandas.DataFrame
        A row for each true class and a column for each predicted one. It holds counts, or sums of weights.
    per_class : pandas.DataFrame
        Each class against the rest: `precision`, `recall`, `specificity`, `f1`, `g_mean`, `iba`, and its rows as
        `support`. `g_mean` is the geometric mean of recall and specificity. `iba` is the index balanced accuracy,
        `(1 + alpha * (recall - specificity)) * g_mean ** 2`.
    macro, weighted : dict of str to float
        The means of those metrics over the classes, plain and weighted by support.
    accuracy : float
        The share of the rows that are predicted rightly.
    balanced_accuracy : float
        The mean recall of the classes that have rows.
    mcc : float
        Matthews' correlation between labels and predictions, from -1 to 1.
    unlabelled : int
        The rows that were left out for having no label.

    Examples
    --------
    A model that never predicts the rare class is accurate, and of no use:

    >>> report = im.classification_report(df.selectExpr("label", "0 AS prediction"))
    >>> report.accuracy, report.balanced_accuracy
    (0.9, 0.5)
    >>> report.confusion_matrix
    predicted    0  1
    true
    0          900  0
    1          100  0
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
        """Return the attributes as plain values.

        Returns
        -------
        dict
            Each attribute by its name. The two tables become a dict for each row, keyed by the true class.
        """
        tables = {
            "per_class": self.per_class.to_dict("index"),
            "confusion_matrix": self.confusion_matrix.to_dict("index"),
        }
        return vars(self) | tables

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        header = ("class", *self.per_class.columns)
        rows = [[str(label), *figures.values()] for label, figures in self.per_class.to_dict("index").items()]
        rows += [
            ["macro mean", *self.macro.values()],
            ["weighted mean", *self.weighted.values()],
            ["accuracy", self.accuracy],
            ["balanced_accuracy", self.balanced_accuracy],
            ["mcc", self.mcc],
        ]
        return header, [row + [""] * (len(header) - len(row)) for row in rows]


@public_api(LabelParams)
@translate_errors()
def classification_report(
    df: DataFrame,
    label_col: str = "label",
    *,
    prediction_col: str = "prediction",
    weight_col: str | None = None,
    alpha: float = 0.1,
) -> ClassificationReport:
    """Compare predicted labels with the true ones, for any number of classes.

    Parameters
    ----------
    df : DataFrame
        Rows with a prediction. Those without a label are left out. Resampled rows are refused.
    prediction_col : str, default='prediction'
        The predicted labels. They must be strings if the labels are, and otherwise numbers or booleans.
    weight_col : str, optional
        A column of row weights. A row of weight 2 counts as two rows.
    alpha : float, default=0.1
        How much the index balanced accuracy favours recall over specificity, from 0 to 1.

    Returns
    -------
    ClassificationReport
        The confusion matrix, each class's metrics, and their means.

    Notes
    -----
    It runs one Spark action. The driver holds the confusion matrix.

    The figures are those of imbalanced-learn's `classification_report_imbalanced`, whose averages are `weighted` here.
    With weights, its specificity, geometric mean and index balanced accuracy depend on the weights' scale, and equal
    these where the mean weight is 1.

    References
    ----------
    García, Mollineda and Sánchez (2009), "Index of balanced accuracy: a performance measure for skewed class
    distributions".

    Examples
    --------
    >>> predicted = spark.sql("VALUES ('a', 'a'), ('a', 'a'), ('a', 'b'), ('b', 'b') AS t(label, prediction)")
    >>> print(im.classification_report(predicted))
    class              precision  recall  specificity      f1  g_mean     iba  support
    a                     1.0000  0.6667       1.0000  0.8000  0.8165  0.6444        3
    b                     0.5000  1.0000       0.6667  0.6667  0.8165  0.6889        1
    macro mean            0.7500  0.8333       0.8333  0.7333  0.8165  0.6667
    weighted mean         0.8750  0.7500       0.9167  0.7667  0.8165  0.6556
    accuracy              0.7500
    balanced_accuracy     0.8333
    mcc                   0.5774
    """
    alpha = RATE.check("alpha", alpha)
    table = Table.of(df)
    label = table.find(COLUMN.check("label_col", label_col), "label_col")
    prediction = table.find(COLUMN.check("prediction_col", prediction_col), "prediction_col")
    if is_text(label.type) != is_text(prediction.type):
        raise prediction.wrong_type("prediction_col", f"like the labels, which are {type_name(label.type)}")
    weight = numeric_column(table, weight_col, "weight_col")
    refuse_resampled(table, weight)
    matrix, unlabelled = _count_confusion_matrix(table, label, prediction, weight)
    return _build_report(matrix, unlabelled, alpha)


def _count_confusion_matrix(
    table: Table, label: Field, prediction: Field, weight: Field | None
) -> tuple[pd.DataFrame, int]:
    """The confusion matrix of checked rows, and the number of unlabelled rows."""
    cells = _collect_cells(table, label, prediction, weight)
    unlabelled = sum(cell.rows for cell in cells if cell.true is None)
    labelled_cells = [cell for cell in cells if cell.true is not None]
    true_labels = to_labels((cell.true for cell in labelled_cells), label)
    predicted_labels = to_labels((cell.predicted for cell in labelled_cells), prediction)

    if len(cells) > limits.MAX_CONFUSION_CELLS:
        raise DataError(
            f"Labels and predictions make more than {limits.MAX_CONFUSION_CELLS:,} different pairs. Merge rare classes."
        )
    check_classes(list(true_labels.values()), unlabelled, label, min_classes=1)
    refuse_synthetic(sum(cell.synthetic for cell in labelled_cells))
    check_weights(weight, sum(cell.bad_weights for cell in labelled_cells))
    unpredicted = sum(cell.rows for cell in labelled_cells if cell.predicted is None)
    if unpredicted:
        raise DataError(
            f"prediction_col {quote(prediction.name)} is missing in {pluralize(unpredicted)}. Fill or drop them."
        )
    return _arrange_cells(labelled_cells, true_labels, predicted_labels, is_weighted=weight is not None), unlabelled


def _collect_cells(table: Table, label: Field, prediction: Field, weight: Field | None) -> list[Row]:
    """A row of counts for each pair of a true and a predicted value, up to one more than the limit."""
    row_weight = weight.col.cast("double") if weight else F.lit(1).cast(T.LongType())
    true = F.expr(label_sql(label)).alias("true")
    predicted = F.expr(label_sql(prediction, "prediction_col")).alias("predicted")
    cells = table.df.groupBy(true, predicted).agg(
        F.count("*").alias("rows"),
        F.sum(row_weight).alias("weight"),
        F.count_if(~is_weight(row_weight)).alias("bad_weights"),
        F.count_if(is_synthetic(table, label)).alias("synthetic"),
    )
    return cells.limit(limits.MAX_CONFUSION_CELLS + 1).collect()


def _arrange_cells(
    cells: Sequence[Row], true_labels: Mapping[Any, Label], predicted_labels: Mapping[Any, Label], *, is_weighted: bool
) -> pd.DataFrame:
    """The cells as a square matrix. The two mappings give the class that each collected value stands for."""
    # Python takes 1, 1.0 and True for one key, so a prediction finds its label whatever their types.
    classes = sorted(dict.fromkeys([*true_labels.values(), *predicted_labels.values()]))
    position = {name: index for index, name in enumerate(classes)}
    matrix = np.zeros((len(classes), len(classes)), float if is_weighted else np.int64)
    for cell in cells:
        row = position[true_labels[cell.true]]
        column = position[predicted_labels[cell.predicted]]
        matrix[row, column] = cell.weight
    names = pd.Index(classes, dtype=object)
    return pd.DataFrame(matrix, index=names.rename("true"), columns=names.rename("predicted"))


def _build_report(matrix: pd.DataFrame, unlabelled: int, alpha: float) -> ClassificationReport:
    cells = matrix.to_numpy(float)
    correct = cells.diagonal()
    support = cells.sum(axis=1)
    predicted = cells.sum(axis=0)
    total = cells.sum()

    # Here and below, a difference of summed weights that should be 0 may come out just under it.
    true_negatives = np.maximum(0, total - support - predicted + correct)
    one_against_rest = Confusion(tp=correct, fp=predicted - correct, fn=support - correct, tn=true_negatives)
    metrics = pd.DataFrame({name: getattr(one_against_rest, name) for name in _PER_CLASS_METRICS}, matrix.index)
    dominance = metrics["recall"] - metrics["specificity"]
    metrics["iba"] = (1 + alpha * dominance) * metrics["g_mean"] ** 2

    covariance = correct.sum() * total - support @ predicted
    predicted_variance = max(0, total**2 - predicted @ predicted)
    true_variance = max(0, total**2 - support @ support)
    return ClassificationReport(
        confusion_matrix=matrix,
        per_class=metrics.assign(support=matrix.sum(axis=1)),
        macro=metrics.mean().to_dict(),
        weighted={name: ratio(support @ metrics[name], total) for name in metrics},
        accuracy=ratio(correct.sum(), total),
        balanced_accuracy=ratio(one_against_rest.recall.sum(), np.count_nonzero(support)),
        mcc=ratio(covariance, np.sqrt(predicted_variance * true_variance)),
        unlabelled=unlabelled,
    )
