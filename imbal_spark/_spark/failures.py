"""Spark's exceptions, turned into this package's own errors.

An error that is raised on an executor reaches the driver as text inside one of Spark's exceptions. So its cause is
recognised by patterns in that text.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyspark.errors import PySparkException

from imbal_spark import errors
from imbal_spark._spark.pinning.scratch_folders import is_about_an_emptied_copy

SPARK_ERRORS: tuple[type[Exception], ...] = (PySparkException,)
"""What a call to Spark may raise, for use in an `except` clause."""
with suppress(ImportError):  # a client for Connect alone has no py4j
    from py4j.protocol import Py4JJavaError

    SPARK_ERRORS += (Py4JJavaError,)

_OWN_ERROR = re.compile(r"imbal_spark\.errors\.(?P<class_name>\w+): (?P<message>.+)")

_MISSING_PACKAGE = re.compile(r"ImportError: (?P<message>The executors cannot import .+)")
"""The error that `udfs.wrap_udf` raises."""

_LOST_CHECKPOINT = re.compile(r"Checkpoint block rdd_\w+ not found")

_EXCEPTION_LINE = re.compile(r"^(?:Caused by: |: )?[\w.$]+(?:Exception|Error): (.+)$", re.MULTILINE)
"""A line of a Java or Python stack trace that names an exception. The group is its message."""

_MAX_CAUSE_CHARACTERS = 600
"""Spark's messages may quote a whole query plan. This leaves room for a few sentences and a long path."""


class LostCopyError(errors.UnstableInputError):
    """A local checkpoint was lost with its executor."""


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise this package's errors again when they come from an executor, and explain a copy that is gone.

    Other errors pass unchanged. It also serves as a decorator: `@translate_errors()`.
    """
    try:
        yield
    except SPARK_ERRORS as error:
        text = str(error)
        if own_error := _OWN_ERROR.search(text):
            error_class = getattr(errors, own_error["class_name"])
            raise error_class(own_error["message"].strip()) from None
        if missing_package := _MISSING_PACKAGE.search(text):
            raise errors.MissingSparkError(missing_package["message"].strip()) from None
        if _LOST_CHECKPOINT.search(text):
            raise LostCopyError(
                "An executor was lost, and with it a part of the copy that keeps the input the same between reads. "
                "Start again inside `with imbal_spark.scratch(path):`, or with --scratch, where copies are files."
            ) from error
        if is_about_an_emptied_copy(error):
            raise errors.StorageError(
                "The input was made inside `with imbal_spark.scratch(path):`, and its copy was emptied when that block "
                "ended. Use it inside the block, or write it to Parquet or a table there."
            ) from error
        raise


def root_cause(error: Exception) -> str:
    """What went wrong, as one sentence: the message of the innermost exception in a stack trace, or its first line."""
    text = str(error).strip()
    messages = _EXCEPTION_LINE.findall(text)
    cause = messages[-1] if messages else text.partition("\n")[0]
    return cause.strip().rstrip(".")[:_MAX_CAUSE_CHARACTERS] + "."
