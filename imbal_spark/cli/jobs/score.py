"""The score job."""

import logging
from dataclasses import dataclass

from pyspark.sql import SparkSession

from imbal_spark._io.data_output import DataOutputSettings
from imbal_spark._io.input import InputSettings
from imbal_spark._io.output import PickleSettings
from imbal_spark._utils.params import FLAG, NUMBER, TEXT, JobValues, from_settings, param, required
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.roles import roles_of_features
from imbal_spark.cli.session import RunSettings
from imbal_spark.counts import class_counts
from imbal_spark.models import feed
from imbal_spark.models.model import AddedColumns, load_model

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings(PickleSettings, AddedColumns):
    model: str | None = param(None, TEXT, "the model folder that train wrote")
    threshold: float | None = param(None, NUMBER, "a threshold to use instead of the model's")
    check_feed: bool = param(True, FLAG, "stop if a feature is now mostly empty or unseen; false scores all the same")


PARAMS = (InputSettings, DataOutputSettings, Settings, RunSettings)


def prepare(values: JobValues) -> Work:
    source, target, settings = (
        from_settings(InputSettings, values),
        from_settings(DataOutputSettings, values),
        from_settings(Settings, values),
    )
    path, model_path = target.output or target.output_format, required(settings.model, "model")

    def work(spark: SparkSession) -> Result:
        output = target.claim(spark, [*source.paths, model_path])
        model = load_model(spark, model_path, allow_pickle=settings.allow_pickle)
        model = model if settings.threshold is None else model.with_threshold(settings.threshold)
        df = source.for_named_columns().read(spark, roles_of_features(model.encoder))
        output = output.suited_to(df)
        scored = model.add_scores(df, settings.probability_col, settings.prediction_col, parse_text=True)
        health = feed.measure_health(model.encoder, df)
        if settings.check_feed:
            feed.refuse_broken_feed(model.encoder, health)
        infinite = feed.report_infinities(model.encoder, health)
        log.info("Scoring")
        with output.written(scored) as written:
            counts = class_counts(written, settings.prediction_col).counts
        rows, alerts = sum(counts.values()), counts.get(model.pos_label, 0)
        return Result(
            f"Wrote {pluralize(rows)} to {path}. At the threshold {model.threshold!r}, {alerts:,} of them are "
            f"predicted as {quote(model.pos_label)}.",
            {"output": path, "rows": rows, "alerts": alerts, "infinite": infinite},
        )

    return work
