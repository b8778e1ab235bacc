"""The score job: add a saved model's probabilities, predictions and reasons to a table, and tell its drift."""

import logging
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._io.data_output import DataOutputSettings
from imbal_spark._io.input import InputSettings
from imbal_spark._learning.training import class_index_of
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import (
    COLUMN,
    FLAG,
    NUMBER,
    TEXT,
    JobValues,
    Label,
    from_settings,
    integer,
    param,
    required,
)
from imbal_spark._utils.text import format_threshold, pluralize, quote
from imbal_spark.cli.jobs import JobResult, PreparedJob
from imbal_spark.cli.pickles import PickleSettings
from imbal_spark.cli.roles import roles_for
from imbal_spark.cli.session import RunSettings
from imbal_spark.models import feed
from imbal_spark.models.drift import measure_drift
from imbal_spark.models.fitted import AddedColumns, ReasonSettings
from imbal_spark.models.model import Model, load_model
from imbal_spark.models.monitoring import count_batch, count_scores
from imbal_spark.models.spark_scoring import add_reasons, add_scores

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(PickleSettings, AddedColumns):
    model: str | None = param(None, TEXT, "the model folder that train wrote")
    threshold: float | None = param(None, NUMBER, "a threshold to use instead of the model's threshold or costs")
    reasons: int | None = param(None, integer(1), "give each alert this many reasons")
    reasons_col: str = param("reasons", COLUMN, "the name of the added reasons")
    check_feed: bool = param(True, FLAG, "stop if a feature is now mostly empty or unseen; false scores all the same")


PARAMS = (InputSettings, DataOutputSettings, ScoreSettings, RunSettings)


def prepare(values: JobValues) -> PreparedJob:
    source = from_settings(InputSettings, values)
    target = from_settings(DataOutputSettings, values)
    settings = from_settings(ScoreSettings, values)
    output_name = target.output or target.output_format  # A format such as jdbc has no path.
    model_path = required(settings.model, "model")

    def run(spark: SparkSession) -> JobResult:
        output = target.claim(spark, [*source.paths, model_path])
        model = load_model(spark, model_path, allow_pickle=settings.allow_pickle)
        if settings.threshold is not None:
            model = model.with_threshold(settings.threshold)
        df = source.for_named_columns().read(spark, roles_for(model))
        output = output.suited_to(df)
        scored = _add_columns(model, df, settings)
        if output.format == "csv":
            scored = _with_arrays_as_text(scored, len(df.columns))

        counts = count_batch(model, df, with_scores=False)
        if settings.check_feed:
            feed.refuse_broken_feed(model, counts)
        infinite_counts = feed.report_gaps(model, counts)

        log.info("Scoring")
        with output.written(scored) as written:
            # Counting the written rows saves scoring them a second time.
            score_counts = count_scores(model, written, settings)
        drift = measure_drift(model, counts.features, score_counts)
        predictions = dict(zip(model.decision.labels, score_counts.predictions.tolist(), strict=True))
        sentence, figures = _describe_predictions(model, predictions)
        return JobResult(
            f"Wrote {pluralize(drift.rows)} to {output_name}. {sentence}\n{drift.summary}",
            {
                "output": output_name,
                "rows": drift.rows,
                "infinite": infinite_counts,
                **figures,
                "drift": drift.to_dict(),
            },
        )

    return run


def _add_columns(model: Model, df: DataFrame, settings: ScoreSettings) -> DataFrame:
    scored = add_scores(model, df, settings, parse_text=True)
    if settings.reasons is None:
        return scored
    table = Table.of(scored)
    predicted = class_index_of(table.find(settings.prediction_col, "prediction_col"), model.decision.labels)
    wanted = ReasonSettings(top=settings.reasons, reasons_col=settings.reasons_col)
    return add_reasons(model, table, wanted, where=predicted != model.decision.usual_position, parse_text=True)


def _describe_predictions(model: Model, predictions: dict[Label, int]) -> tuple[str, dict[str, Any]]:
    """A sentence, and the same for the JSON."""
    if len(model.classes) > 2:
        predictions = {label: rows for label, rows in predictions.items() if rows}
        counts = ", ".join(f"{rows:,} as {quote(label)}" for label, rows in predictions.items())
        return f"Predicted are {counts or 'none'}.", {"predictions": predictions}
    alerts = predictions[model.pos_label]
    rule = "By their costs" if model.costs else f"At the threshold {format_threshold(model.threshold)}"
    return f"{rule}, {alerts:,} of them are predicted as {quote(model.pos_label)}.", {"alerts": alerts}


def _with_arrays_as_text(df: DataFrame, n_input_cols: int) -> DataFrame:
    """CSV has no arrays, so added ones are written as JSON, such as [0.9,0.07,0.03]."""
    table = Table.of(df)
    arrays = [field for field in table.fields[n_input_cols:] if isinstance(field.type, T.ArrayType)]
    return table.restore(table.df.withColumns({field.ref: F.to_json(field.col) for field in arrays})) if arrays else df
