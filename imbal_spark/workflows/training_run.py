"""From labelled rows to a model, its threshold and a report.

The rows are split in three. The model is fitted on the training rows, any threshold is picked on the validation rows,
and its figures are measured on the test rows. Before the fit, a column that gives the label away stops the run.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame

from imbal_spark._labels.mark import refuse_resampled
from imbal_spark._labels.weights import numeric_column
from imbal_spark._spark.table import Table
from imbal_spark.errors import DataError
from imbal_spark.models.base import Classifier
from imbal_spark.models.model import Model
from imbal_spark.workflows.held_out import HeldOutScorer
from imbal_spark.workflows.leaks import describe_leaks, find_leaks
from imbal_spark.workflows.results import MulticlassResult, TrainingResult, TwoClassResult
from imbal_spark.workflows.setup import TrainingSetup
from imbal_spark.workflows.splits import Split

log = logging.getLogger(__name__)


def run_training(df: DataFrame, setup: TrainingSetup, test_df: DataFrame | None = None) -> TrainingResult:
    """Split `df`, fit a model, pick its threshold, and measure it on rows that were used for nothing else.

    `test_df` holds the rows to report on if `setup.splitting` names a `test_input`, and is None otherwise.
    """
    classifier = setup.classifier
    _check_columns(df, setup)
    if test_df is not None:
        _check_columns(test_df, setup)
    trusted_fields = Table.of(df).find_all(setup.settings.trusted_cols, "trusted_cols")

    scorer = HeldOutScorer(
        label_col=classifier.label_col,
        weight_col=classifier.weight_col,
        amount_col=setup.settings.amount_col,
        rule=setup.rule,
        breakdown=setup.breakdown,
        costs=setup.costs,
    )
    rows = classifier.check(df)
    scorer.check_suits(rows.classes, [classifier])

    split = setup.splitting.split(rows, test_df, seed=classifier.random_state, detect_copies=classifier.detect_copies)
    model = _fit_unless_leaking(classifier, split, trusted_cols=[field.name for field in trusted_fields])

    known_in_time = {name.lower() for name in (*model.feature_cols, *setup.settings.trusted_cols)}
    if setup.costs and all(name.lower() in known_in_time for name in setup.costs.columns):
        scorer = replace(scorer, trusts_costs=True)
    validation = scorer.score(model, split.parts["validation"])
    test = scorer.score(model, split.parts["test"])
    if len(model.classes) > 2:
        figures = scorer.evaluate(validation, "validation"), scorer.evaluate(test, "test")
        return MulticlassResult(_with_reference(model, split), split.counts, setup, *figures)

    measured = scorer.measure(validation, test)
    model = model.with_threshold(measured.validation_point.threshold)
    if setup.costs and measured.costs and measured.costs.keeps_rule:
        model = model.with_costs(**setup.costs.given_settings())
    model = _with_reference(model, split)
    return TwoClassResult(model, split.counts, setup, measured.validation, measured.test, measured)


def _with_reference(model: Model, split: Split) -> Model:
    log.info("Recording what the held-out rows look like")
    return model.with_reference(split.held_out)


def _check_columns(df: DataFrame, setup: TrainingSetup) -> None:
    """Refuse now what evaluating would refuse only after the fit. Runs no Spark action."""
    table = Table.of(df)
    table.find(setup.classifier.label_col, "label_col")
    numeric_column(table, setup.settings.amount_col, "amount_col")
    weight = numeric_column(table, setup.classifier.weight_col, "weight_col")
    for name, cost in setup.costs.given_settings().items() if setup.costs else ():
        if isinstance(cost, str):
            numeric_column(table, cost, name)
    setup.breakdown.check_input(df, setup.rule)
    refuse_resampled(table, weight)


def _fit_unless_leaking(classifier: Classifier, split: Split, trusted_cols: Sequence[str]) -> Model:
    """Fit on the training rows, unless a column that is not trusted gives the label away."""
    training, model_summary = classifier.prepare(split.training)
    log.info("Looking for a column that gives the label away")
    leaks = find_leaks(split.training, training.encoder, split.held_out, trusted_cols)
    if leaks:
        raise DataError(
            f"{describe_leaks(leaks)} Name it in exclude_cols; or, if new rows have it too, in trusted_cols."
        )
    return classifier.fit_prepared(training, model_summary)
