"""The evaluate job: measure a table of scores, at the best threshold and at a given one."""

from dataclasses import asdict, dataclass

from pyspark.sql import SparkSession

from imbal_spark._io.folder_output import FolderOutput, OutputSettings
from imbal_spark._io.input import InputSettings, roles_in
from imbal_spark._utils.params import NUMBER, JobValues, Params, from_settings, param
from imbal_spark.cli.jobs import JobResult, PreparedJob
from imbal_spark.cli.session import RunSettings
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.breakdown import Breakdown
from imbal_spark.metrics.evaluate import EvaluateColumns, evaluate
from imbal_spark.metrics.multiclass import MulticlassEvaluation
from imbal_spark.metrics.operating_point import side_by_side
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.report.page import Report

_REMINDER = "The best threshold was picked on these rows, so expect it to do a little worse on new ones."


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(Params):
    threshold: float = param(0.5, NUMBER, "a threshold to report beside the best one")


PARAMS = (InputSettings, OutputSettings, EvaluateColumns, EvaluateSettings, ThresholdRule, RunSettings)


def prepare(values: JobValues) -> PreparedJob:
    source = from_settings(InputSettings, values)
    target = from_settings(OutputSettings, values)
    columns = from_settings(EvaluateColumns, values)
    given_threshold = from_settings(EvaluateSettings, values).threshold
    rule = from_settings(ThresholdRule, values)
    rule.check_amounts(has_amounts=columns.amount_col is not None)
    columns.check_rule(rule)

    def run(spark: SparkSession) -> JobResult:
        output = FolderOutput.claim(spark, target.output, target.overwrite, source.paths) if target.output else None
        df = source.for_named_columns().read(spark, roles_in(values))
        columns.check_input(df, rule)
        evaluation = evaluate(df, **asdict(columns))
        if isinstance(evaluation, MulticlassEvaluation):
            if rule != ThresholdRule() or "threshold" in values:
                raise ParameterError("A threshold is for one class against the rest. Name that class with --pos-label.")
            breakdown = Breakdown.of(evaluation)
            data = evaluation.to_dict()
            paragraphs = [str(evaluation)]
            report = Report(evaluation, settings=asdict(columns))
        else:
            best_point = evaluation.best_threshold(**asdict(rule))
            given_point = rule.with_costs(evaluation.at(given_threshold, per=rule.per))
            breakdown = Breakdown.of(evaluation, rule, best_point.threshold)
            data = evaluation.to_dict() | {
                "rule": rule.given_settings(),
                "best_threshold": best_point.to_dict(),
                "given_threshold": given_point.to_dict(),
            }
            points = side_by_side({f"best {rule.metric}": best_point, "given": given_point})
            paragraphs = [str(evaluation), points, _REMINDER]
            report = Report(evaluation, threshold=best_point.threshold, rule=rule, settings=asdict(columns))
        data |= breakdown.to_dict()
        paragraphs += breakdown.paragraphs()
        if output is not None:
            with output.staging() as staged:
                output.write_results(staged, data, report.html())
            paragraphs.append(f"Wrote metrics.json and report.html to {output}")
        return JobResult("\n\n".join(paragraphs), data)

    return run
