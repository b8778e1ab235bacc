"""`train`, which does in one call what the job does."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._selection.gap import Gap
from imbal_spark._spark.failures import translate_errors
from imbal_spark._utils.params import FLAG, Label, from_settings
from imbal_spark._utils.progress import printing_log
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.breakdown_columns import BreakdownColumns
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.costs import Cost, Costs
from imbal_spark.models.names import METHODS
from imbal_spark.workflows.results import TrainingResult
from imbal_spark.workflows.setup import TrainingSetup, TrainSettings
from imbal_spark.workflows.splits import SplitSettings
from imbal_spark.workflows.training_run import run_training


@public_api(BreakdownColumns, Classifier, ThresholdRule, Costs, SplitSettings, TrainSettings)
@translate_errors()
def train(
    df: DataFrame,
    label_col: str = "label",
    *,
    method: str = "balanced-bagging",
    estimator: Any = None,
    test_input: DataFrame | None = None,
    test_size: float = 0.2,
    validation_size: float = 0.2,
    time_col: str | None = None,
    gap: Gap | None = None,
    group_col: str | None = None,
    pos_label: Label | None = None,
    id_col: str | None = None,
    weight_col: str | None = None,
    amount_col: str | None = None,
    feature_cols: Sequence[str] = (),
    exclude_cols: Sequence[str] = (),
    categorical_cols: Sequence[str] = (),
    trusted_cols: Sequence[str] = (),
    detect_copies: bool = True,
    random_state: int = 0,
    metric: str = "f1",
    beta: float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    max_alert_rate: float | None = None,
    max_alerts: float | None = None,
    per: str | None = None,
    entity_col: str | None = None,
    by: str | None = None,
    cost_alert: Cost | None = None,
    cost_fp: Cost | None = None,
    cost_fn: Cost | None = None,
    cost_tp: Cost | None = None,
    cost_tn: Cost | None = None,
    progress: bool = True,
    **method_settings: Any,
) -> TrainingResult:
    """Split the rows, fit a model, pick its threshold, and measure it, as the job `train` does.

    The model is fitted on the training rows, its threshold is picked on the validation rows, and its figures are those
    of the test rows. Copies of a row stay in one part, and a column that gives the label away stops the run.

    With the metric "cost" and costs that differ from row to row, the rule of `Model.with_costs` is tried beside the
    best threshold, and the model gets the one that is cheaper on the validation rows. The rule cannot be held to a
    limit such as `max_alerts`, so it is not tried beside one. Columns of costs, but for `amount_col`, are no features
    unless `feature_cols` names them.

    Parameters
    ----------
    df : DataFrame
        Labelled rows as they really occur: do not resample them first.
    test_input : DataFrame, optional
        Rows to report on, instead of a share of `df`.
    progress : bool, default=True
        Print each step to standard error, where a notebook shows it.
    **method_settings : dict
        Further parameters of the method's classifier or sampler, such as `n_estimators` or `sampling_strategy`.

    Returns
    -------
    TrainingResult
        It has `model`, `test`, `report` and `save(path)`, and shows as the report in a notebook.

    Notes
    -----
    Runs one fit, and around it the Spark actions of the split, the guards, two evaluations and the reference.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> run = im.train(df, method="none", estimator=LogisticRegression(), max_alerts=10, progress=False)
    >>> run.test.positives, run.test.negatives
    (20, 180)
    >>> run.validation.at(run.model.threshold).alerts <= 10
    True
    """
    arguments = dict(locals())  # Each part of the setup takes the arguments that it declares, and checks them.
    del arguments["method_settings"]
    _check_method_settings(method_settings, arguments)
    test_name = None if test_input is None else "(a DataFrame)"
    setup = TrainingSetup.from_values(arguments | method_settings | {"test_input": test_name})
    with printing_log(sys.stderr) if FLAG.check("progress", progress) else nullcontext():
        return run_training(df, setup, test_input)


def _check_method_settings(method_settings: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
    """A setting that the method does not take would silently do nothing."""
    method = from_settings(TrainSettings, arguments).method
    _, *samplers = classes = METHODS[method]
    known = {field.name for declaration in classes for field in fields(declaration)}
    if samplers:
        known.remove("sampler")  # The method has named it.
    unknown = sorted(method_settings.keys() - known)
    if unknown:
        hint = did_you_mean(unknown[0], sorted({*known, *arguments}))
        raise ParameterError(f"Neither train nor the method {method} has a setting {quote(unknown[0])}. {hint}")
