"""The train job."""

from dataclasses import replace

from pyspark.sql import SparkSession

from imbal_spark._io.input import InputSettings, roles_in
from imbal_spark._io.output import Output, OutputSettings
from imbal_spark._utils.params import JobValues, from_settings, required
from imbal_spark.cli.experiment import EXPERIMENT_PARAMS, Experiment
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.methods import METHOD_PARAMS
from imbal_spark.cli.roles import roles_like
from imbal_spark.cli.session import RunSettings
from imbal_spark.cli.tracking import TrackingSettings

PARAMS = (InputSettings, OutputSettings, *EXPERIMENT_PARAMS, RunSettings, *METHOD_PARAMS, TrackingSettings)


def prepare(values: JobValues) -> Work:
    source, target, experiment = (
        from_settings(InputSettings, values),
        from_settings(OutputSettings, values),
        Experiment.of(values),
    )
    path, test_input = required(target.output, "output"), experiment.splitting.test_input
    tracker = from_settings(TrackingSettings, values).open()

    def work(spark: SparkSession) -> Result:
        output = Output.claim(
            spark, path, target.overwrite, [*source.paths, *filter(None, [test_input])], has_model=True
        )
        df = source.read(spark, roles_in(values))
        roles = roles_like(df)
        roles[experiment.classifier.label_col] = "label"
        test = replace(source, input=test_input).read(spark, roles) if test_input else None
        return experiment.run(df, test, output, tracker)

    return work
