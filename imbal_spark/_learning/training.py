"""The rows that a classifier trains on, divided into folds, and the runs that are trained on those folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.encoder import BoundEncoder, FeatureEncoder
from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.training_counts import TrainingCounts
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._utils import limits
from imbal_spark._utils.params import Label

FOLD = f"{INTERNAL}fold"

FULL_RUN = -1
"""The run that holds no fold out. No fold has this number."""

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

_VALUES_BESIDE_FEATURES = 4
"""An allowance for the key, label, weight and fold that each row brings to a task."""


class FoldPlan(NamedTuple):
    n_folds: int
    runs: list[int]
    """The first run gives the model."""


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
    """Checked and counted rows of two classes, in folds."""

    df: DataFrame
    """The usable rows under the user's names, with `FOLD`."""
    label: Field
    weight: Field | None
    training_counts: TrainingCounts
    pos_label: Label
    encoder: FeatureEncoder
    n_folds: int
    runs: Sequence[int]
    """The fold that each run holds out, or `FULL_RUN`. The first run gives the model."""
    n_absent_folds: int = 0
    """How many of the folds are not in `df`, such as the test fold of a cross-validation."""

    @property
    def counts(self) -> Counts:
        return self.training_counts.counts

    @property
    def n_rows(self) -> int:
        return sum(self.counts.values())

    @property
    def neg_label(self) -> Label:
        return next(label for label in self.counts if label != self.pos_label)

    @property
    def minority_is_positive(self) -> bool:
        """Of two equal classes, the positive one counts as the minority."""
        return self.counts[self.pos_label] <= self.counts[self.neg_label]

    @property
    def majority(self) -> Label:
        return self.neg_label if self.minority_is_positive else self.pos_label

    @property
    def model_run(self) -> int:
        """The run whose ensemble becomes the model."""
        return self.runs[0]

    @property
    def max_member_rows(self) -> int:
        return limits.MEMBER_VALUES // (self.encoder.width + _VALUES_BESIDE_FEATURES)

    def share_of_rows(self, run: int) -> float:
        """The share of the rows, those of the absent folds included, that a run trains on."""
        return 1.0 if run == FULL_RUN else 1 - (1 + self.n_absent_folds) / self.n_folds

    def encoded_columns(self, table: Table, weight: Column) -> tuple[BoundEncoder, list[str | Column]]:
        """The encoder for `table`, and the columns that `decode_rows` reads, but for the key.

        `table` has these rows or a resampled form of them.
        """
        encoder = self.encoder.bind(table)
        label = table.find(self.label.name, "label_col")
        is_positive = F.expr(label_sql(label)) == label_literal(self.pos_label, label)
        fold = table.find(FOLD, "fold").col
        return encoder, [*encoder.columns(), is_positive.alias("positive"), weight.alias("weight"), fold.alias("fold")]


def decode_rows(frame: pd.DataFrame, *, encoder: BoundEncoder, minority_is_positive: bool) -> RowBlock:
    """Turn a batch of `TrainingSet.encoded_columns` and `KEY` into arrays."""
    return RowBlock.of(
        keys=frame[KEY].to_numpy(),
        x=encoder.matrix(frame),
        positive=frame["positive"].to_numpy(),
        weight=frame["weight"].to_numpy(),
        fold=frame["fold"].to_numpy(),
        minority_is_positive=minority_is_positive,
    )
