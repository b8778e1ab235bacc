"""The features that members see, which depend on the labels of the training rows and on the kind of estimator."""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import functions as F

from imbal_spark._features.binding import bind
from imbal_spark._features.layout import keep_vectors_sparse
from imbal_spark._features.level_counting import add_statistics
from imbal_spark._features.statistics import N_PERIODS
from imbal_spark._learning.training import Periods, TrainingSet
from imbal_spark._selection.timeline import find_period_starts
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.table import Table


def with_member_features(training: TrainingSet, time_col: str | None, takes_sparse: Callable[[], bool]) -> TrainingSet:
    """The training set with the statistics of its large categories, and with long vectors sparse if they may be.

    It runs no Spark action if there are neither.
    """
    table = Table.of(training.df)
    encoder = keep_vectors_sparse(table.df, bind(training.encoder, table), takes_sparse)
    if not encoder.has_statistics:
        return replace(training, encoder=encoder)

    bound = bind(encoder, table)
    if time_col:
        row_hash = F.expr(hash_sql(feature.field for feature in bound.features))
        starts = find_period_starts(table.df, table.find(time_col, "time_col"), row_hash, training.n_rows, N_PERIODS)
        training = replace(training, periods=Periods(time_col, starts))
    encoder = add_statistics(
        table.df,
        bound,
        training.class_index(table),
        training.block(table),
        training.by_class_index(training.counts).tolist(),
        is_ordered=time_col is not None,
    )
    return replace(training, encoder=encoder)
