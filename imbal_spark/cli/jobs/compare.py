"""The compare job."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import SparkSession

from imbal_spark._io.input import InputSettings, roles_in
from imbal_spark._io.output import Output, OutputSettings
from imbal_spark._utils.params import JobValues, Params, choice, from_settings, list_of, param
from imbal_spark._utils.text import quote_all
from imbal_spark.cli.config import check_settings
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.methods import METHOD_PARAMS, EstimatorSettings, build_classifier
from imbal_spark.cli.session import RunSettings
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.comparison import BASELINE
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.names import METHODS
from imbal_spark.report.comparison import ComparisonReport
from imbal_spark.workflows.compare import DEFAULT_METHODS, FoldSettings, cross_validate


@dataclass(frozen=True, kw_only=True)
class Settings(Params):
    methods: Sequence[str] = param(
        DEFAULT_METHODS,
        list_of(f"a list of {quote_all(METHODS)}", choice(*METHODS)),
        "methods of train, such as smote,adasyn",
    )


_OWN = (InputSettings, OutputSettings, Settings, FoldSettings, EstimatorSettings, ThresholdRule, RunSettings)
PARAMS = (*_OWN, *METHOD_PARAMS)


def prepare(values: JobValues) -> Work:
    source, target = from_settings(InputSettings, values), from_settings(OutputSettings, values)
    folds, rule = from_settings(FoldSettings, values), from_settings(ThresholdRule, values)
    names = list(dict.fromkeys((BASELINE, *from_settings(Settings, values).methods)))
    if len(names) == 1:
        raise ParameterError("--methods has only the baseline. Name at least one method to compare with it.")
    check_settings(names, values, METHODS, _OWN)
    rule.check_amounts(folds.amount_col is not None)
    methods = {name: build_classifier(name, values) for name in names}

    def work(spark: SparkSession) -> Result:
        output = Output.claim(spark, target.output, target.overwrite, source.paths) if target.output else None
        df = source.read(spark, roles_in(values))
        with _without_steps():
            result = cross_validate(df, methods, folds, rule)
        if output is None:
            return Result(str(result), result.to_dict())
        with output.staging() as staged:
            output.write_results(staged, result.to_dict(), ComparisonReport(result).html())
        return Result(f"{result}\n\nWrote metrics.json and report.html to {output}", result.to_dict())

    return work


@contextmanager
def _without_steps() -> Iterator[None]:
    """Log each fit, but not each of its steps, and a note only once."""
    handlers, seen = logging.getLogger("imbal_spark").handlers, set()

    def is_news(record: logging.LogRecord) -> bool:
        if record.name.startswith(("imbal_spark.comparison", "imbal_spark.cli")):
            return True
        is_new = record.msg not in seen
        seen.add(record.msg)
        return is_new and (record.levelno >= logging.WARNING or record.name.endswith("features"))

    for handler in handlers:
        handler.addFilter(is_news)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_news)
