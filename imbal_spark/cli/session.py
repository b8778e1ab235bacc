"""The Spark session that a job runs in, its signs of life, and its failures as one message."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from imbal_spark._spark.failures import SPARK_ERRORS, root_cause, translate_errors
from imbal_spark._spark.pinning.scratch_folders import scratch
from imbal_spark._spark.table import is_connect
from imbal_spark._utils.params import FLAG, TEXT, Params, param
from imbal_spark.cli.launch import start_spark
from imbal_spark.cli.logs import on_databricks, showing_progress
from imbal_spark.errors import ImbalSparkError, StorageError

log = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 10
"""Often enough that a long step is not taken for a hang, and seldom enough that the log stays readable."""


@dataclass(frozen=True, kw_only=True)
class RunSettings(Params):
    """The settings that every job has."""

    master: str | None = param(None, TEXT, "where Spark runs, such as local[4] or sc://host; not under spark-submit")
    scratch: str | None = param(None, TEXT, "a folder for temporary copies, instead of the executors' memory")
    json: bool = param(False, FLAG, "print the result as JSON")
    verbose: bool = param(False, FLAG, "show Spark's own log, and tracebacks")


@contextmanager
def job_session(settings: RunSettings, *, uses_tables: bool) -> Iterator[SparkSession]:
    """Yield the active session, or a new one that is stopped afterwards. Inside the block, progress is printed."""
    with (
        showing_progress(verbose=settings.verbose),
        nullcontext() if settings.verbose else _failures_as_one_message(),
        _existing_or_new_session(settings, uses_tables=uses_tables) as spark,
        _heartbeat(spark),
        translate_errors(),
        scratch(settings.scratch) if settings.scratch else nullcontext(),
    ):
        yield spark


@contextmanager
def _failures_as_one_message() -> Iterator[None]:
    try:
        yield
    except SPARK_ERRORS as error:
        raise ImbalSparkError(f"Spark failed: {root_cause(error)} Add --verbose for the details.") from error
    except OSError as error:
        raise StorageError(f"{root_cause(error)} Check that path, or add --verbose for the details.") from error


@contextmanager
def _existing_or_new_session(settings: RunSettings, *, uses_tables: bool) -> Iterator[SparkSession]:
    existing = _existing_session()
    if existing is not None:
        yield existing
        return
    spark = start_spark(settings.master, verbose=settings.verbose, uses_tables=uses_tables)
    try:
        yield spark
    finally:
        spark.stop()


def _existing_session() -> SparkSession | None:
    """Return a session that is not this job's to set up or stop, if there is one."""
    if on_databricks():
        return SparkSession.builder.getOrCreate()
    try:
        return SparkSession.active()  # This thread's, or else the process's.
    except PySparkRuntimeError:
        return None


@contextmanager
def _heartbeat(spark: SparkSession) -> Iterator[None]:
    """Say now and then how far Spark has got, from a thread that ends with the block."""
    is_done = threading.Event()

    def log_until_done() -> None:
        while not is_done.wait(_HEARTBEAT_SECONDS):
            log.info("  still working%s", _describe_running_tasks(spark))

    thread = threading.Thread(target=log_until_done, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()


def _describe_running_tasks(spark: SparkSession) -> str:
    """Return the end of a heartbeat's message. It is empty between stages, and Connect has no status tracker."""
    if is_connect(spark):
        return ""
    tracker = spark.sparkContext.statusTracker()
    stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
    n_tasks = sum(stage.numTasks for stage in stages)
    n_completed = sum(stage.numCompletedTasks for stage in stages)
    return f": {n_completed} of {n_tasks} tasks in this stage are done" if n_tasks else ""
