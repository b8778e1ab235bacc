"""The demo job: the train job on generated payments, with a threshold of the least cost."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from imbal_spark._io.folder_output import FolderOutput, OutputSettings
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._utils.params import SEED, JobValues, Params, from_settings, integer, param
from imbal_spark.cli.jobs import JobResult, PreparedJob
from imbal_spark.cli.session import RunSettings
from imbal_spark.cli.training_output import write_training_result
from imbal_spark.datasets.classification import make_classification
from imbal_spark.workflows.setup import TrainingSetup
from imbal_spark.workflows.training_run import run_training

_COST_OF_AN_ALERT = 5.0
"""Small beside a typical amount, so that the cheapest threshold raises alerts, but not on every payment."""

_LOG_OF_TYPICAL_AMOUNT = 4
"""Amounts are log-normal, as those of real payments roughly are. This puts them around 55."""

_CLASS_SEPARATION = 1.5
"""Most frauds can be found, but the classes overlap, so that the threshold matters."""

_INTRODUCTION = (
    f"Generated payments. A missed fraud costs its amount, and reviewing an alert costs {_COST_OF_AN_ALERT:g}."
)


@dataclass(frozen=True, kw_only=True)
class DemoSettings(Params):
    n_samples: int = param(50_000, integer(5_000), "the payments to generate, 1% of them fraud")
    random_state: int = param(0, SEED, "the seed")


PARAMS = (DemoSettings, OutputSettings, RunSettings)


def prepare(values: JobValues) -> PreparedJob:
    settings = from_settings(DemoSettings, values)
    target = from_settings(OutputSettings, values)
    setup = TrainingSetup.from_values(
        {
            "label_col": "fraud",
            "id_col": "id",
            "amount_col": "amount",
            "metric": "cost",
            "cost_alert": _COST_OF_AN_ALERT,
            "random_state": settings.random_state,
        }
    )

    def run(spark: SparkSession) -> JobResult:
        output = (
            FolderOutput.claim(spark, target.output, target.overwrite, [], has_model=True) if target.output else None
        )
        result = run_training(_generate_payments(spark, settings), setup)
        if output is None:
            hint = "Add --output FOLDER to keep the model and an HTML report."
            return JobResult(f"{_INTRODUCTION}\n\n{result}\n\n{hint}", result.to_dict())
        written = write_training_result(result, output)
        return JobResult(f"{_INTRODUCTION}\n\n{written.summary}", written.data)

    return run


def _generate_payments(spark: SparkSession, settings: DemoSettings) -> DataFrame:
    """Return the columns id, x0 to x6, fraud and amount. The amount is made from an eighth feature, x7."""
    df = make_classification(
        spark, settings.n_samples, n_features=8, class_sep=_CLASS_SEPARATION, random_state=settings.random_state
    )
    amount = F.round(F.exp(F.col("x7") + _LOG_OF_TYPICAL_AMOUNT), 2)
    payments = df.withColumn("amount", amount).withColumnRenamed("label", "fraud").drop("x7")
    return pin(payments, always=True)
