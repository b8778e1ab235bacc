"""The entry point of `imbal-spark` and of the spark-submit launchers.

Importing a job loads pyspark, which a plain `--help` should not wait for. So only the job that is named is imported.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from types import ModuleType
from typing import NoReturn

from imbal_spark import _require_spark
from imbal_spark._io.storage.base import TABLE_PREFIX
from imbal_spark._utils.params import JobValues, from_settings
from imbal_spark._utils.text import to_json
from imbal_spark.cli import config
from imbal_spark.cli.jobs import JOBS
from imbal_spark.cli.logs import stderr
from imbal_spark.errors import ImbalSparkError, ParameterError

_EXIT_FAILURE = 1
"""The settings were valid, but the data, a path or Spark did not allow the job."""

_EXIT_WRONG_USAGE = 2
"""What argparse and most Unix commands return for a wrong argument."""

_EXIT_INTERRUPTED = 130
"""What a shell reports after Ctrl-C: 128 plus the number of SIGINT."""


class _Parser(argparse.ArgumentParser):
    """Raises our own error for a wrong argument, so that it is printed like every other."""

    def error(self, message: str) -> NoReturn:
        raise ParameterError(f"{_capitalize(message)}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> None:
    """Run a job. Success returns None, as a Databricks wheel task needs. Failure exits with one message."""
    try:
        _run(list(sys.argv[1:] if argv is None else argv))
    except ImbalSparkError as error:
        print(f"error: {error}", file=stderr())
        sys.exit(_EXIT_WRONG_USAGE if isinstance(error, ParameterError) else _EXIT_FAILURE)
    except KeyboardInterrupt:
        print("error: Interrupted.", file=stderr())
        sys.exit(_EXIT_INTERRUPTED)


def _run(argv: list[str]) -> None:
    first_argument = argv[0] if argv else None
    if first_argument == "--version":
        print(metadata.version("imbal-spark"))
        return

    parser, job_parsers = _make_parsers()
    job = None
    if first_argument in job_parsers:
        _require_spark()
        job = import_module(f"imbal_spark.cli.jobs.{first_argument}")
        config.add_arguments(job_parsers[first_argument], job.PARAMS)
    arguments = parser.parse_args(argv)
    assert job is not None  # Without a job, the parser has printed the help or raised.
    _run_job(job, config.read_values(arguments, job.PARAMS))


def _make_parsers() -> tuple[_Parser, dict[str, _Parser]]:
    """Return the command's parser, and each job's parser by its name. The jobs have no flags yet."""
    parser = _Parser(prog="imbal-spark", description="Imbalanced learning on Apache Spark.", allow_abbrev=False)
    subparsers = parser.add_subparsers(title="jobs", metavar="JOB", required=True)
    job_parsers = {
        name: subparsers.add_parser(name, help=summary, description=f"{_capitalize(summary)}.", allow_abbrev=False)
        for name, summary in JOBS.items()
    }
    return parser, job_parsers


def _run_job(job: ModuleType, values: JobValues) -> None:
    from imbal_spark.cli.session import RunSettings, job_session  # It loads pyspark.

    settings = from_settings(RunSettings, values)
    run = job.prepare(values)
    uses_tables = any(str(values.get(name)).startswith(TABLE_PREFIX) for name in ("input", "test_input", "output"))
    with job_session(settings, uses_tables=uses_tables) as spark:
        result = run(spark)
    print(to_json(result.data) if settings.json else result.summary)


def _capitalize(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters as they are."""
    return text[0].upper() + text[1:]
