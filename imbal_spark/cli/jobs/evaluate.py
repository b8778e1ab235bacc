"""The evaluate job."""

from dataclasses import asdict, dataclass

from pyspark.sql import SparkSession

from imbal_spark._io.input import InputSettings, roles_in
from imbal_spark._io.output import Output, OutputSettings
from imbal_spark._utils.params import NUMBER, JobValues, Params, from_settings, param
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.session import RunSettings
from imbal_spark.metrics.evaluation import ScoreColumns, evaluate
from imbal_spark.metrics.operating_point import side_by_side
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.report.page import Report


@dataclass(frozen=True, kw_only=True)
class Settings(Params):
    threshold: float = param(0.5, NUMBER, "a threshold to report beside the best one")


PARAMS = (InputSettings, OutputSettings, ScoreColumns, Settings, ThresholdRule, RunSettings)


def prepare(values: JobValues) -> Work:
    source, target = from_settings(InputSettings, values), from_settings(OutputSettings, values)
    columns, settings, rule = (
        from_settings(ScoreColumns, values),
        from_settings(Settings, values),
        from_settings(ThresholdRule, values),
    )
    rule.check_amounts(columns.amount_col is not None)

    def work(spark: SparkSession) -> Result:
        output = Output.claim(spark, target.output, target.overwrite, source.paths) if target.output else None
        result = evaluate(source.for_named_columns().read(spark, roles_in(values)), **asdict(columns))
        best, given = result.best_threshold(**asdict(rule)), rule.priced(result.at(settings.threshold))
        data = result.to_dict() | {
            "rule": rule.given(),
            "best_threshold": best.to_dict(),
            "given_threshold": given.to_dict(),
        }
        summary = [
            str(result),
            side_by_side({f"best {rule.metric}": best, "given": given}),
            "The best threshold was picked on these rows, so expect it to do a little worse on new ones.",
        ]
        if output:
            with output.staging() as staged:
                output.write_results(
                    staged, data, Report(result, threshold=best.threshold, rule=rule, settings=asdict(columns)).html()
                )
            summary.append(f"Wrote metrics.json and report.html to {output}")
        return Result("\n\n".join(summary), data)

    return work
