"""The compare job: cross-validate methods beside no resampling, and say which is best."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import SparkSession

from imbal_spark import _features, _io, cli
from imbal_spark._io.folder_output import FolderOutput, OutputSettings
from imbal_spark._io.input import InputSettings, roles_in
from imbal_spark._selection import gap
from imbal_spark._utils.params import JobValues, Params, choice, from_settings, list_of, param
from imbal_spark._utils.text import quote_all
from imbal_spark.cli.config import refuse_unused_settings
from imbal_spark.cli.jobs import JobResult, PreparedJob
from imbal_spark.cli.logs import showing_only
from imbal_spark.cli.methods import METHOD_PARAMS, EstimatorSettings, with_estimator_built
from imbal_spark.cli.session import RunSettings
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.comparison import BASELINE
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.names import METHODS
from imbal_spark.report.comparison import ComparisonReport
from imbal_spark.workflows import cross_validation
from imbal_spark.workflows.cross_validation import FoldSettings, cross_validate
from imbal_spark.workflows.methods import DEFAULT_METHODS, named_classifier

_METHOD_NAMES = list_of(f"a list of {quote_all(METHODS)}", choice(*METHODS))


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Params):
    methods: Sequence[str] = param(DEFAULT_METHODS, _METHOD_NAMES, "methods of train, such as smote,adasyn")


_PARAMS_FOR_ANY_METHOD = (
    InputSettings,
    OutputSettings,
    CompareSettings,
    FoldSettings,
    EstimatorSettings,
    ThresholdRule,
    RunSettings,
)
PARAMS = (*_PARAMS_FOR_ANY_METHOD, *METHOD_PARAMS)


def prepare(values: JobValues) -> PreparedJob:
    source = from_settings(InputSettings, values)
    target = from_settings(OutputSettings, values)
    folds = from_settings(FoldSettings, values)
    rule = from_settings(ThresholdRule, values)
    other_methods = [name for name in from_settings(CompareSettings, values).methods if name != BASELINE]
    if not other_methods:
        raise ParameterError("--methods has only the baseline. Name at least one method to compare with it.")
    methods = [BASELINE, *other_methods]
    refuse_unused_settings(values, methods, METHODS, _PARAMS_FOR_ANY_METHOD)
    rule.check_amounts(has_amounts=folds.amount_col is not None)
    classifier_values = with_estimator_built(values)
    classifiers = {name: named_classifier(name, classifier_values) for name in methods}

    def run(spark: SparkSession) -> JobResult:
        output = FolderOutput.claim(spark, target.output, target.overwrite, source.paths) if target.output else None
        df = source.read(spark, roles_in(values))
        with showing_only(ComparisonLogFilter()):
            comparison = cross_validate(df, classifiers, folds, rule)
        data = comparison.to_dict()
        if output is None:
            return JobResult(str(comparison), data)
        with output.staging() as staged:
            output.write_results(staged, data, ComparisonReport(comparison).html())
        return JobResult(f"{comparison}\n\nWrote metrics.json and report.html to {output}", data)

    return run


class ComparisonLogFilter:
    """Keeps the log of dozens of fits short: one line for each fit, and none for the steps of a fit.

    Notes and the choice of features are the same in every fit, so each kind is shown once. A logger has the name of its
    module. The names are taken from the modules, so that moving one cannot silence it unnoticed.
    """

    _ALWAYS_SHOWN = (cross_validation.__name__, gap.__name__, cli.__name__, _io.__name__)

    def __init__(self) -> None:
        self._shown_templates: set[object] = set()

    def __call__(self, record: logging.LogRecord) -> bool:
        if record.name.startswith(self._ALWAYS_SHOWN):
            return True
        is_note = record.levelno >= logging.WARNING
        is_about_features = record.name.startswith(_features.__name__)
        if not (is_note or is_about_features) or record.msg in self._shown_templates:
            return False
        self._shown_templates.add(record.msg)
        return True
