"""Starting Spark for a job that is not given a session, with defaults that suit one machine.

Whatever the user has set, through spark-submit or Spark's own configuration, stays as it is.
"""

import logging
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from imbal_spark.cli.logs import under_spark_submit
from imbal_spark.errors import MissingSparkError

log = logging.getLogger(__name__)

_SHUFFLE_PARTITIONS_PER_CORE = 4
"""For local mode, where Spark's 200 make mostly tiny tasks. A few for each core still even out their sizes."""

_DRIVER_MEMORY_DIVISOR = 3
"""The JVM gets a third of the machine's memory. The Python driver and the Python workers need the rest."""

_MIN_DRIVER_MEMORY_MIB = 1024
"""Spark's own default, so that a small machine gets no less than it would without this module."""

_BYTES_PER_MIB = 1 << 20
"""The unit of the suffix "m" in Spark's memory options."""


def start_spark(master: str | None, *, verbose: bool, uses_tables: bool) -> SparkSession:
    """Connect to a Spark Connect server if one is named, and otherwise start classic Spark."""
    if master and master.startswith("sc://"):
        return SparkSession.builder.remote(master).getOrCreate()
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    return _start_classic_spark(master, verbose=verbose, uses_tables=uses_tables)


def _start_classic_spark(master: str | None, *, verbose: bool, uses_tables: bool) -> SparkSession:
    from pyspark import SparkConf, SparkContext  # A client for Connect alone has neither.

    builder = SparkSession.builder
    if under_spark_submit():
        SparkContext._ensure_initialized()  # Only then does SparkConf show what spark-submit was given.
    else:
        _check_java()
        # Workers would otherwise run the first python3 on the PATH, which may lack this package.
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        # This is classic Spark's own default. With SPARK_CONNECT_MODE=1 it would be one core.
        os.environ.setdefault("MASTER", "local[*]")
        builder = builder.config(map=_jvm_options(master, verbose=verbose))
    if not verbose and not SparkConf().contains("spark.log.level"):
        builder = builder.config("spark.log.level", "OFF")
    if uses_tables and not SparkConf().contains("spark.sql.catalogImplementation"):
        builder = builder.enableHiveSupport()  # Spark's default catalog is forgotten when the job ends.

    log.info("Starting Spark")
    spark = builder.getOrCreate()
    # With SPARK_CONNECT_MODE=1 the session is a client, and the context belongs to the server that it has started.
    context = SparkContext._active_spark_context
    if context is not None:
        _set_session_defaults(spark, context)
    return spark


def _set_session_defaults(spark: SparkSession, context: Any) -> None:
    defaults = {"spark.sql.execution.arrow.pyspark.enabled": "true"}
    is_local = re.fullmatch(r"local(\[.*\])?", str(context.master))
    if is_local:
        defaults["spark.sql.shuffle.partitions"] = str(_SHUFFLE_PARTITIONS_PER_CORE * context.defaultParallelism)
    given = context.getConf()
    for key, value in defaults.items():
        if not given.contains(key):
            spark.conf.set(key, value)


def _jvm_options(master: str | None, *, verbose: bool) -> dict[str, Any]:
    """Return the options for a JVM that this process starts. Under spark-submit all of them are the user's to set."""
    options = {"spark.app.name": "imbal-spark", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    if master:
        options["spark.master"] = master
    if hasattr(os, "sysconf") and "SPARK_DRIVER_MEMORY" not in os.environ:
        driver_mib = _machine_memory_bytes() // _DRIVER_MEMORY_DIVISOR // _BYTES_PER_MIB
        options["spark.driver.memory"] = f"{max(_MIN_DRIVER_MEMORY_MIB, driver_mib)}m"
    if not verbose:
        quiet_logging = Path(__file__).with_name("log4j2.properties").as_uri()
        options["spark.driver.extraJavaOptions"] = f"-Dlog4j2.configurationFile={quiet_logging}"
    return options


def _machine_memory_bytes() -> int:
    """Return the machine's memory, or the container's limit where that is lower."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # Without a limit, the file is absent or holds the word "max".
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory


def _check_java() -> None:
    java_home = os.environ.get("JAVA_HOME")
    search_path = os.path.join(java_home, "bin") if java_home else None
    if not shutil.which("java", path=search_path):
        where = f"in JAVA_HOME ({java_home})" if java_home else "on the PATH"
        raise MissingSparkError(
            f"Spark needs Java, and there is none {where}. "
            "Install Java 17 and set JAVA_HOME; in a checkout, scripts/setup.sh does that."
        )
