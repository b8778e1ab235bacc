"""The score job."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pyspark.sql import SparkSession

from imbal_spark._params import NUMBER, TEXT, build, param
from imbal_spark._text import count, show
from imbal_spark.cli.config import Values, required
from imbal_spark.cli.csv.types import Role
from imbal_spark.cli.data_output import DataOutputSettings
from imbal_spark.cli.input import InputSettings
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.output import PickleSettings
from imbal_spark.cli.session import RunSettings
from imbal_spark.counts import class_counts
from imbal_spark.models.model import AddedColumns, Model, load_model

log = logging.getLogger(__name__)

_TYPED = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d*[1-9])?")
"""How a model spells a category that was a boolean or a number."""


@dataclass(frozen=True, kw_only=True)
class Settings(PickleSettings, AddedColumns):
    model: str | None = param(None, TEXT, "the model folder that train wrote")
    threshold: float | None = param(None, NUMBER, "a threshold to use instead of the model's")


PARAMS = (InputSettings, DataOutputSettings, Settings, RunSettings)


def prepare(values: Values) -> Work:
    source, target, settings = build(InputSettings, values), build(DataOutputSettings, values), build(Settings, values)
    path, model_path = target.output or target.output_format, required(settings.model, "model")

    def work(spark: SparkSession) -> Result:
        output = target.claim(spark, [*source.paths, model_path])
        model = load_model(spark, model_path, allow_pickle=settings.allow_pickle)
        model = model if settings.threshold is None else model.with_threshold(settings.threshold)
        df = source.ignoring_dates().read(spark, dict(_roles(model)))
        output = output.suited_to(df)
        scored = model.transform(df, probability_col=settings.probability_col, prediction_col=settings.prediction_col)
        log.info("Scoring")
        with output.written(scored) as written:
            counts = class_counts(written, settings.prediction_col).counts
        rows, alerts = sum(counts.values()), counts.get(model.pos_label, 0)
        return Result(
            f"Wrote {count(rows)} to {path}. At the threshold {model.threshold!r}, {alerts:,} of them are "
            f"predicted as {show(model.pos_label)}.",
            {"output": path, "rows": rows, "alerts": alerts},
        )

    return work


def _roles(model: Model) -> Iterator[tuple[str, Role]]:
    """A CSV batch may happen to hold no number in a column, or only categories that look like numbers."""
    for feature in model.design.inputs:
        if feature.kind == "number":
            yield feature.name, "number"
        elif feature.kind == "category" and not all(_TYPED.fullmatch(level) for level in feature.levels if level):
            yield feature.name, "text"
        else:
            yield feature.name, "any"
