"""The fitted model on Spark, which every classifier returns."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import Table, check_session
from imbal_spark._utils.public_api import public_api
from imbal_spark.models import feed, monitoring, store
from imbal_spark.models.drift import Drift, measure_drift
from imbal_spark.models.fitted import AddedColumns, FittedModel, ReasonSettings
from imbal_spark.models.spark_files import SparkFiles, session_to_save_with
from imbal_spark.models.spark_scoring import add_reasons, add_scores


@dataclass(frozen=True, eq=False, repr=False)
class Model(FittedModel):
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

    @public_api(AddedColumns)
    def transform(
        self, df: DataFrame, *, probability_col: str = "probability", prediction_col: str = "prediction"
    ) -> DataFrame:
        """Add each row's probability and its predicted label.

        Parameters
        ----------
        df : DataFrame
            Rows or a stream with the model's features, which are found by name. An infinite value counts as missing.

        Returns
        -------
        DataFrame
            `df` with two more columns. For two classes, the probability is that of `pos_label`, which is predicted
            where it is at least `threshold`, or by the rule of `with_costs`. For more, it is an array in the order of
            `classes`, and the prediction is the class of the greatest probability over its prior, or of the least
            expected cost under a `cost_matrix`.

        Notes
        -----
        Runs no Spark action. Only the features enter Python, and a task decodes the model once. A row's probability
        does not depend on the other rows.
        """
        return add_scores(self, df, AddedColumns(probability_col=probability_col, prediction_col=prediction_col))

    @public_api(ReasonSettings)
    def explain(self, df: DataFrame, *, top: int | None = 3, reasons_col: str = "reasons") -> DataFrame:
        """Add the reasons for each row's score: the columns that raise its log-odds most.

        Parameters
        ----------
        df : DataFrame
            Rows or a stream with the model's features. Explaining costs more than scoring, so pass only the alerts.

        Returns
        -------
        DataFrame
            `df` with an array of (`feature`, `value`, `contribution`), the greatest contribution first. The feature is
            one of your own columns, and its value is text. `base_value` and all features' contributions add up to the
            log-odds of the row's probability. With more than two classes they are those of the predicted class against
            the rest, before the probabilities are scaled to sum to 1.

        Notes
        -----
        Runs no Spark action. The contributions are SHAP values for linear models, LightGBM, XGBoost and trees of up to
        64 leaves. They say what the model goes by, which need not be what causes the outcome.

        Examples
        --------
        >>> from sklearn.linear_model import LogisticRegression
        >>> model = im.ResampledClassifier(estimator=LogisticRegression()).fit(df)
        >>> alerts = model.transform(df).where("prediction = 1")
        >>> model.explain(alerts, top=2).dtypes[-1]
        ('reasons', 'array<struct<feature:string,value:string,contribution:double>>')
        """
        return add_reasons(self, Table.of(df, may_be_stream=True), ReasonSettings(top=top, reasons_col=reasons_col))

    @public_api()
    def drift(self, df: DataFrame) -> Drift:
        """Measure how far a batch has moved from the model's reference.

        The reference of a model from `train` is its held-out rows, and that of one from `fit` is a sample of its
        training rows. The model keeps their histograms, and never the rows.

        Parameters
        ----------
        df : DataFrame
            Rows to be scored. They need no label, and each counts once, whatever its weight.

        Returns
        -------
        Drift
            Each feature's population stability index and its missing and unseen shares, the score's index, and the
            alert rate beside the expected one.

        Notes
        -----
        Runs one Spark action, which scores the rows.
        """
        counts = monitoring.count_batch(self, df, with_scores=True)
        return measure_drift(self, counts.features, counts.scores)

    @public_api()
    @translate_errors()
    def with_reference(self, df: DataFrame) -> "Model":
        """Return the same model, with these rows as what `drift` compares a batch with.

        Parameters
        ----------
        df : DataFrame
            Usual rows that the model was not trained on, such as last month's. They need no label.

        Returns
        -------
        Model
            A new model, which has `feature_importances` too.

        Notes
        -----
        Runs up to four Spark actions. A sample of about 10,000 rows goes to the driver, to place the bins.
        """
        return monitoring.with_held_out_reference(self, df)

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
            not know, or if a cost is mostly empty. A batch of fewer than 30 rows is never refused.

        Notes
        -----
        Runs one Spark action. It makes the same counts as `drift`, without scoring the rows.
        """
        counts = monitoring.count_batch(self, df, with_scores=False)
        feed.refuse_broken_feed(self, counts)
        return feed.report_gaps(self, counts)

    @public_api()
    def save(self, path: str, *, allow_pickle: bool = False) -> None:
        """Write the model to a new folder, from which `load_model` and `load_local_model` read it.

        Parameters
        ----------
        path : str or Path
            A folder on any file system that the active Spark session can write. An existing path is never replaced.
        allow_pickle : bool, default=False
            Save members that can only be pickled, as they are no trees, linear models, LightGBM or XGBoost.
            `load_model` then needs `allow_pickle` too.
        """
        path = store.PATH.check("path", path)
        store.save(SparkFiles(session_to_save_with()), path, self, allow_pickle=allow_pickle)


@public_api()
def load_model(spark: SparkSession, path: str, *, allow_pickle: bool = False) -> Model:
    """Read a model that `Model.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    spark : SparkSession
        The session through which the files are read.
    path : str or Path
        The model's folder, or the one that `train` wrote.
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
    return Model(**store.load(SparkFiles(spark), store.PATH.check("path", path), allow_pickle=allow_pickle))
