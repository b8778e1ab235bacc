"""The rows that a classifier trains on: checked, counted, and dealt into folds for calibration."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.encoder import BoundEncoder, FeatureEncoder
from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._labels.weights import real_weight, weight_value
from imbal_spark._learning.calibration import coarse, fit_sigmoid
from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.training_counts import TrainingCounts
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.broadcast import broadcast_to_udf
from imbal_spark._spark.frames import project, repartition_if_small, to_pandas
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.params import Label

log = logging.getLogger(__name__)

FOLD = f"{INTERNAL}fold"
EVERY_FOLD = -1
"""A run leaves one fold out, or with this number none."""

_MANY = 5000
_HELD_OUT = 2000


def plan_runs(minority: int, most_folds: int) -> tuple[int, list[int]]:
    """The number of folds, and the runs: the first gives the model, and each scores the fold that it leaves out.

    With many minority rows one run does both. With few, none can be spared, so every fold gets a run of its own.
    """
    if minority >= _MANY:
        return min(most_folds, max(5, min(50, minority // _HELD_OUT))), [0]
    folds = min(most_folds, 5 if minority < 1000 else 3)
    return folds, [EVERY_FOLD, *range(folds)]


@dataclass(frozen=True)
class TrainingSet:
    df: DataFrame
    """The labelled rows under the user's names, with `FOLD`."""
    label: Field
    weight: Field | None
    training_counts: TrainingCounts
    pos_label: Label
    encoder: FeatureEncoder
    folds: int
    runs: Sequence[int]
    set_aside: int = 0
    """Folds that are not in `df`."""

    @property
    def counts(self) -> Counts:
        return self.training_counts.counts

    @property
    def neg_label(self) -> Label:
        return next(label for label in self.counts if label != self.pos_label)

    @property
    def majority(self) -> Label:
        return max((self.neg_label, self.pos_label), key=self.counts.__getitem__)

    @property
    def trained_share(self) -> float:
        """The share of the rows that is not held out of the model."""
        return 1.0 if self.runs[0] == EVERY_FOLD else self.share_of_a_run

    @property
    def share_of_a_run(self) -> float:
        return 1 - (1 + self.set_aside) / self.folds

    @property
    def most_rows(self) -> int:
        """The rows that one member may hold."""
        return limits.MEMBER_VALUES // (self.encoder.width + 4)

    def block_columns(self, table: Table, weight: Column | None = None) -> tuple[BoundEncoder, list[str | Column]]:
        """What `to_rows` reads, but for the key, from these rows or a resampled form of them."""
        encoder, label = self.encoder.bind(table), table.find(self.label.name, "label_col")
        return encoder, [
            *encoder.columns(),
            (F.expr(label_sql(label)) == label_literal(self.pos_label, label)).alias("positive"),
            (weight_value(self.weight) if weight is None else weight).alias("weight"),
            table.find(FOLD, "fold").col.alias("fold"),
        ]

    def calibrate(self, ensembles: Mapping[int, Ensemble]) -> tuple[float, float]:
        """The sigmoid for the margins that each run gives to its own fold. One Spark action."""
        log.info("Calibrating on rows that the members have not seen")
        table, held = Table.of(self.df), {run: each for run, each in ensembles.items() if run != EVERY_FOLD}
        encoder, columns = self.block_columns(table, real_weight(self.label, self.weight))

        rows = repartition_if_small(
            project(table.df, *columns).where(F.col("fold").isin(*held)), sum(self.counts.values())
        )
        rows, unload = broadcast_to_udf(rows, held)

        def score(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            shipped, batches = unload(batches)
            scorers = {run: ensemble.scorer() for run, ensemble in (shipped or {}).items()}
            for batch in batches:
                x, margin, fold = encoder.matrix(batch), np.empty(len(batch)), batch["fold"].to_numpy()
                for run, scorer in scorers.items():
                    margin[fold == run] = scorer(x[fold == run])
                yield batch[["positive", "weight"]].assign(margin=coarse(margin))

        scored = rows.mapInPandas(wrap_udf(score), "positive boolean, weight double, margin double")
        bins = to_pandas(scored.groupBy("margin", "positive").agg(F.count("*").alias("rows"), self._total()))
        return fit_sigmoid(*(each.to_numpy() for _, each in bins.sort_values(["margin", "positive"]).items()))

    def base_rate(self) -> float:
        """The positives' share of the rows or, by one Spark action, of their weight."""
        if not self.weight:
            return self.counts[self.pos_label] / sum(self.counts.values())
        table = Table.of(self.df)
        rows = project(table.df, *self.block_columns(table, real_weight(self.label, self.weight))[1])
        totals = {row.positive: row.weight for row in rows.groupBy("positive").agg(self._total()).collect()}
        return totals[True] / sum(totals.values())

    def _total(self) -> Column:
        # Decimals add up to the same sum in any order.
        return (
            F.sum((F.col("weight") / self.training_counts.heaviest).cast("decimal(20,18)"))
            .cast("double")
            .alias("weight")
        )


def to_rows(encoder: BoundEncoder, frame: pd.DataFrame) -> RowBlock:
    keys, positive, weight, fold = (frame[name].to_numpy() for name in (KEY, "positive", "weight", "fold"))
    return RowBlock(keys, encoder.matrix(frame), positive, weight, fold, np.zeros(len(frame)), np.zeros(len(frame)))
