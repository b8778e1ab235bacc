"""The Spark session of a job, its progress, and its failures as one message."""

import logging
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from imbal_spark._spark.failures import SPARK_ERRORS, root_cause, translate_errors
from imbal_spark._spark.pinning.scratch_folders import scratch
from imbal_spark._spark.table import is_connect
from imbal_spark._utils.params import FLAG, TEXT, Params, param
from imbal_spark.cli.logs import on_databricks, showing_progress, under_spark_submit
from imbal_spark.errors import ImbalSparkError, MissingSparkError, StorageError

log = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class RunSettings(Params):
    master: str | None = param(None, TEXT, "where Spark runs, such as local[4] or sc://host; not under spark-submit")
    scratch: str | None = param(None, TEXT, "a folder for temporary copies, instead of the executors' memory")
    json: bool = param(False, FLAG, "print the result as JSON")
    verbose: bool = param(False, FLAG, "show Spark's own log, and tracebacks")


@contextmanager
def running(settings: RunSettings, uses_tables: bool) -> Iterator[SparkSession]:
    """The active session, or a new one that is stopped afterwards."""
    with showing_progress(settings.verbose), ExitStack() as stack:
        try:
            if (spark := _existing()) is None:
                spark = _start(settings, uses_tables)
                stack.callback(spark.stop)
            with (
                _heartbeat(spark),
                translate_errors(),
                scratch(settings.scratch) if settings.scratch else nullcontext(),
            ):
                yield spark
        except SPARK_ERRORS as error:
            if settings.verbose:
                raise
            raise ImbalSparkError(f"Spark failed: {root_cause(error)} Add --verbose for the details.") from error
        except OSError as error:
            if settings.verbose:
                raise
            raise StorageError(f"{root_cause(error)} Check that path, or add --verbose for the details.") from error


def _existing() -> SparkSession | None:
    """A session that is not this job's to set up or stop."""
    if on_databricks():
        return SparkSession.builder.getOrCreate()
    try:
        return SparkSession.active()  # this thread's, or else the process's
    except PySparkRuntimeError:
        return None


def _start(settings: RunSettings, uses_tables: bool) -> SparkSession:
    builder = SparkSession.builder
    if settings.master and settings.master.startswith("sc://"):
        return builder.remote(settings.master).getOrCreate()
    if "SPARK_REMOTE" in os.environ:
        return builder.getOrCreate()

    from pyspark import SparkConf, SparkContext  # a client for Connect alone has neither

    if not under_spark_submit():
        _check_java()
        # Workers would otherwise run the first python3 on the PATH, which may lack this package.
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        # This is classic Spark's own default. With SPARK_CONNECT_MODE=1 it would be one core.
        os.environ.setdefault("MASTER", "local[*]")
        builder = builder.config(map={**_launch_options(settings)})
    else:
        SparkContext._ensure_initialized()  # so that SparkConf shows what spark-submit was given
    if not settings.verbose and not SparkConf().contains("spark.log.level"):
        builder = builder.config("spark.log.level", "OFF")
    if uses_tables and not SparkConf().contains("spark.sql.catalogImplementation"):
        builder = builder.enableHiveSupport()  # Spark's default catalog is forgotten when the job ends
    log.info("Starting Spark")
    spark = builder.getOrCreate()
    # With SPARK_CONNECT_MODE=1 the session is a client, and the context belongs to the server that it has started.
    context = SparkContext._active_spark_context
    if context is None:
        return spark
    given = context.getConf()
    defaults = {"spark.sql.execution.arrow.pyspark.enabled": "true"}
    if re.fullmatch(r"local(\[.*\])?", str(context.master)):
        defaults["spark.sql.shuffle.partitions"] = str(4 * context.defaultParallelism)
    for key, value in defaults.items():
        if not given.contains(key):
            spark.conf.set(key, value)
    return spark


def _launch_options(settings: RunSettings) -> dict[str, str]:
    """For a JVM that this process starts. Under spark-submit all of this is the user's to set."""
    options = {"spark.app.name": "imbal-spark", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    if settings.master:
        options["spark.master"] = settings.master
    if hasattr(os, "sysconf") and "SPARK_DRIVER_MEMORY" not in os.environ:
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        with suppress(OSError, ValueError):  # a container may be allowed less than its host has
            memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
        options["spark.driver.memory"] = f"{max(1024, memory // 3 >> 20)}m"
    if not settings.verbose:
        quiet = Path(__file__).with_name("log4j2.properties").as_uri()
        options["spark.driver.extraJavaOptions"] = f"-Dlog4j2.configurationFile={quiet}"
    return options


def _check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=os.path.join(home, "bin") if home else None):
        raise MissingSparkError(
            f"Spark needs Java, and there is none {f'in JAVA_HOME ({home})' if home else 'on the PATH'}. "
            "Install Java 17 and set JAVA_HOME; in a checkout, scripts/setup.sh does that."
        )


@contextmanager
def _heartbeat(spark: SparkSession) -> Iterator[None]:
    """Say now and then how far Spark has got."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            stages = []
            if not is_connect(spark):
                tracker = spark.sparkContext.statusTracker()
                stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
            finished, tasks = sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)
            log.info("  still working%s", f": {finished} of {tasks} tasks in this stage are done" if tasks else "")

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
