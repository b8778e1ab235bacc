"""Measuring a probability for each of several classes: each class against the rest, and the means over them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import Label
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.predictions import ClassificationReport

_SCORE_METRICS = ("average_precision", "roc_auc", "brier_score")
_PREDICTION_METRICS = ("precision", "recall", "f1")


@dataclass(frozen=True, eq=False)
class MulticlassEvaluation(Tabular):
    """What `evaluate` gives for a model of more than two classes. It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    average_precision, roc_auc, brier_score : float
        The macro means: each class counts the same, however rare.
    by_class : dict of label to Evaluation
        Each class against the rest, with its curves. A class that no row has is left out.
    predictions : ClassificationReport or None
        The confusion matrix and its metrics, if the rows have the model's prediction.
    by_group : pandas.DataFrame or None
        With `by`, each group's labelled `rows` and its macro means. An area's mean is over the classes that the group
        has, and is NaN if it has one only.
    label_col : str
        The class column.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> rows = im.make_classification(spark, 600, n_features=4, weights=[0.8, 0.15, 0.05])
    >>> model = im.ResampledClassifier(estimator=LogisticRegression()).fit(rows)
    >>> result = im.evaluate(model.transform(rows))
    >>> result.per_class()["rows"].to_dict()
    {0: 480, 1: 90, 2: 30}
    >>> result.predictions.confusion_matrix.shape
    (3, 3)
    """

    by_class: Mapping[Label, Evaluation]
    predictions: ClassificationReport | None
    label_col: str

    @property
    def average_precision(self) -> float:
        return self._macro_mean("average_precision")

    @property
    def roc_auc(self) -> float:
        return self._macro_mean("roc_auc")

    @property
    def brier_score(self) -> float:
        return self._macro_mean("brier_score")

    @property
    def by_group(self) -> pd.DataFrame | None:
        tables = [result.by_group for result in self.by_class.values() if result.by_group is not None]
        if not tables:
            return None
        means = {}
        for metric in _SCORE_METRICS:
            by_class = pd.DataFrame([table[metric].to_numpy() for table in tables])
            means[metric] = by_class.mean().to_numpy()  # pandas skips NaN
        return tables[0][["rows"]].assign(**means)

    def per_class(self) -> pd.DataFrame:
        """Return each class's figures.

        Returns
        -------
        pandas.DataFrame
            A row for each class, with its `rows`, `average_precision` and `roc_auc`. If there are predictions, it also
            has their `precision`, `recall` and `f1`.
        """
        figures = {}
        for label, result in self.by_class.items():
            row = {"rows": result.positives, "average_precision": result.average_precision, "roc_auc": result.roc_auc}
            if self.predictions:
                row |= {name: self.predictions.per_class.loc[label, name] for name in _PREDICTION_METRICS}
            figures[label] = row
        return pd.DataFrame.from_dict(figures, orient="index")

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values for JSON.

        Returns
        -------
        dict
            The macro means, and `per_class`. If there are predictions, also their `balanced_accuracy`, `accuracy`,
            `mcc` and `confusion_matrix`, which has a dict for each true class.
        """
        figures = {name: getattr(self, name) for name in _SCORE_METRICS}
        figures["per_class"] = self.per_class().to_dict("index")
        if self.predictions:
            report = self.predictions.to_dict()
            figures |= {name: report[name] for name in ("balanced_accuracy", "accuracy", "mcc", "confusion_matrix")}
        return figures

    def _macro_mean(self, metric: str) -> float:
        return float(np.mean([getattr(result, metric) for result in self.by_class.values()]))

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        figures = self.per_class()
        rows = [[str(label), *row.values()] for label, row in figures.to_dict("index").items()]
        rows.append(["macro mean", "", *figures.drop(columns="rows").mean()])
        return ("class", *figures.columns), rows

    def __repr__(self) -> str:
        return str(self)


def confusion_table(report: ClassificationReport) -> tuple[Sequence[str], list[Sequence[object]]]:
    """The header and the rows of the confusion matrix, with a row for each true class."""
    matrix = report.confusion_matrix
    header = ["true class", *(f"as {label}" for label in matrix.columns)]
    return header, [[str(label), *row.values()] for label, row in matrix.to_dict("index").items()]
