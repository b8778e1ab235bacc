"""From labelled rows to a model, its threshold and a report.

The rows are split in three. The model is fitted on the training rows, its threshold is picked on the validation rows,
and its figures are measured on the test rows. Before the fit, a column that gives the label away stops the run.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._labels.mark import refuse_resampled
from imbal_spark._labels.weights import numeric_column
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import COLUMNS, AmountParams, choice, from_settings, param
from imbal_spark._utils.text import pluralize, text_table
from imbal_spark.counts import ClassCounts
from imbal_spark.errors import DataError
from imbal_spark.metrics.operating_point import side_by_side
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.feed import with_usual_shares
from imbal_spark.models.model import Model
from imbal_spark.models.names import METHODS
from imbal_spark.report.page import Report
from imbal_spark.workflows.held_out import HeldOutResult, HeldOutScorer
from imbal_spark.workflows.leaks import describe_leaks, find_leaks
from imbal_spark.workflows.methods import named_classifier
from imbal_spark.workflows.splits import Split, SplitSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainSettings(AmountParams):
    """The settings of `train` that belong neither to the split, nor to the classifier, nor to the threshold rule."""

    method: str = param("self-paced", choice(*METHODS), ", ".join(METHODS))
    trusted_cols: Sequence[str] = param((), COLUMNS, "features that may tell the label alone, and are known in time")


@dataclass(frozen=True)
class TrainingSetup:
    """All that `train` needs besides the rows. It is built and checked without Spark."""

    settings: TrainSettings
    splitting: SplitSettings
    classifier: Classifier
    rule: ThresholdRule

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> "TrainingSetup":
        """Build the setup from settings by name. Each part takes those of `values` that it declares."""
        settings = from_settings(TrainSettings, values)
        splitting = from_settings(SplitSettings, values)
        rule = from_settings(ThresholdRule, values)
        rule.check_amounts(has_amounts=settings.amount_col is not None)
        classifier = named_classifier(settings.method, _with_time_excluded(values, splitting.time_col))
        return cls(settings, splitting, classifier, rule)


def _with_time_excluded(values: Mapping[str, Any], time_col: str | None) -> Mapping[str, Any]:
    """Later rows lie outside the times that a model has seen, so the time is no feature unless it is named as one."""
    if time_col is None or time_col in values.get("feature_cols", ()):
        return values
    return {**values, "exclude_cols": (*values.get("exclude_cols", ()), time_col)}


@dataclass(frozen=True, eq=False)
class TrainingResult(HeldOutResult):
    """What `train` returns: the model, beside its figures on the validation and test rows. `str` gives a summary."""

    model: Model
    """The fitted model, with the threshold that the validation rows picked."""
    split_counts: Mapping[str, ClassCounts]
    """The classes of the "training", "validation" and "test" rows."""
    setup: TrainingSetup

    @property
    def report(self) -> Report:
        """The HTML page about the test rows."""
        setup = self.setup
        settings = asdict(setup.splitting) | {"amount_col": setup.settings.amount_col} | setup.rule.given_settings()
        return Report(
            self.test,
            model=self.model,
            tuning=self.validation,
            rule=setup.rule,
            splits=self.split_counts,
            settings=settings,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON. The figures at the top level are those of the test rows."""
        test_point = self.test_point.to_dict()
        return self.test.to_dict() | {
            "method": self.setup.settings.method,
            "rule": self.setup.rule.given_settings(),
            "threshold": test_point["threshold"],
            "test": test_point,
            "validation": self.validation_point.to_dict(),
            "splits": {name: asdict(counts) for name, counts in self.split_counts.items()},
            "model": {"features": self.model.feature_cols, **self.model.summary},
        }

    def __str__(self) -> str:
        sizes = [
            (name, sum(part.counts.values()), part.counts[self.model.pos_label])
            for name, part in self.split_counts.items()
        ]
        members = pluralize(self.model.summary["members"], "member")
        points = side_by_side({"validation": self.validation_point, "test": self.test_point})
        paragraphs = [
            text_table(("split", "rows", "positives"), sizes),
            f"{self.setup.settings.method} with {members}, on the test rows\n{self.test}",
            f"The threshold, picked for {self.setup.rule}\n{points}",
        ]
        return "\n\n".join(paragraphs)


def train(df: DataFrame, setup: TrainingSetup, test_df: DataFrame | None = None) -> TrainingResult:
    """Split `df`, fit a model, pick its threshold, and measure it on rows that were used for nothing else.

    `test_df` holds the rows to report on if `setup.splitting` names a `test_input`, and is None otherwise.
    """
    classifier = setup.classifier
    _check_columns(df, setup)
    if test_df is not None:
        _check_columns(test_df, setup)
    trusted_fields = Table.of(df).find_all(setup.settings.trusted_cols, "trusted_cols")

    rows = classifier.check(df)
    split = setup.splitting.split(rows, test_df, seed=classifier.random_state, detect_copies=classifier.detect_copies)
    model = _fit_unless_leaking(classifier, split, trusted_cols=[field.name for field in trusted_fields])

    scorer = HeldOutScorer(
        label_col=classifier.label_col,
        weight_col=classifier.weight_col,
        amount_col=setup.settings.amount_col,
        rule=setup.rule,
    )
    measured = scorer.measure(scorer.score(model, split.parts["validation"]), scorer.score(model, split.parts["test"]))
    return TrainingResult(
        validation=measured.validation,
        test=measured.test,
        validation_point=measured.validation_point,
        test_point=measured.test_point,
        model=model.with_threshold(measured.validation_point.threshold),
        split_counts=split.counts,
        setup=setup,
    )


def _check_columns(df: DataFrame, setup: TrainingSetup) -> None:
    """Refuse now what evaluating would refuse only after the fit. Runs no Spark action."""
    table = Table.of(df)
    table.find(setup.classifier.label_col, "label_col")
    numeric_column(table, setup.settings.amount_col, "amount_col")
    weight = numeric_column(table, setup.classifier.weight_col, "weight_col")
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
    model = classifier.fit_prepared(training, model_summary)
    # The model records how often rows that it has not seen are empty or unknown, which `check_feed` compares with.
    return replace(model, encoder=with_usual_shares(model.encoder, split.held_out))
