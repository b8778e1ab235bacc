"""Forward-chaining folds, for rows that are ordered in time.

The rows are cut into two more periods than there are folds. With three folds:

| fold | period 1 | period 2   | period 3   | period 4   | period 5 |
| ---- | -------- | ---------- | ---------- | ---------- | -------- |
| 1    | training | validation | test       |            |          |
| 2    | training | training   | validation | test       |          |
| 3    | training | training   | training   | validation | test     |

A fold is the split that `train` would make of the rows up to the end of its test period. A classifier is given the
training rows alone, so it chooses its features, learns its layout and calibrates itself on those.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.layout import learn_layout
from imbal_spark._labels.classes import Counts
from imbal_spark._learning.training import FOLD, TrainingSet
from imbal_spark._selection.gap import Gap
from imbal_spark._selection.periods import EqualPeriods
from imbal_spark._selection.split_input import SplitInput
from imbal_spark._selection.timeline import time_as_number
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark.errors import DataError
from imbal_spark.models.base import Classifier
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.workflows.leaks import find_leaks
from imbal_spark.workflows.methods import feature_settings
from imbal_spark.workflows.splits import PART, Split, SplitSettings

_PERIOD = f"{INTERNAL}period"

_HELD_OUT_PERIODS = 2
"""One picks the threshold, and one is reported on."""


@dataclass(frozen=True)
class TimeFold:
    """The rows of one fold."""

    split: Split
    baseline: Classifier
    validation_fold: int = 0
    """The value of `FOLD` that the validation rows have in `held_out`."""
    _checked_by_features: dict[tuple[Any, ...], CheckedRows] = field(default_factory=dict)

    @property
    def held_out(self) -> DataFrame:
        """The validation period and the test period, with their unlabelled rows."""
        validation = self.split.parts["validation"].withColumn(FOLD, F.lit(self.validation_fold))
        return validation.union(self.split.parts["test"].withColumn(FOLD, F.lit(self.validation_fold + 1)))

    def prepare(self, classifier: Classifier) -> tuple[TrainingSet, dict[str, Any]]:
        """Return the arguments of the classifier's `fit_prepared`."""
        return classifier.prepare(self._check(classifier))

    def find_leaks(self) -> dict[str, float]:
        """Look for a column that gives the label away."""
        rows = self._check(self.baseline)
        return find_leaks(rows, learn_layout(rows.usable.df, rows.features), self.split.held_out)

    def _check(self, classifier: Classifier) -> CheckedRows:
        """Check the training rows as `fit` does, but once for all classifiers that name the same features."""
        features = feature_settings(classifier)
        if features not in self._checked_by_features:
            rows = classifier.check(self.split.parts["training"])
            if classifier.detect_copies:
                rows = rows.with_copies_found()
            # Which class is the positive one is settled for all folds, though another may be the rarer in this one.
            self._checked_by_features[features] = replace(rows, classes=self.split.training.classes)
        return self._checked_by_features[features]


@dataclass(frozen=True)
class TimeFolds:
    """The input in its periods, which all methods share."""

    checked: CheckedRows
    by_period: DataFrame
    """All rows, with `_PERIOD`."""
    baseline: Classifier
    splitting: SplitSettings
    n_splits: int
    _fold_records: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, df: DataFrame, baseline: Classifier, n_splits: int, time_col: str, gap: Gap | None) -> "TimeFolds":
        splitting = SplitSettings(time_col=time_col, gap=gap)
        splitting.check_suits(Table.of(df), baseline.group_col)
        checked = baseline.check(df)
        source = SplitInput.of(checked.df, baseline.label_col)
        periods = EqualPeriods.of(source, time_col, n_splits + _HELD_OUT_PERIODS)
        if periods.missing_class:
            raise DataError(f"{periods.missing_class}. Lower n_splits for longer periods, or leave that time out.")
        table = Table.of(source.table.restore(source.table.df, {_PERIOD: ("period", periods.number)}))
        return cls(checked, table.restore(pin(table.df, always=True)), baseline, splitting, n_splits)

    @property
    def counts(self) -> Counts:
        return self.checked.training_counts.counts

    @property
    def periods(self) -> pd.DataFrame:
        """A row for each fold that has been yielded, as `Comparison.periods` describes it."""
        return pd.DataFrame(self._fold_records)

    def __iter__(self) -> Iterator[TimeFold]:
        for number in range(self.n_splits):
            try:
                split = self._split(last_training_period=number)
            except DataError as error:
                raise DataError(f"In fold {number + 1} of {self.n_splits}: {error}") from error
            self._fold_records.append({"fold": number, **self._describe(split)})
            yield TimeFold(split, self.baseline)

    def _split(self, last_training_period: int) -> Split:
        part = F.greatest(F.col(_PERIOD) - last_training_period, F.lit(0))
        by_time = self.by_period.withColumn(PART, part).drop(_PERIOD).where(F.col(PART) <= _HELD_OUT_PERIODS)
        rows = self.checked.part(by_time.drop(PART))
        if self.baseline.detect_copies:
            rows = rows.with_copies_found()
        return self.splitting.split_at_periods(rows, by_time)

    def _describe(self, split: Split) -> dict[str, Any]:
        """The labelled rows of each part, and the first and last time of the test rows. One Spark action."""
        sizes = {f"{name}_rows": sum(part.counts.values()) for name, part in split.counts.items()}
        test = Table.of(split.parts["test"])
        time = test.find(str(self.splitting.time_col), "time_col")
        as_text = time.col.cast("string")
        as_number = time_as_number(time)
        first, last = test.df.select(F.min_by(as_text, as_number), F.max_by(as_text, as_number)).collect()[0]
        return {**sizes, "test_from": first, "test_to": last}
