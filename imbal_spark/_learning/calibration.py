"""Bringing an ensemble's margins onto the real base rate.

Members see resampled rows, so their margins overstate the minority. Each run scores the fold that it was not trained
on, Spark counts the rows of each class at each rounded margin, and the driver fits a sigmoid to those counts.
"""

import logging
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.encoder import BoundEncoder
from imbal_spark._labels.weights import real_weight
from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.scoring import score_by_fold
from imbal_spark._learning.sigmoid import Sigmoid, fit_sigmoid, round_margins
from imbal_spark._learning.training import FULL_RUN, TrainingSet
from imbal_spark._spark.frames import project, repartition_if_small, to_pandas
from imbal_spark._spark.table import Table

log = logging.getLogger(__name__)


def calibrate(training: TrainingSet, ensembles_by_run: Mapping[int, Ensemble]) -> Sigmoid:
    """Fit the sigmoid to the margins that each run gives to its held-out fold. One Spark action."""
    log.info("Calibrating on rows that the members have not seen")
    ensembles_by_fold = {run: ensemble for run, ensemble in ensembles_by_run.items() if run != FULL_RUN}
    encoder, rows = _rows_with_real_weights(training)
    held_out = repartition_if_small(rows.where(F.col("fold").isin(*ensembles_by_fold)), training.n_rows)
    scored = score_by_fold(held_out, encoder, ensembles_by_fold, round_margins)

    totals = scored.groupBy("score", "positive").agg(F.count("*").alias("rows"), _total_weight(training))
    histogram = to_pandas(totals).sort_values(["score", "positive"])
    return fit_sigmoid(
        margins=histogram["score"].to_numpy(),
        positive=histogram["positive"].to_numpy(),
        row_counts=histogram["rows"].to_numpy(),
        weights=histogram["weight"].to_numpy(),
    )


def base_rate(training: TrainingSet) -> float:
    """The positives' share of the rows or, by one Spark action, of their weight."""
    if not training.weight:
        return training.counts[training.pos_label] / training.n_rows
    _, rows = _rows_with_real_weights(training)
    totals = rows.groupBy("positive").agg(_total_weight(training)).collect()
    weight_by_class = {row.positive: row.weight for row in totals}
    return weight_by_class[True] / sum(weight_by_class.values())


def _rows_with_real_weights(training: TrainingSet) -> tuple[BoundEncoder, DataFrame]:
    """The encoded rows, whose weights are without the factors by which a `ClassWeighter` balanced the classes."""
    table = Table.of(training.df)
    encoder, columns = training.encoded_columns(table, real_weight(training.label, training.weight))
    return encoder, project(table.df, *columns)


def _total_weight(training: TrainingSet) -> Column:
    """The sum of the weights, as multiples of the largest. Decimals add up to the same sum in any order."""
    relative_weight = F.col("weight") / training.training_counts.max_weight
    return F.sum(relative_weight.cast("decimal(20,18)")).cast("double").alias("weight")
