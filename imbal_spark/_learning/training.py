"""The rows that a classifier trains on, divided into folds, and the runs that are trained on those folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.binding import bind
from imbal_spark._features.encoder import BLOCK, FeatureEncoder
from imbal_spark._features.statistics import N_FOLD_BLOCKS, NO_BLOCK
from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._labels.weights import factor_by_class, recorded_class_factor
from imbal_spark._learning.tasks import FULL_RUN, VALIDATION_FOLD, RowDecoder, count_member_rows
from imbal_spark._learning.training_counts import TrainingCounts
from imbal_spark._selection.timeline import period_of
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._utils.arrays import Floats, Ints
from imbal_spark._utils.params import Label

FOLD = f"{INTERNAL}fold"

_MANY_MINORITY_ROWS = 5000
"""With this many minority rows the model can spare a fold, which saves training a run for every fold."""

_HELD_OUT_MINORITY_ROWS = 2000
"""The minority rows that such a fold aims at: plenty for the two parameters of a sigmoid."""

_SINGLE_RUN_FOLDS = (5, 50)
"""The fewest and the most folds of a single run, whose model so gives up between a fifth and a fiftieth of the rows."""

_FEW_MINORITY_ROWS = 1000
"""With fewer, a run that lacks a third of the rows may be much worse than the model that it stands for."""

_FOLDS_FOR_FEW_ROWS = 5
"""Each run then keeps four fifths of the rows, at the price of six runs in all."""

_FOLDS_FOR_MORE_ROWS = 3
"""Otherwise four runs in all are enough."""


class FoldPlan(NamedTuple):
    n_folds: int
    runs: list[int]
    """The first run gives the model."""


class Periods(NamedTuple):
    """How the rows are divided in time, for their target statistics."""

    time_col: str
    starts: Sequence[Any]


def plan_runs(minority_rows: int, max_folds: int) -> FoldPlan:
    """Choose the folds and the runs.

    With many minority rows, one run gives the model and calibrates it on its held-out fold. With few, none can be
    spared: the model is trained on all rows, and every fold gets a run of its own for calibration.
    """
    if minority_rows >= _MANY_MINORITY_ROWS:
        fewest, most = _SINGLE_RUN_FOLDS
        n_folds = max(fewest, min(most, minority_rows // _HELD_OUT_MINORITY_ROWS))
        return FoldPlan(min(max_folds, n_folds), [0])
    n_folds = _FOLDS_FOR_FEW_ROWS if minority_rows < _FEW_MINORITY_ROWS else _FOLDS_FOR_MORE_ROWS
    n_folds = min(max_folds, n_folds)
    return FoldPlan(n_folds, [FULL_RUN, *range(n_folds)])


@dataclass(frozen=True)
class TrainingSet:
    """Checked and counted rows, in folds."""

    df: DataFrame
    """The usable rows under the user's names, with `FOLD`."""
    label: Field
    weight: Field | None
    training_counts: TrainingCounts
    classes: Sequence[Label]
    """Two classes are the negative and the positive one. More are in ascending order."""
    encoder: FeatureEncoder
    n_folds: int
    runs: Sequence[int]
    """The fold that each run holds out, or `FULL_RUN`. The first run gives the model."""
    n_absent_folds: int = 0
    """How many of the folds are not in `df`, such as the test fold of a cross-validation."""
    periods: Periods | None = None

    @property
    def counts(self) -> Counts:
        return self.training_counts.counts

    @property
    def n_rows(self) -> int:
        return sum(self.counts.values())

    @property
    def scored_classes(self) -> list[int]:
        """The index of each class that gets an ensemble, which tells it from the rest."""
        return [1] if len(self.classes) == 2 else list(range(len(self.classes)))

    @property
    def majority_index(self) -> int:
        """Of two equal classes, the negative one counts as the majority."""
        return int(self.by_class_index(self.counts).argmax())

    @property
    def majority(self) -> Label:
        return self.classes[self.majority_index]

    @property
    def model_run(self) -> int:
        """The run whose ensemble becomes the model."""
        return self.runs[0]

    @property
    def max_member_rows(self) -> int:
        return count_member_rows(self.encoder.row_values)

    def share_of_rows(self, run: int) -> float:
        """The share of the rows, those of the absent folds included, that a run trains on."""
        return 1.0 if run == FULL_RUN else 1 - (1 + self.n_absent_folds) / self.n_folds

    def by_class_index(self, counts: Counts) -> Ints:
        return np.array([counts.get(label, 0) for label in self.classes])

    def class_factors(self) -> Floats:
        """By class index, what a `ClassWeighter` has multiplied into the weights."""
        return np.array([recorded_class_factor(self.weight, label) for label in self.classes])

    def class_index(self, table: Table) -> Column:
        """Each row's index in `classes`. Here and below, `table` has these rows or a resampled form of them."""
        return class_index_of(table.find(self.label.name, "label_col"), self.classes)

    def block(self, table: Table) -> Column:
        """Each row's block, for its target statistics."""
        fold = table.find(FOLD, "fold").col
        block = fold % N_FOLD_BLOCKS
        if self.periods:
            block = period_of(table.find(self.periods.time_col, "time_col"), self.periods.starts)
        return F.when(fold == VALIDATION_FOLD, NO_BLOCK).otherwise(block)

    def decoder(self, table: Table | None = None) -> RowDecoder:
        return RowDecoder(bind(self.encoder, table or Table.of(self.df)), self.majority_index)

    def encoded_columns(self, table: Table, weight: Column) -> list[str | Column]:
        """The columns that the `decoder` of `table` reads, but for the key."""
        fold = table.find(FOLD, "fold").col
        columns = [self.class_index(table).alias("class_index"), weight.alias("weight"), fold.alias("fold")]
        if self.encoder.has_statistics:
            columns.append(self.block(table).alias(BLOCK))
        return [*bind(self.encoder, table).columns(), *columns]


def class_index_of(label: Field, classes: Sequence[Label]) -> Column:
    """Each row's index in `classes`, which must have the row's label."""
    if len(classes) == 2:
        return (F.expr(label_sql(label)) == label_literal(classes[1], label)).cast("int")
    return factor_by_class({name: index for index, name in enumerate(classes)}, label).cast("int")
