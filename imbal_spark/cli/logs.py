"""Progress and messages, on standard error."""

import io
import logging
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def on_databricks() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def under_spark_submit() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ and not on_databricks()


class _JvmStderr(io.TextIOBase):
    def write(self, text: str) -> int:
        from pyspark import SparkContext

        SparkContext._ensure_initialized()
        jvm: Any = SparkContext._jvm
        jvm.System.err.write(text.encode())
        return len(text)


def stderr() -> Any:
    """spark-submit mixes Python's standard error into its output, where `--json` must stand alone."""
    return _JvmStderr() if under_spark_submit() else sys.stderr


class _Elapsed(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._start = time.time()

    def format(self, record: logging.LogRecord) -> str:
        note = "note: " if record.levelno >= logging.WARNING else ""
        return f"[{record.created - self._start:5.0f} s] {note}{record.getMessage()}"


@contextmanager
def showing_progress(verbose: bool) -> Iterator[None]:
    ours, handler = logging.getLogger("imbal_spark"), logging.StreamHandler(stderr())
    handler.setFormatter(_Elapsed())
    level, propagate = ours.level, ours.propagate
    ours.addHandler(handler)
    ours.setLevel(logging.INFO)
    ours.propagate = False
    try:
        with warnings.catch_warnings():
            if not verbose:
                warnings.filterwarnings("ignore", module="pyspark")
            yield
    finally:
        ours.removeHandler(handler)
        ours.setLevel(level)
        ours.propagate = propagate
