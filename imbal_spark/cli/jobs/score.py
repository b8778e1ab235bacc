"""The score job: add a saved model's probabilities and predictions to a table."""

import logging
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from imbal_spark._io.data_output import DataOutputSettings
from imbal_spark._io.input import InputSettings
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import FLAG, NUMBER, TEXT, JobValues, from_settings, param, required
from imbal_spark._utils.text import format_threshold, pluralize, quote
from imbal_spark.cli.jobs import JobResult, PreparedJob
from imbal_spark.cli.pickles import PickleSettings
from imbal_spark.cli.roles import roles_of_features
from imbal_spark.cli.session import RunSettings
from imbal_spark.counts import class_counts
from imbal_spark.models import feed
from imbal_spark.models.model import AddedColumns, load_model

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(PickleSettings, AddedColumns):
    model: str | None = param(None, TEXT, "the model folder that train wrote")
    threshold: float | None = param(None, NUMBER, "a threshold to use instead of the model's")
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
        df = source.for_named_columns().read(spark, roles_of_features(model.encoder))
        output = output.suited_to(df)
        scored = model.add_scores(df, settings.probability_col, settings.prediction_col, parse_text=True)
        if output.format == "csv" and len(model.classes) > 2:
            scored = _with_array_as_text(scored, settings.probability_col)

        health = feed.measure_health(model.encoder, df)
        if settings.check_feed:
            feed.refuse_broken_feed(model.encoder, health)
        infinite_counts = feed.report_infinities(model.encoder, health)

        log.info("Scoring")
        with output.written(scored) as written:
            # Counting the written rows saves scoring them a second time.
            prediction_counts = class_counts(written, settings.prediction_col).counts
        n_rows = sum(prediction_counts.values())
        data: dict[str, Any] = {"output": output_name, "rows": n_rows, "infinite": infinite_counts}
        if len(model.classes) > 2:
            data["predictions"] = prediction_counts
            counts = ", ".join(f"{rows:,} as {quote(label)}" for label, rows in prediction_counts.items())
            predicted = f"Predicted are {counts or 'none'}."
        else:
            data["alerts"] = prediction_counts.get(model.pos_label, 0)
            predicted = (
                f"At the threshold {format_threshold(model.threshold)}, {data['alerts']:,} of them are predicted as "
                f"{quote(model.pos_label)}."
            )
        return JobResult(f"Wrote {pluralize(n_rows)} to {output_name}. {predicted}", data)

    return run


def _with_array_as_text(df: DataFrame, name: str) -> DataFrame:
    """CSV has no arrays, so the probabilities are written as JSON, such as [0.9,0.07,0.03]."""
    table = Table.of(df)
    field = table.find(name, "probability_col")
    return table.restore(table.df.withColumn(field.ref, F.to_json(field.col)))
