"""The resample job."""

import logging
from dataclasses import asdict, dataclass

from pyspark.sql import SparkSession

from imbal_spark._io.data_output import DataOutputSettings
from imbal_spark._io.input import InputSettings, roles_in
from imbal_spark._utils.params import JobValues, Params, choice, from_settings, param
from imbal_spark._utils.text import pluralize, quote_all
from imbal_spark.cli.config import check_settings
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.session import RunSettings
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.names import SAMPLERS

log = logging.getLogger(__name__)

_REMINDER = (
    "Fit your own model on this output, but do not validate or test on it: its class shares are not the real ones, and "
    "copied or synthetic rows would land on both sides of a split. Split first, and resample the training rows only."
)


@dataclass(frozen=True, kw_only=True)
class Settings(Params):
    method: str | None = param(None, choice(*SAMPLERS), ", ".join(SAMPLERS))


PARAMS = (InputSettings, DataOutputSettings, Settings, *SAMPLERS.values(), RunSettings)


def prepare(values: JobValues) -> Work:
    source, target = from_settings(InputSettings, values), from_settings(DataOutputSettings, values)
    path = target.output or target.output_format
    if (method := values.get("method")) is None:
        raise ParameterError(f"--method is missing. Choose one of {quote_all(SAMPLERS)}.")
    check_settings([method], values, {name: [sampler] for name, sampler in SAMPLERS.items()})
    sampler = from_settings(SAMPLERS[method], values)

    def work(spark: SparkSession) -> Result:
        output = target.claim(spark, source.paths)
        df = source.read(spark, roles_in(values))
        output = output.suited_to(df)
        resampled, plan = sampler.resample(df)
        rows = sum(plan.after.values()) + plan.unlabelled
        log.info("Writing %s", pluralize(rows))
        with output.written(resampled):
            if plan.after != plan.before:
                log.warning(_REMINDER)
        return Result(
            f"{plan}\n\nWrote {pluralize(rows)} to {path}", {"method": method, "output": path, **asdict(plan)}
        )

    return work
