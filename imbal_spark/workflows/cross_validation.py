"""Cross-validating several classifiers on the same folds.

In turn, each fold is the test fold, the next one is the validation fold, and the others are trained on. The validation
fold calibrates the model and picks its threshold. The rows are checked and folded once, by the baseline's settings.

Some fits need folds of their own among the rows that they train on: bagging to stop early, and target statistics to
keep each row's label out of its features. For those, the training folds are divided again.
"""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._features.layout import learn_layout
from imbal_spark._features.statistics import N_FOLD_BLOCKS
from imbal_spark._labels.column import label_sql
from imbal_spark._labels.weights import numeric_column
from imbal_spark._learning.tasks import FULL_RUN, VALIDATION_FOLD
from imbal_spark._learning.training import FOLD, TrainingSet
from imbal_spark._learning.training_counts import count_training_rows
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import AmountParams, integer, param
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.comparison import BASELINE, Comparison
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.workflows.held_out import HeldOutScorer
from imbal_spark.workflows.leaks import describe_leaks, find_leaks
from imbal_spark.workflows.methods import FEATURE_SETTINGS

log = logging.getLogger(__name__)

_MULTICLASS_RULE = ThresholdRule(metric="balanced_accuracy")
"""It names what the predictions of more than two classes are measured by."""


@dataclass(frozen=True, kw_only=True)
class FoldSettings(AmountParams):
    """The settings of a cross-validation that belong neither to the classifiers nor to the threshold rule."""

    n_splits: int = param(
        5,
        integer(3),
        "the number of folds",
        "At least three are needed: one to report on, one to pick the threshold, and one to train on.",
    )


@dataclass(frozen=True)
class _Rotation:
    """The rows for one choice of the test fold."""

    training: TrainingSet
    """All folds but the test fold. A fit leaves the validation fold out, and calibrates on it."""
    model_summary: dict[str, Any]
    held_out: DataFrame
    """The test fold and the validation fold, with their unlabelled rows."""
    validation_fold: int
    checked: CheckedRows
    """The whole input, with its copies."""
    seed: int

    def training_for(self, classifier: Classifier, encoder: FeatureEncoder) -> TrainingSet:
        if classifier.holds_out_own_rows:
            return replace(self._divided_again, encoder=encoder)
        if not encoder.has_statistics:
            return replace(self.training, encoder=encoder)
        validation = self.training.df.where(F.col(FOLD) == self.validation_fold)
        rows = self._divided_again.df.union(validation.withColumn(FOLD, F.lit(VALIDATION_FOLD)))
        return replace(self.training, df=rows, runs=[VALIDATION_FOLD], encoder=encoder)

    @cached_property
    def _divided_again(self) -> TrainingSet:
        """The rows that are trained on, without the validation fold, in new folds."""
        rows = self.checked.part(self.training.df.where(F.col(FOLD) != self.validation_fold).drop(FOLD))
        n_folds = min(N_FOLD_BLOCKS, rows.count_fillable_folds())
        folded, counts = rows.with_folds(n_folds, self.seed)
        return replace(
            self.training, df=folded, training_counts=counts, n_folds=n_folds, n_absent_folds=0, runs=[FULL_RUN]
        )


@dataclass(frozen=True)
class _FoldedRows:
    """The input in its folds, which all methods share."""

    checked: CheckedRows
    labelled: TrainingSet
    """The rows that may be trained on, in all folds."""
    model_summary: dict[str, Any]
    n_splits: int
    seed: int

    @classmethod
    def of(cls, df: DataFrame, baseline: Classifier, n_splits: int) -> "_FoldedRows":
        checked = baseline.check(df)
        if baseline.detect_copies:
            checked = checked.with_copies_found()
        labelled, model_summary = baseline.prepare(checked, n_splits)
        table = Table.of(labelled.df)
        pinned = table.restore(pin(table.df, always=True))
        return cls(checked, replace(labelled, df=pinned), model_summary, n_splits, baseline.random_state)

    def encoder_for(self, classifier: Classifier, baseline: Classifier) -> FeatureEncoder:
        """Return the baseline's encoder, or a new one for a classifier that names other features."""
        features = {setting: getattr(classifier, setting) for setting in FEATURE_SETTINGS}
        if all(value == getattr(baseline, setting) for setting, value in features.items()):
            return self.labelled.encoder
        checked = replace(baseline, **features).check(self.checked.df)
        return learn_layout(checked.usable.df, checked.features)

    def warn_of_leaks(self) -> None:
        """Look for a column that gives the label away, with the first fold as the held-out rows."""
        is_first_fold = F.col(FOLD) == 0
        other_folds = replace(self.checked, table=Table.of(self.labelled.df.where(~is_first_fold)))
        leaks = find_leaks(other_folds, self.labelled.encoder, self.labelled.df.where(is_first_fold))
        if leaks:
            log.warning("%s Name it in exclude_cols, unless new rows have it too", describe_leaks(leaks))

    def rotations(self) -> Iterator[_Rotation]:
        """Yield the rows for each test fold in turn. Each costs one Spark action."""
        labelled = self.labelled
        all_rows = self._with_unlabelled_rows()
        for test_fold in range(self.n_splits):
            validation_fold = (test_fold + 1) % self.n_splits
            other_folds = labelled.df.where(F.col(FOLD) != test_fold)
            counts = count_training_rows(Table.of(other_folds), labelled.label, labelled.weight)
            training = replace(
                labelled, df=other_folds, training_counts=counts, n_absent_folds=1, runs=[validation_fold]
            )
            held_out = all_rows.where(F.col(FOLD).isin(test_fold, validation_fold))
            yield _Rotation(training, self.model_summary, held_out, validation_fold, self.checked, self.seed)

    def _with_unlabelled_rows(self) -> DataFrame:
        """Unlabelled rows are not trained on. They get a fold because they raise alerts too, which a budget counts."""
        n_unlabelled = self.checked.training_counts.unlabelled
        if not n_unlabelled:
            return self.labelled.df
        table = self.checked.table
        unlabelled = table.with_rows(table.df.where(F.expr(label_sql(self.checked.label)).isNull()))
        keyed = Selection.of_all(unlabelled, n_unlabelled, 0).with_keys()
        fold = (F.col(KEY) % self.n_splits).cast("int")
        return self.labelled.df.union(unlabelled.restore(keyed, {FOLD: ("fold", fold)}))


def cross_validate(
    df: DataFrame, classifiers: Mapping[str, Classifier], settings: FoldSettings, rule: ThresholdRule
) -> Comparison:
    """Measure each of `classifiers` on each fold. One of them is called `BASELINE`.

    A classifier that the rows do not allow is left out, with its reason. The baseline's failure is raised.
    """
    baseline = classifiers[BASELINE]
    if any(classifier.time_col for classifier in classifiers.values()):
        raise ParameterError(
            "compare makes random folds, in which later rows would inform earlier ones. Leave out time_col and name "
            "that column in exclude_cols, or run train with time_col for each method."
        )
    numeric_column(Table.of(df), settings.amount_col, "amount_col")
    rows = _FoldedRows.of(df, baseline, settings.n_splits)
    encoders = {name: rows.encoder_for(classifier, baseline) for name, classifier in classifiers.items()}
    rows.warn_of_leaks()
    scorer = HeldOutScorer(
        label_col=baseline.label_col, weight_col=baseline.weight_col, amount_col=settings.amount_col, rule=rule
    )
    scorer.check_suits(rows.labelled.classes, classifiers.values())

    records = []
    failures: dict[str, str] = {}
    for test_fold, rotation in enumerate(rows.rotations()):
        for name, classifier in classifiers.items():
            if name in failures:
                continue
            log.info("Fold %d of %d: %s", test_fold + 1, settings.n_splits, name)
            try:
                figures = _fit_and_measure(classifier, encoders[name], rotation, scorer)
            except DataError as error:
                if name == BASELINE:
                    raise
                log.warning("Leaving %s out: %s", name, error)
                failures[name] = str(error)
            else:
                records.append({"method": name, "fold": test_fold, **figures})

    folds = pd.DataFrame([record for record in records if record["method"] not in failures])
    labelled = rows.labelled
    if len(labelled.classes) > 2:
        return Comparison(folds, failures, _MULTICLASS_RULE, labelled.label.name, None, labelled.counts)
    return Comparison(folds, failures, rule, labelled.label.name, labelled.classes[1], labelled.counts)


def _fit_and_measure(
    classifier: Classifier, encoder: FeatureEncoder, rotation: _Rotation, scorer: HeldOutScorer
) -> dict[str, float]:
    """Return one classifier's figures on one test fold, and the seconds that its fit took."""
    training = rotation.training_for(classifier, encoder)
    start = time.perf_counter()
    model = classifier.fit_prepared(training, rotation.model_summary)
    seconds = time.perf_counter() - start

    # Evaluating reads the rows several times. Both folds are scored in one pass, and the scores are kept.
    scored = _pin_columns(scorer.score(model, rotation.held_out), [FOLD, *scorer.measured_cols])
    is_validation = F.col(FOLD) == rotation.validation_fold
    if len(model.classes) > 2:
        test = scorer.evaluate(scored.where(~is_validation), "test")
        decided = {_MULTICLASS_RULE.metric: test.predictions.balanced_accuracy}
    else:
        measured = scorer.measure(scored.where(is_validation), scored.where(~is_validation))
        test = measured.test
        decided = {scorer.rule.metric: scorer.rule.value_at(measured.test_point)}
    return {"average_precision": test.average_precision, "roc_auc": test.roc_auc, **decided, "seconds": seconds}


def _pin_columns(df: DataFrame, names: Sequence[str]) -> DataFrame:
    """Return only the named columns, cached where Spark allows."""
    table = Table.of(df)
    refs = {field.ref for field in table.find_all(names, "compare")}
    narrow = replace(table, fields=tuple(field for field in table.fields if field.ref in refs))
    return narrow.restore(pin(table.df.select(*narrow.refs), always=True))
