"""A saved model that scores pandas rows, with neither Spark nor Java."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from imbal_spark._features.columns import FeatureColumn
from imbal_spark._features.pandas_input import find_columns, read_feature, read_numbers
from imbal_spark._utils.arrays import Floats
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError, StorageError
from imbal_spark.models import store
from imbal_spark.models.fitted import AddedColumns, FittedModel, ReasonSettings
from imbal_spark.models.local_files import LocalFiles
from imbal_spark.models.scorer import MAX_VALUE_CHARACTERS, Scorer, Scores


@dataclass(frozen=True, eq=False, repr=False)
class LocalModel(FittedModel):
    """A model for pandas DataFrames, as `load_local_model` returns it. It scores by the same code as `Model`.

    Features are found by name, and other columns are ignored. A timestamp with a time zone is moved to the zone of the
    Spark session that trained the model, and one without is taken to be on that clock.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The labels in ascending order, which is that of the columns of `predict_proba`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> im.ResampledClassifier(estimator=LogisticRegression()).fit(df).save(f"{folder}/served")
    >>> model = im.load_local_model(f"{folder}/served")
    >>> rows = df.limit(3).toPandas()
    >>> model.predict_proba(rows).shape, model.predict(rows).shape
    ((3, 2), (3,))
    >>> list(model.explain(model.transform(rows)).columns[-3:])
    ['probability', 'prediction', 'reasons']
    """

    @property
    def classes_(self) -> np.ndarray:
        """`classes`, under scikit-learn's name."""
        return np.array(self.classes)

    @public_api()
    def predict_proba(self, df: pd.DataFrame) -> Floats:
        """Return each row's probability of each class.

        Parameters
        ----------
        df : pandas.DataFrame
            Rows with the model's features.

        Returns
        -------
        numpy.ndarray
            A row for each row, and a column for each of `classes_`.
        """
        probabilities = self._scorer.probabilities(self.encoder.matrix(self._read_features(df)))
        if probabilities.ndim > 1:
            return probabilities
        columns = [1 - probabilities, probabilities]
        return np.column_stack(columns if self.pos_label > self.neg_label else columns[::-1])

    @public_api()
    def predict(self, df: pd.DataFrame) -> np.ndarray:
        """Return each row's predicted label, by the model's threshold or costs.

        Parameters
        ----------
        df : pandas.DataFrame
            Rows with the model's features, and with any columns that its costs are read from.

        Returns
        -------
        numpy.ndarray
            A label for each row.
        """
        return np.array(self.decision.labels)[self._score(df).predicted]

    @public_api(AddedColumns)
    def transform(
        self, df: pd.DataFrame, *, probability_col: str = "probability", prediction_col: str = "prediction"
    ) -> pd.DataFrame:
        """Add each row's probability and its predicted label, as `Model.transform` does.

        Parameters
        ----------
        df : pandas.DataFrame
            Rows, as for `predict`.

        Returns
        -------
        pandas.DataFrame
            A copy of `df` with two more columns.
        """
        names = AddedColumns(probability_col=probability_col, prediction_col=prediction_col)
        probabilities, predicted = self._score(df)
        scored = _with_column(df, names.probability_col, probabilities.tolist())
        return _with_column(scored, names.prediction_col, np.array(self.decision.labels)[predicted])

    @public_api(ReasonSettings)
    def explain(self, df: pd.DataFrame, *, top: int | None = 3, reasons_col: str = "reasons") -> pd.DataFrame:
        """Add the reasons for each row's score, as `Model.explain` does.

        Parameters
        ----------
        df : pandas.DataFrame
            Rows with the model's features.

        Returns
        -------
        pandas.DataFrame
            A copy of `df` in which each row has a list of dicts, with the keys `feature`, `value` and `contribution`.
        """
        settings = ReasonSettings(top=top, reasons_col=reasons_col)
        names = self.feature_cols
        reasons = self._scorer.reasons(self._read_features(df), settings.top)
        values = [column.array for column in find_columns(df, names)]
        lists = [
            [
                {"feature": names[feature], "value": _as_text(values[feature][row]), "contribution": contribution}
                for feature, contribution in zip(features.tolist(), contributions.tolist(), strict=True)
            ]
            for row, (features, contributions) in enumerate(zip(*reasons, strict=True))
        ]
        return _with_column(df, settings.reasons_col, lists)

    @cached_property
    def _scorer(self) -> Scorer:
        return self._new_scorer()

    def _read_features(self, df: pd.DataFrame) -> Sequence[FeatureColumn]:
        return list(map(read_feature, find_columns(df, self.feature_cols), self.encoder.inputs))

    def _score(self, df: pd.DataFrame) -> Scores:
        cost_cols = self.decision.cost_cols
        cost_values = dict(zip(cost_cols, map(read_numbers, find_columns(df, cost_cols)), strict=True))
        return self._scorer.score(self._read_features(df), cost_values)


def _with_column(df: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    if name in df.columns:
        raise DataError(f"The result adds the column {quote(name)}, which the input has. Give it another name.")
    result = df.copy()
    result[name] = values
    return result


def _as_text(value: Any) -> str | None:
    """As Spark would cast it, for the usual types."""
    if pd.isna(value) is True:
        return None
    text = str(value.tolist() if isinstance(value, np.ndarray) else value)
    return text.lower() if isinstance(value, bool | np.bool_) else text[:MAX_VALUE_CHARACTERS]


@public_api()
def load_local_model(path: str, *, allow_pickle: bool = False) -> LocalModel:
    """Read a saved model to score pandas rows. It needs neither pyspark nor Java.

    Parameters
    ----------
    path : str or Path
        The model's folder on this machine, as `Model.save` or `train` wrote it, in this release or an earlier one.
    allow_pickle : bool, default=False
        Load members that were saved as pickles. A pickle can run any code, so allow it only for a folder that you
        trust.

    Returns
    -------
    LocalModel
        A model whose probabilities are those of `Model.transform`.

    Raises
    ------
    StorageError
        If there is no model at `path`, or it is damaged, of a newer format, or pickled without `allow_pickle`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> im.ResampledClassifier(estimator=LogisticRegression()).fit(df).save(f"{folder}/local")
    >>> im.load_local_model(f"{folder}/local").classes_
    array([0, 1])
    """
    path = store.PATH.check("path", path)
    if "://" in path or path.startswith("dbfs:"):
        raise StorageError(f"{path} is no folder of this machine. Copy or mount the model here, and give that path.")
    return LocalModel(**store.load(LocalFiles(), path, allow_pickle=allow_pickle))
