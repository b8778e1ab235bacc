"""The fitted model, which every classifier returns."""

from imbal_spark._features.binding import BoundEncoder, bind
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._learning.ensemble import CalibratedEnsembles
from imbal_spark._learning.scoring import SCORE, add_score_column
from imbal_spark._spark.table import Table, check_session
from imbal_spark._utils.params import COLUMN, NUMBER, Label, Params, ParamType, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import ParameterError
from imbal_spark.models import feed, store
from imbal_spark.models.decisions import Decision, ThresholdDecision

_PATH = ParamType("the path of a folder", lambda value: isinstance(value, str | os.PathLike), str)


@dataclass(frozen=True, kw_only=True)
class AddedColumns(Params):
    """The arguments of `transform`, for a job or a stage."""

    probability_col: str = param("probability", COLUMN, "the name of the added probability")
    prediction_col: str = param("prediction", COLUMN, "the name of the added prediction")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted classifier, as `fit` and `load_model` return it.

    It is immutable plain data, which needs no Spark session until it scores or is saved. Its probabilities are
    calibrated to the real base rate, however its training rows were resampled.

    Attributes
    ----------
    classes : list
        The labels in ascending order. With more than two, this is the order of the array of probabilities.
    threshold : float or None
        The least probability that is predicted as positive. None with more than two classes, as are the next two.
    pos_label, neg_label : bool, int, float, str or None
        The class whose probability is given, and the other one.
    feature_cols : list of str
        The columns that it reads.
    summary : dict
        How it was trained: the `method` and its `settings`; the numbers of `rows`, `positives`, `unlabelled` rows and
        `members`; the `majority_share` that the members saw; and the columns that were `skipped`, each with its reason.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = im.ResampledClassifier(estimator=LogisticRegression()).fit(df)
    >>> model.feature_cols
    ['x0', 'x1', 'x2', 'x3']
    >>> model.transform(df).columns[-2:]
    ['probability', 'prediction']
    >>> model.with_threshold(0.5)
    <ResampledClassifier model for 1: 1 member, 4 features, threshold 0.5>
    >>> model.check_feed(df)
    {}
    """

    encoder: FeatureEncoder
    ensembles: CalibratedEnsembles
    decision: Decision
    label_type: str
    """The SQL type of the label in training, which predictions have too."""
    summary: Mapping[str, Any]

    @property
    def classes(self) -> list[Label]:
        """The labels, in ascending order."""
        return list(self.decision.classes)

    @property
    def threshold(self) -> Any:
        """The least probability that is predicted as positive, or None with more than two classes."""
        return getattr(self.decision, "threshold", None)

    @property
    def pos_label(self) -> Any:
        """The class whose probability is given, or None with more than two classes."""
        return getattr(self.decision, "pos_label", None)

    @property
    def neg_label(self) -> Any:
        """The other one of two classes."""
        return getattr(self.decision, "neg_label", None)

    @property
    def feature_cols(self) -> list[str]:
        """The names of the columns that the model reads."""
        return [feature.name for feature in self.encoder.inputs]

    @public_api(AddedColumns)
    def transform(
        self, df: DataFrame, *, probability_col: str = "probability", prediction_col: str = "prediction"
    ) -> DataFrame:
        """Add each row's probability and its predicted label.

        Parameters
        ----------
        df : DataFrame
            Rows with the model's features, which are found by name. An infinite value counts as missing.

        Returns
        -------
        DataFrame
            `df` with two more columns. For two classes, the probability is that of `pos_label`, which is predicted
            where it is at least `threshold`. For more, it is an array in the order of `classes`, and the prediction is
            the class of the greatest probability over its prior, or of the least expected cost under a `cost_matrix`.

        Notes
        -----
        Runs no Spark action. Only the features enter Python, and a task decodes the model once. A row's probability
        does not depend on the other rows.
        """
        return self.add_scores(df, probability_col, prediction_col, parse_text=False)

    @public_api()
    def with_threshold(self, threshold: float) -> "Model":
        """Return the same model with another threshold.

        Parameters
        ----------
        threshold : float
            The least probability to predict as positive, such as one from `Evaluation.best_threshold`.

        Returns
        -------
        Model
            A new model. This one stays as it is.
        """
        if not isinstance(self.decision, ThresholdDecision):
            raise ParameterError(
                f"A model of {len(self.classes):,} classes has no threshold. To steer it, train it with a cost_matrix."
            )
        return replace(self, decision=replace(self.decision, threshold=NUMBER.check("threshold", threshold)))

    @public_api()
    def check_feed(self, df: DataFrame) -> dict[str, int]:
        """Check that a batch still looks like the training rows, before you trust its scores.

        Parameters
        ----------
        df : DataFrame
            The rows to be scored.

        Returns
        -------
        dict
            The number of rows with an infinite value, for each feature that has any.

        Raises
        ------
        DataError
            If a feature that was filled in training is now mostly empty, or mostly has categories that the model does
            not know. A batch of fewer than 30 rows is never refused.

        Notes
        -----
        Runs one Spark action, and one more if there are categorical features.
        """
        health = feed.measure_health(self.encoder, df)
        feed.refuse_broken_feed(self.encoder, health)
        return feed.report_infinities(self.encoder, health)

    @public_api()
    def save(self, path: str, *, allow_pickle: bool = False) -> None:
        """Write the model to a new folder, from which `load_model` reads it.

        Parameters
        ----------
        path : str or Path
            A folder on any file system that the active Spark session can write. An existing path is never replaced.
        allow_pickle : bool, default=False
            Save members that can only be pickled, as they are no trees, linear models, LightGBM or XGBoost.
            `load_model` then needs `allow_pickle` too.
        """
        path = _PATH.check("path", path)
        try:
            spark = SparkSession.active()
        except PySparkRuntimeError:
            raise ParameterError(
                "A model is saved through Spark, but no session is active. "
                "Start one with SparkSession.builder.getOrCreate()."
            ) from None
        store.save(spark, path, self, allow_pickle=allow_pickle)

    def add_scores(self, df: DataFrame, probability_col: str, prediction_col: str, *, parse_text: bool) -> DataFrame:
        """`transform`, for the jobs. `parse_text` reads numbers from text columns, which one word in a file makes."""
        table = Table.of(df)
        _check_added_columns(table, probability_col, prediction_col)
        encoder = bind(self.encoder, table, parse_text=parse_text)
        scored = add_score_column(table.df, encoder, self.ensembles)
        probability = F.col(SCORE)
        prediction = self.decision.predict(probability).cast(self.label_type)
        added = {probability_col: ("probability", probability), prediction_col: ("prediction", prediction)}
        return table.restore(scored, added, self.decision.column_metadata())

    def __repr__(self) -> str:
        n_members = len(self.ensembles.ensembles[0].members)
        size = f"{pluralize(n_members, 'member')}, {pluralize(len(self.feature_cols), 'feature')}"
        return f"<{self.summary['method']} model {self.decision.describe(size)}>"


def _check_added_columns(table: Table, probability_col: str, prediction_col: str) -> None:
    for parameter, name in (("probability_col", probability_col), ("prediction_col", prediction_col)):
        table.check_free(COLUMN.check(parameter, name), f"Pass another {parameter}, or drop that column.")
    if probability_col.lower() == prediction_col.lower():
        raise ParameterError(f"probability_col and prediction_col are both {quote(prediction_col)}. Change one.")


@public_api()
def load_model(spark: SparkSession, path: str, *, allow_pickle: bool = False) -> Model:
    """Read a model that `Model.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    spark : SparkSession
        The session through which the files are read.
    path : str or Path
        The model's folder.
    allow_pickle : bool, default=False
        Load members that were saved as pickles. A pickle can run any code, so allow it only for a folder that you
        trust. Without it, loading runs no code from the folder.

    Returns
    -------
    Model
        A model that gives the same scores as the saved one.

    Raises
    ------
    StorageError
        If there is no model at `path`, or it is damaged, of a newer format, or pickled without `allow_pickle`.

    Notes
    -----
    Runs a few small Spark actions, which bring the model to the driver.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> im.ResampledClassifier(estimator=LogisticRegression()).fit(df).save(f"{folder}/model")
    >>> im.load_model(spark, f"{folder}/model")
    <ResampledClassifier model for 1: 1 member, 4 features, threshold 0.1>
    """
    check_session(spark, "load_model")
    return Model(**store.load(spark, _PATH.check("path", path), allow_pickle=allow_pickle))
