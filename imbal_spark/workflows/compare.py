"""`compare`, which tells whether any way of handling the imbalance beats leaving the rows as they are."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._selection.gap import Gap
from imbal_spark._spark.failures import translate_errors
from imbal_spark._utils.params import Label, from_settings
from imbal_spark._utils.public_api import public_api
from imbal_spark.metrics.comparison import Comparison
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.workflows.cross_validation import FoldSettings, cross_validate
from imbal_spark.workflows.methods import DEFAULT_METHODS, classifiers_to_compare


@public_api(Classifier, FoldSettings, ThresholdRule)
@translate_errors()
def compare(
    df: DataFrame,
    label_col: str = "label",
    *,
    methods: Sequence[Any] | Mapping[str, Any] = DEFAULT_METHODS,
    n_splits: int = 5,
    time_col: str | None = None,
    gap: Gap | None = None,
    estimator: Any = None,
    pos_label: Label | None = None,
    id_col: str | None = None,
    group_col: str | None = None,
    weight_col: str | None = None,
    amount_col: str | None = None,
    feature_cols: Sequence[str] = (),
    exclude_cols: Sequence[str] = (),
    categorical_cols: Sequence[str] = (),
    detect_copies: bool = True,
    random_state: int = 0,
    metric: str = "f1",
    beta: float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    max_alert_rate: float | None = None,
    max_alerts: float | None = None,
    per: str | None = None,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    cost_alert: float | None = None,
) -> Comparison:
    """Cross-validate methods beside a baseline of no resampling with a tuned threshold.

    All methods run on the same stratified folds. In turn, each fold is reported on, the next one calibrates the model
    and picks its threshold, and only the others are resampled and trained on.

    With `time_col` the folds are forward-chaining instead. Each is fitted on the rows before its validation period,
    less the `gap`, picks its threshold on that period, and is reported on the next.

    Parameters
    ----------
    df : pyspark.sql.DataFrame
        Rows that have not been resampled. With more than two classes there is no threshold: the areas are macro means,
        and predictions are measured by their balanced accuracy.
    methods : list or dict, default: seven common methods
        Each method is a name, a sampler, a list of samplers, or a classifier. A dict gives them names of your own. The
        default is "class-weight", "random-under", "smote", "easy-ensemble", "balance-cascade", "self-paced" and
        "balanced-bagging". The baseline, "none", always runs. A classifier takes the estimator, features and seed given
        here, unless it has its own.

    Returns
    -------
    Comparison
        Each method's figures on each fold, and a verdict. A method that the rows do not allow is left out, and is
        named in `failures`.

    Notes
    -----
    Each fold and method costs one fit, of about a dozen Spark actions. The folded rows are cached where Spark allows.
    With `time_col` each is a whole `fit`, with its calibration runs, and so takes longer.

    A column that gives the label away is named in a warning.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> comparison = im.compare(df, methods=["class-weight"], n_splits=3, estimator=GaussianNB(), id_col="id")
    >>> list(comparison.summary().index)
    ['none', 'class-weight']
    >>> len(comparison.folds)
    6
    """
    arguments = dict(locals())  # Each class below takes the arguments that it declares, and checks them.
    folds = from_settings(FoldSettings, arguments)
    rule = from_settings(ThresholdRule, arguments)
    rule.check_amounts(has_amounts=folds.amount_col is not None)
    return cross_validate(df, classifiers_to_compare(methods, arguments), folds, rule)
