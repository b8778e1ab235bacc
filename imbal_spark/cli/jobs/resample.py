"""The resample job: balance a table by one sampler, and write the rows."""

import logging
from dataclasses import asdict, dataclass

from pyspark.sql import SparkSession

from imbal_spark._io.data_output import DataOutputSettings
from imbal_spark._io.input import InputSettings, roles_in
from imbal_spark._utils.params import JobValues, Params, choice, from_settings, param
from imbal_spark._utils.text import pluralize, quote_all
from imbal_spark.cli.config import refuse_unused_settings
from imbal_spark.cli.jobs import JobResult, PreparedJob
from imbal_spark.cli.session import RunSettings
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.names import SAMPLERS

log = logging.getLogger(__name__)

_REMINDER = (
    "Fit your own model on this output, but do not validate or test on it: its class shares are not the real ones, and "
    "copied or synthetic rows would land on both sides of a split. Split first, and resample the training rows only."
)


@dataclass(frozen=True, kw_only=True)
class ResampleSettings(Params):
    method: str | None = param(None, choice(*SAMPLERS), ", ".join(SAMPLERS))


PARAMS = (InputSettings, DataOutputSettings, ResampleSettings, *SAMPLERS.values(), RunSettings)


def prepare(values: JobValues) -> PreparedJob:
    source = from_settings(InputSettings, values)
    target = from_settings(DataOutputSettings, values)
    output_name = target.output or target.output_format  # A format such as jdbc has no path.
    method = from_settings(ResampleSettings, values).method
    if method is None:
        raise ParameterError(f"--method is missing. Choose one of {quote_all(SAMPLERS)}.")
    refuse_unused_settings(values, [method], {name: [sampler_class] for name, sampler_class in SAMPLERS.items()})
    sampler = from_settings(SAMPLERS[method], values)

    def run(spark: SparkSession) -> JobResult:
        output = target.claim(spark, source.paths)
        df = source.read(spark, roles_in(values))
        output = output.suited_to(df)
        resampled, plan = sampler.resample(df)

        rows_written = pluralize(sum(plan.after.values()) + plan.unlabelled)
        log.info("Writing %s", rows_written)
        with output.written(resampled):
            if plan.after != plan.before:
                log.warning(_REMINDER)
        data = {"method": method, "output": output_name, **asdict(plan)}
        return JobResult(f"{plan}\n\nWrote {rows_written} to {output_name}", data)

    return run
