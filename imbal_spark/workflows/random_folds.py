"""Stratified folds, for rows that are not ordered in time.

In turn, each fold is the test fold, the next one is the validation fold, and the others are trained on. The validation
fold calibrates the model and picks its threshold. The rows are checked and folded once, by the baseline's settings.

Some fits need folds of their own among the rows that they train on: bagging to stop early, and target statistics to
keep each row's label out of its features. For those, the training folds are divided again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._features.layout import learn_layout
from imbal_spark._features.statistics import N_FOLD_BLOCKS
from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_sql
from imbal_spark._learning.tasks import FULL_RUN, VALIDATION_FOLD
from imbal_spark._learning.training import FOLD, TrainingSet
from imbal_spark._learning.training_counts import count_training_rows
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import Table
from imbal_spark.models.base import Classifier
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.workflows.leaks import find_leaks
from imbal_spark.workflows.methods import feature_settings


@dataclass(frozen=True)
class RandomFold:
    """The rows for one choice of the test fold."""

    training: TrainingSet
    """All folds but the test fold. A fit leaves the validation fold out, and calibrates on it."""
    held_out: DataFrame
    """The test fold and the validation fold, with their unlabelled rows."""
    validation_fold: int
    folds: "RandomFolds"
    """The whole input."""

    def prepare(self, classifier: Classifier) -> tuple[TrainingSet, dict[str, Any]]:
        """Return the arguments of the classifier's `fit_prepared`."""
        return self._training_for(classifier, self.folds.encoder_for(classifier)), self.folds.model_summary

    def find_leaks(self) -> dict[str, float]:
        """Look for a column that gives the label away, with the test fold as the held-out rows."""
        other_folds = replace(self.folds.checked, table=Table.of(self.training.df))
        test = self.held_out.where(F.col(FOLD) != self.validation_fold)
        return find_leaks(other_folds, self.training.encoder, test)

    def _training_for(self, classifier: Classifier, encoder: FeatureEncoder) -> TrainingSet:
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
        rows = self.folds.checked.part(self.training.df.where(F.col(FOLD) != self.validation_fold).drop(FOLD))
        n_folds = min(N_FOLD_BLOCKS, rows.count_fillable_folds())
        folded, counts = rows.with_folds(n_folds, self.folds.baseline.random_state)
        return replace(
            self.training, df=folded, training_counts=counts, n_folds=n_folds, n_absent_folds=0, runs=[FULL_RUN]
        )


@dataclass(frozen=True)
class RandomFolds:
    """The input in its folds, which all methods share."""

    checked: CheckedRows
    labelled: TrainingSet
    """The rows that may be trained on, in all folds."""
    model_summary: dict[str, Any]
    n_splits: int
    baseline: Classifier
    _encoder_by_features: dict[tuple[Any, ...], FeatureEncoder] = field(default_factory=dict)

    @classmethod
    def of(cls, df: DataFrame, baseline: Classifier, n_splits: int) -> "RandomFolds":
        checked = baseline.check(df)
        if baseline.detect_copies:
            checked = checked.with_copies_found()
        labelled, model_summary = baseline.prepare(checked, n_splits)
        table = Table.of(labelled.df)
        pinned = table.restore(pin(table.df, always=True))
        return cls(checked, replace(labelled, df=pinned), model_summary, n_splits, baseline)

    @property
    def counts(self) -> Counts:
        return self.labelled.counts

    def encoder_for(self, classifier: Classifier) -> FeatureEncoder:
        """Return the baseline's encoder, or another for a classifier that names other features."""
        features = feature_settings(classifier)
        if features == feature_settings(self.baseline):
            return self.labelled.encoder
        if features not in self._encoder_by_features:
            checked = replace(self.baseline, **dict(features)).check(self.checked.df)
            self._encoder_by_features[features] = learn_layout(checked.usable.df, checked.features)
        return self._encoder_by_features[features]

    def __iter__(self) -> Iterator[RandomFold]:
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
            yield RandomFold(training, held_out, validation_fold, self)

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
