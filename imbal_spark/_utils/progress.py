"""Printing this package's log while long work runs."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

PACKAGE_LOGGER = "imbal_spark"


class _ElapsedTimeFormatter(logging.Formatter):
    """Starts each message with the seconds since the work began, and calls a warning a note."""

    def __init__(self) -> None:
        super().__init__()
        self._start = time.time()

    def format(self, record: logging.LogRecord) -> str:
        seconds = record.created - self._start
        prefix = "note: " if record.levelno >= logging.WARNING else ""
        return f"[{seconds:5.0f} s] {prefix}{record.getMessage()}"


@contextmanager
def printing_log(stream: Any) -> Iterator[None]:
    """Print progress and notes to the stream inside the block."""
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_ElapsedTimeFormatter())
    logger = logging.getLogger(PACKAGE_LOGGER)
    earlier_level = logger.level
    earlier_propagate = logger.propagate

    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # A notebook's own handler would print each message again.
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(earlier_level)
        logger.propagate = earlier_propagate
