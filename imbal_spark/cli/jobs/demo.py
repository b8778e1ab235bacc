"""The demo job."""

from dataclasses import dataclass

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from imbal_spark._io.output import Output, OutputSettings
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._utils.params import SEED, JobValues, Params, from_settings, integer, param
from imbal_spark.cli.experiment import Experiment
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.session import RunSettings
from imbal_spark.datasets.classification import make_classification


@dataclass(frozen=True, kw_only=True)
class Settings(Params):
    n_samples: int = param(50_000, integer(5_000), "the payments to generate, 1% of them fraud")
    random_state: int = param(0, SEED, "the seed")


PARAMS = (Settings, OutputSettings, RunSettings)


def prepare(values: JobValues) -> Work:
    settings, target = from_settings(Settings, values), from_settings(OutputSettings, values)
    seed = settings.random_state
    costs = {"amount_col": "amount", "metric": "cost", "cost_alert": 5.0}
    experiment = Experiment.of({"label_col": "fraud", "id_col": "id", "random_state": seed, **costs})

    def work(spark: SparkSession) -> Result:
        output = Output.claim(spark, target.output, target.overwrite, [], has_model=True) if target.output else None
        df = make_classification(spark, settings.n_samples, n_features=8, class_sep=1.5, random_state=seed)
        payments = df.withColumn("amount", F.round(F.exp(F.col("x7") + 4), 2)).withColumnRenamed("label", "fraud")
        result = experiment.run(pin(payments.drop("x7"), always=True), None, output)
        story = "Generated payments. A missed fraud costs its amount, and reviewing an alert costs 5."
        hint = "" if output else "\n\nAdd --output FOLDER to keep the model and an HTML report."
        return Result(f"{story}\n\n{result.summary}{hint}", result.data)

    return work
