"""Scoring the rows of a DataFrame with ensembles, in a pandas UDF. Nothing here runs a Spark action."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.encoder import BoundEncoder
from imbal_spark._features.transfer import as_struct
from imbal_spark._learning.ensemble import Ensemble, Scorer
from imbal_spark._spark.broadcast import PAYLOAD, broadcast_to_udf
from imbal_spark._spark.table import INTERNAL
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils.arrays import Floats

SCORE = f"{INTERNAL}score"

ScoreOfMargin = Callable[[Floats], Floats]
_BatchScorer = Callable[[Iterator[pd.DataFrame]], Iterator[tuple[pd.DataFrame, Floats]]]


def add_score_column(df: DataFrame, encoder: BoundEncoder, ensemble: Ensemble, to_score: ScoreOfMargin) -> DataFrame:
    """Add `SCORE` to the rows of the table that `encoder` is bound to. Working columns may be added too.

    Only the features enter Python, so pandas cannot alter the other columns. An infinite value counts as missing.
    """
    rows, score_batches = _send_to_tasks(df, encoder, {0: ensemble}, to_score, infinity_is_missing=True)

    def score(batches: Iterator[pd.DataFrame]) -> Iterator[pd.Series]:
        for _, scores in score_batches(batches):
            yield pd.Series(scores)

    udf = F.pandas_udf(wrap_udf(score), "double")  # type: ignore[call-overload]
    if PAYLOAD in rows.columns:
        # Spark moves filters below a deterministic UDF, where they could drop the row that carries the ensemble.
        column = udf.asNondeterministic()(as_struct([*encoder.columns(), PAYLOAD]))
    else:
        # The generator hides the expression from the optimiser, as `hide_from_optimizer` explains.
        column = F.explode(F.array(udf(as_struct(encoder.columns()))))
    return rows.select("*", column.alias(SCORE))


def score_by_fold(
    encoded: DataFrame, encoder: BoundEncoder, ensembles_by_fold: Mapping[int, Ensemble], to_score: ScoreOfMargin
) -> DataFrame:
    """Score each row with the ensemble of its fold, and return the columns `positive`, `weight` and `score`.

    `encoded` has the columns of `TrainingSet.encoded_columns`, and only rows of folds that have an ensemble.
    """
    rows, score_batches = _send_to_tasks(encoded, encoder, ensembles_by_fold, to_score, infinity_is_missing=False)

    def score(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch, scores in score_batches(batches):
            yield batch[["positive", "weight"]].assign(score=scores)

    return rows.mapInPandas(wrap_udf(score), "positive boolean, weight double, score double")


def _send_to_tasks(
    df: DataFrame,
    encoder: BoundEncoder,
    ensembles_by_fold: Mapping[int, Ensemble],
    to_score: ScoreOfMargin,
    *,
    infinity_is_missing: bool,
) -> tuple[DataFrame, _BatchScorer]:
    """Return the rows to run a UDF on, and a function for that UDF which pairs each batch with its scores."""
    rows, receive = broadcast_to_udf(df, ensembles_by_fold)

    def score_batches(batches: Iterator[pd.DataFrame]) -> Iterator[tuple[pd.DataFrame, Floats]]:
        received, batches = receive(batches)
        if received is None:
            return  # The partition is empty.
        scorers = {fold: ensemble.scorer() for fold, ensemble in received.items()}
        for batch in batches:
            x = encoder.matrix(batch, infinity_is_missing=infinity_is_missing)
            yield batch, to_score(_margins(scorers, batch, x))

    return rows, score_batches


def _margins(scorers_by_fold: Mapping[int, Scorer], batch: pd.DataFrame, x: Floats) -> Floats:
    """A single scorer serves all rows, which then need no column `fold`."""
    if len(scorers_by_fold) == 1:
        (scorer,) = scorers_by_fold.values()
        return scorer(x)
    folds = batch["fold"].to_numpy()
    margins = np.empty(len(batch))
    for fold, scorer in scorers_by_fold.items():
        margins[folds == fold] = scorer(x[folds == fold])
    return margins
