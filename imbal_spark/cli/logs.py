"""Progress and notes, on standard error. Standard output holds only a job's result."""

import io
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_PACKAGE_LOGGER = "imbal_spark"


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


class _ElapsedTimeFormatter(logging.Formatter):
    """Starts each message with the seconds since the job began, and calls a warning a note."""

    def __init__(self) -> None:
        super().__init__()
        self._start = time.time()

    def format(self, record: logging.LogRecord) -> str:
        seconds = record.created - self._start
        prefix = "note: " if record.levelno >= logging.WARNING else ""
        return f"[{seconds:5.0f} s] {prefix}{record.getMessage()}"


@contextmanager
def showing_progress(*, verbose: bool) -> Iterator[None]:
    """Print this package's log inside the block. pyspark's own warnings are hidden unless `verbose`."""
    handler = logging.StreamHandler(stderr())
    handler.setFormatter(_ElapsedTimeFormatter())
    logger = logging.getLogger(_PACKAGE_LOGGER)
    earlier_level = logger.level
    earlier_propagate = logger.propagate

    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # A notebook's own handler would print each message again.
    try:
        with warnings.catch_warnings():
            if not verbose:
                warnings.filterwarnings("ignore", module="pyspark")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(earlier_level)
        logger.propagate = earlier_propagate


@contextmanager
def showing_only(is_shown: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    """Print only some of this package's log inside the block."""
    # A logger's own filter would not see the records of the loggers below it, but its handlers do.
    handlers = logging.getLogger(_PACKAGE_LOGGER).handlers
    for handler in handlers:
        handler.addFilter(is_shown)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_shown)
