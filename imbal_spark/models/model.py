"""The fitted model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from scipy.special import expit

from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._features.transfer import as_struct
from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._spark.broadcast import PAYLOAD, broadcast_to_udf
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils.arrays import Floats
from imbal_spark._utils.params import COLUMN, NUMBER, Label, Params, param
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.scores import POS_LABEL
from imbal_spark.models import feed, store


@dataclass(frozen=True, kw_only=True)
class AddedColumns(Params):
    """The arguments of `transform`, for a job or a stage."""

    probability_col: str = param("probability", COLUMN, "the name of the added probability")
    prediction_col: str = param("prediction", COLUMN, "the name of the added prediction")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What every classifier's `fit` returns: plain data, which needs no Spark session until it scores.

    `summary` tells how it was trained: the method and its settings, the rows, and the features used and skipped.
    """

    encoder: FeatureEncoder
    ensemble: Ensemble
    slope: float
    intercept: float
    neg_label: Label
    pos_label: Label
    label_type: str
    threshold: float
    summary: Mapping[str, Any]

    @property
    def feature_cols(self) -> list[str]:
        return [each.name for each in self.encoder.inputs]

    def with_threshold(self, threshold: float) -> "Model":
        return replace(self, threshold=NUMBER.check("threshold", threshold))

    def transform(
        self, df: DataFrame, *, probability_col: str = "probability", prediction_col: str = "prediction"
    ) -> DataFrame:
        """Add the positive class's probability, and the prediction `probability >= threshold` as a label.

        An infinite value counts as missing.

        Runs no Spark action. Only the features enter Python, and a task decodes the model once.
        """
        return self.add_scores(df, probability_col, prediction_col, parse_text=False)

    def check_feed(self, df: DataFrame) -> dict[str, int]:
        """Raise a `DataError` if a feature that was filled in training is now mostly empty, or mostly unseen.

        Returns the number of rows with an infinite value, for each feature that has any. Runs up to two Spark actions.
        """
        health = feed.measure_health(self.encoder, df)
        feed.refuse_broken_feed(self.encoder, health)
        return feed.report_infinities(self.encoder, health)

    def add_scores(self, df: DataFrame, probability_col: str, prediction_col: str, *, parse_text: bool) -> DataFrame:
        """`transform`. With `parse_text` a numeric feature may be a text column, as one word makes it in a file."""
        table = Table.of(df)
        for parameter, name in (("probability_col", probability_col), ("prediction_col", prediction_col)):
            table.check_free(COLUMN.check(parameter, name), f"Pass another {parameter}, or drop that column.")
        if probability_col.lower() == prediction_col.lower():
            raise ParameterError(f"probability_col and prediction_col are both {quote(prediction_col)}. Change one.")
        encoder = self.encoder.bind(table, parse_text=parse_text)
        slope, intercept = self.slope, self.intercept
        rows, unload = broadcast_to_udf(table.df, self.ensemble)

        def probability(batches: Iterator[pd.DataFrame]) -> Iterator[pd.Series]:
            ensemble, batches = unload(batches)
            if ensemble is None:
                return
            margin = ensemble.scorer()
            for batch in batches:
                x = encoder.matrix(batch, infinity_is_missing=True)
                yield pd.Series(expit(slope * margin(x) + intercept))

        cargo = [name for name in rows.columns if name == PAYLOAD]
        udf = F.pandas_udf(wrap_udf(probability), "double")  # type: ignore[call-overload]
        features = as_struct([*encoder.columns(), *cargo])
        # Spark moves filters below a deterministic UDF, where they could drop the row that has the cargo. The
        # generator is there for the reasons that `hashing.opaque` gives.
        score = udf.asNondeterministic()(features) if cargo else F.explode(F.array(udf(features)))
        scored, score = rows.select("*", score.alias(f"{INTERNAL}score")), F.col(f"{INTERNAL}score")
        labels = [F.lit(str(label)).cast(self.label_type) for label in (self.pos_label, self.neg_label)]
        prediction = F.when(score >= self.threshold, labels[0]).otherwise(labels[1])
        added = {probability_col: ("probability", score), prediction_col: ("prediction", prediction)}
        return table.restore(scored, added, {POS_LABEL: self.pos_label})

    def probability_at(self, margin: Floats | float) -> Any:
        return expit(self.slope * margin + self.intercept)

    def save(self, path: str, *, allow_pickle: bool = False) -> None:
        """Write the model to a new folder, through the active Spark session. An existing path is never replaced.

        Members that are not trees or linear models can only be pickled, which needs `allow_pickle` here and in
        `load_model`.
        """
        store.save(SparkSession.active(), str(path), vars(self), allow_pickle)

    def __repr__(self) -> str:
        size = f"{pluralize(len(self.ensemble.members), 'member')}, {pluralize(len(self.feature_cols), 'feature')}"
        return f"<{self.summary['method']} model for {quote(self.pos_label)}: {size}, threshold {self.threshold:.4g}>"


def load_model(spark: SparkSession, path: str, *, allow_pickle: bool = False) -> Model:
    """Read a saved model. That runs no code from the folder, unless you trust it with `allow_pickle`."""
    return Model(**store.load(spark, str(path), allow_pickle))
