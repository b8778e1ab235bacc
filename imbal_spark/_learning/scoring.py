"""Scoring the rows of a DataFrame with ensembles, in a pandas UDF. Nothing here runs a Spark action."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.binding import BoundEncoder
from imbal_spark._features.transfer import as_struct
from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.sigmoid import round_margins
from imbal_spark._spark.broadcast import PAYLOAD, Batches, broadcast_to_udf
from imbal_spark._spark.udfs import wrap_udf


def add_udf_column(
    rows: DataFrame,
    name: str,
    function: Callable[[Iterator[pd.DataFrame]], Iterator[pd.Series]],
    sql_type: str,
    arguments: Sequence[str | Column],
) -> DataFrame:
    """Add a column that `function` makes of batches of `arguments`. `rows` may come from `broadcast_to_udf`."""
    udf = F.pandas_udf(wrap_udf(function), sql_type)  # type: ignore[call-overload]
    if PAYLOAD in rows.columns:
        # Spark moves filters below a deterministic UDF, where they could drop the row that carries the payload.
        column = udf.asNondeterministic()(as_struct([*arguments, PAYLOAD]))
    else:
        # The generator hides the expression from the optimiser, as `hide_from_optimizer` explains.
        column = F.explode(F.array(udf(as_struct(arguments))))
    return rows.select("*", column.alias(name))


def score_by_fold(
    encoded: DataFrame,
    encoder: BoundEncoder,
    ensembles_by_fold: Mapping[int, Sequence[Ensemble]],
    scored_classes: Sequence[int],
) -> DataFrame:
    """For each row and `scored_class`: its fold's rounded margin as `score`, its `weight`, and if it is `positive`.

    `encoded` has the columns of `TrainingSet.encoded_columns`, and only rows of folds that have ensembles.
    """

    def score(
        received: tuple[BoundEncoder, Mapping[int, Sequence[Ensemble]]], batches: Batches
    ) -> Iterator[pd.DataFrame]:
        task_encoder, task_ensembles = received
        scorers = {fold: [ensemble.scorer() for ensemble in ensembles] for fold, ensembles in task_ensembles.items()}
        for batch in batches:
            x = task_encoder.matrix(batch)
            for fold, positions in batch.groupby("fold").indices.items():
                in_fold = batch[["class_index", "weight"]].iloc[positions]
                for class_index, scorer in zip(scored_classes, scorers[fold], strict=True):
                    yield in_fold[["weight"]].assign(
                        scored_class=class_index,
                        positive=in_fold["class_index"] == class_index,
                        score=round_margins(scorer(x[positions])),
                    )

    rows, function = broadcast_to_udf(encoded, (encoder, ensembles_by_fold), score)
    return rows.mapInPandas(wrap_udf(function), "weight double, scored_class int, positive boolean, score double")
