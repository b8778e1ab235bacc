"""Bringing an ensemble's margins onto the real base rate.

Members see resampled rows, so their margins overstate the minority. Each run scores the fold that it was not trained
on, Spark counts the rows of each class at each rounded margin, and the driver fits a sigmoid to those counts.
"""

import logging
from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.weights import real_weight
from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.scoring import score_by_fold
from imbal_spark._learning.sigmoid import Sigmoid, fit_sigmoid
from imbal_spark._learning.tasks import FULL_RUN
from imbal_spark._learning.training import TrainingSet
from imbal_spark._spark.frames import project, repartition_if_small, to_pandas
from imbal_spark._spark.table import Table

log = logging.getLogger(__name__)


def calibrate(training: TrainingSet, ensembles_by_run: Mapping[int, Sequence[Ensemble]]) -> list[Sigmoid]:
    """Fit each scored class's sigmoid to the margins that the runs give to their held-out folds. One Spark action."""
    log.info("Calibrating on rows that the members have not seen")
    ensembles_by_fold = {run: ensembles for run, ensembles in ensembles_by_run.items() if run != FULL_RUN}
    rows = _rows_with_real_weights(training)
    held_out = repartition_if_small(rows.where(F.col("fold").isin(*ensembles_by_fold)), training.n_rows)
    scored = score_by_fold(held_out, training.decoder().encoder, ensembles_by_fold, training.scored_classes)

    totals = scored.groupBy("scored_class", "score", "positive").agg(
        F.count("*").alias("rows"), _total_weight(training)
    )
    histograms = to_pandas(totals).sort_values(["score", "positive"]).groupby("scored_class")
    return [
        fit_sigmoid(*(histogram[name].to_numpy() for name in ("score", "positive", "rows", "weight")))
        for _, histogram in histograms
    ]


def class_priors(training: TrainingSet) -> list[float]:
    """By class index, each class's share of the rows or, by one Spark action, of their weight."""
    sizes = training.by_class_index(training.counts).tolist()
    if training.weight:
        totals = _rows_with_real_weights(training).groupBy("class_index").agg(_total_weight(training))
        sizes = [weight for _, weight in sorted(totals.collect())]
    return [size / sum(sizes) for size in sizes]


def _rows_with_real_weights(training: TrainingSet) -> DataFrame:
    """The encoded rows, whose weights are without the factors by which a `ClassWeighter` balanced the classes."""
    table = Table.of(training.df)
    return project(table.df, *training.encoded_columns(table, real_weight(training.label, training.weight)))


def _total_weight(training: TrainingSet) -> Column:
    """The sum of the weights, as multiples of the largest. Decimals add up to the same sum in any order."""
    relative_weight = F.col("weight") / training.training_counts.max_weight
    return F.sum(relative_weight.cast("decimal(20,18)")).cast("double").alias("weight")
