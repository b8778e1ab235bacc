"""Running a `Scorer` over a DataFrame or a stream, in a pandas UDF. Nothing here runs a Spark action.

Only the features and any costs enter Python, so pandas cannot alter the other columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.binding import BoundEncoder, bind
from imbal_spark._features.encoder import absent_columns_error
from imbal_spark._learning.scoring import add_udf_column
from imbal_spark._spark.broadcast import Batches, broadcast_to_udf
from imbal_spark._spark.table import INTERNAL, Field, Table, is_text
from imbal_spark._utils.arrays import Floats
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.scores import CLASSES, POS_LABEL
from imbal_spark.models.decisions import ThresholdDecision
from imbal_spark.models.fitted import AddedColumns, FittedModel, ReasonSettings
from imbal_spark.models.scorer import MAX_VALUE_CHARACTERS, Scorer

_RESULT = f"{INTERNAL}score"
_VALUES = f"{INTERNAL}values"
_IS_WANTED = "is_wanted"
_REASONS_TYPE = "struct<position:array<int>,feature:array<string>,contribution:array<double>>"


@dataclass(frozen=True)
class BoundScorer:
    """A scorer together with the columns of one table that it reads. It travels to the tasks."""

    scorer: Scorer
    encoder: BoundEncoder
    cost_fields: dict[str, Field]
    """By the name that the model has for each."""

    @classmethod
    def of(cls, model: FittedModel, table: Table, *, parse_text: bool, with_costs: bool = True) -> "BoundScorer":
        """`parse_text` reads numbers from text columns, which one word in a file makes."""
        encoder = bind(model.encoder, table, parse_text=parse_text)
        cost_cols = model.decision.cost_cols if with_costs else []
        cost_fields = find_cost_fields(table, cost_cols, parse_text=parse_text)
        return cls(Scorer(model.encoder, model.ensembles, model.decision), encoder, cost_fields)

    def columns(self) -> list[str | Column]:
        costs = [f"try_cast({field.ref} AS DOUBLE) AS cost_{field.ref}" for field in self.cost_fields.values()]
        return [*self.encoder.columns(), *dict.fromkeys(costs)]

    def cost_values(self, batch: pd.DataFrame) -> dict[str, Floats]:
        return {
            name: batch[f"cost_{field.ref}"].to_numpy(float, na_value=np.nan)
            for name, field in self.cost_fields.items()
        }


def find_cost_fields(table: Table, names: list[str], *, parse_text: bool = False) -> dict[str, Field]:
    if absent := [name for name in names if not table.has(name)]:
        raise absent_columns_error(absent)
    fields = {name: table.find(name, "A cost") for name in names}
    for field in fields.values():
        if not (isinstance(field.type, T.NumericType | T.NullType) or (parse_text and is_text(field.type))):
            raise field.wrong_type("The cost", "a number")
    return fields


def add_scores(model: FittedModel, df: DataFrame, names: AddedColumns, *, parse_text: bool = False) -> DataFrame:
    table = Table.of(df, may_be_stream=True)
    for parameter in ("probability_col", "prediction_col"):
        table.check_free(getattr(names, parameter), f"Pass another {parameter}, or drop that column.")
    if names.probability_col.lower() == names.prediction_col.lower():
        raise ParameterError(f"probability_col and prediction_col are both {quote(names.prediction_col)}. Change one.")

    decision = model.decision
    has_two_classes = isinstance(decision, ThresholdDecision)
    bound = BoundScorer.of(model, table, parse_text=parse_text)
    rows, function = broadcast_to_udf(table.df, bound, _score)
    result_type = f"struct<probability:{'double' if has_two_classes else 'array<double>'},predicted:int>"
    scored = add_udf_column(rows, _RESULT, function, result_type, bound.columns())

    result = F.col(_RESULT)
    label = F.get(F.lit([str(label) for label in decision.labels]), result["predicted"])
    added = {
        names.probability_col: ("probability", result["probability"]),
        names.prediction_col: ("prediction", label.cast(model.label_type)),
    }
    return table.restore(scored, added, {POS_LABEL: model.pos_label} if has_two_classes else {CLASSES: model.classes})


def _score(bound: BoundScorer, batches: Batches) -> Iterator[pd.DataFrame]:
    for batch in batches:
        probabilities, predicted = bound.scorer.score(bound.encoder.decode(batch), bound.cost_values(batch))
        column = probabilities if probabilities.ndim == 1 else list(probabilities)
        yield pd.DataFrame({"probability": column, "predicted": predicted.astype(np.int32)})


def add_reasons(
    model: FittedModel, table: Table, settings: ReasonSettings, *, where: Column | None = None, parse_text: bool = False
) -> DataFrame:
    """The rows under the user's names, with their reasons. Those are null in the rows that `where` leaves out."""
    table.check_free(settings.reasons_col, "Pass another reasons_col, or drop that column.")
    bound = BoundScorer.of(model, table, parse_text=parse_text, with_costs=False)
    rows, function = broadcast_to_udf(table.df, (bound, settings.top), _explain)
    is_wanted = (F.lit(True) if where is None else where).alias(_IS_WANTED)
    explained = add_udf_column(rows, _RESULT, function, _REASONS_TYPE, [*bound.columns(), is_wanted])

    texts = [f"left(CAST({each.field.ref} AS STRING), {MAX_VALUE_CHARACTERS})" for each in bound.encoder.features]
    reason = (
        f"named_struct('feature', {_RESULT}.feature[rank], 'value', {_VALUES}[position], "
        f"'contribution', {_RESULT}.contribution[rank])"
    )
    reasons = F.expr(f"transform({_RESULT}.position, (position, rank) -> {reason})")
    with_values = explained.selectExpr("*", f"array({', '.join(texts)}) AS {_VALUES}")
    return table.restore(with_values, {settings.reasons_col: ("reasons", reasons)})


def _explain(received: tuple[BoundScorer, int | None], batches: Batches) -> Iterator[pd.DataFrame]:
    bound, top = received
    names = np.array([feature.name for feature in bound.scorer.encoder.inputs], object)
    for batch in batches:
        result = {name: np.full(len(batch), None) for name in ("position", "feature", "contribution")}
        wanted_rows = np.flatnonzero(batch[_IS_WANTED])
        if len(wanted_rows):
            reasons = bound.scorer.reasons(bound.encoder.decode(batch.iloc[wanted_rows]), top)
            for row, features, contributions in zip(wanted_rows, *reasons, strict=True):
                result["position"][row] = features.astype(np.int32)
                result["feature"][row] = names[features]
                result["contribution"][row] = contributions
        yield pd.DataFrame(result)
