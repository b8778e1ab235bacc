"""The entry point of `imbal-spark` and of the spark-submit launchers."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from types import ModuleType
from typing import NoReturn

from imbal_spark import _require_spark
from imbal_spark._io.places import TABLE
from imbal_spark._utils.params import from_settings
from imbal_spark._utils.text import to_json
from imbal_spark.cli import config
from imbal_spark.cli.jobs import JOBS
from imbal_spark.cli.logs import stderr
from imbal_spark.errors import ImbalSparkError, ParameterError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ParameterError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> None:
    """Run a job. Success returns None, as a Databricks wheel task needs; failure exits with one message."""
    try:
        _run(list(sys.argv[1:] if argv is None else argv))
    except ImbalSparkError as error:
        print(f"error: {error}", file=stderr())
        sys.exit(2 if isinstance(error, ParameterError) else 1)
    except KeyboardInterrupt:
        print("error: Interrupted.", file=stderr())
        sys.exit(130)


def _run(argv: list[str]) -> None:
    parser = _Parser(prog="imbal-spark", description="Imbalanced learning on Apache Spark.", allow_abbrev=False)
    if "--version" in argv[:1]:
        print(metadata.version("imbal-spark"))
        return
    commands = parser.add_subparsers(title="jobs", metavar="JOB", required=True)
    job: ModuleType | None = None
    for name, summary in JOBS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.allow_abbrev = False
        # Importing a job loads pyspark, which a plain --help should not wait for.
        if argv[:1] == [name]:
            _require_spark()
            job = import_module(f"imbal_spark.cli.jobs.{name}")
            config.add_arguments(command, job.PARAMS)
    arguments = parser.parse_args(argv)
    assert job is not None

    from imbal_spark.cli.session import RunSettings, running

    values = config.read_values(arguments, job.PARAMS)
    settings, work = from_settings(RunSettings, values), job.prepare(values)
    uses_tables = any(str(values.get(name)).startswith(TABLE) for name in ("input", "test_input", "output"))
    with running(settings, uses_tables) as spark:
        result = work(spark)
    print(to_json(result.data) if settings.json else result.summary)
