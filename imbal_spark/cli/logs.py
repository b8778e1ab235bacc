"""Progress and notes, on standard error. Standard output holds only a job's result."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from imbal_spark._utils.progress import PACKAGE_LOGGER, printing_log


def on_databricks() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def under_spark_submit() -> bool:
    """Whether a JVM has started this process, rather than the other way round."""
    return "PYSPARK_GATEWAY_PORT" in os.environ and not on_databricks()


class _JvmStderr(io.TextIOBase):
    """The standard error of the JVM that has started this process."""

    def write(self, text: str) -> int:
        from pyspark import SparkContext

        SparkContext._ensure_initialized()
        jvm: Any = SparkContext._jvm
        jvm.System.err.write(text.encode())
        return len(text)


def stderr() -> Any:
    """Return the stream for messages.

    spark-submit mixes Python's standard error into its own standard output, where `--json` must stand alone.
    """
    return _JvmStderr() if under_spark_submit() else sys.stderr


@contextmanager
def showing_progress(*, verbose: bool) -> Iterator[None]:
    """Print this package's log inside the block. pyspark's own warnings are hidden unless `verbose`."""
    with printing_log(stderr()), warnings.catch_warnings():
        if not verbose:
            warnings.filterwarnings("ignore", module="pyspark")
        yield


@contextmanager
def showing_only(is_shown: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    """Print only some of this package's log inside the block."""
    # A logger's own filter would not see the records of the loggers below it, but its handlers do.
    handlers = logging.getLogger(PACKAGE_LOGGER).handlers
    for handler in handlers:
        handler.addFilter(is_shown)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_shown)
