"""Spark's exceptions, turned into this package's own errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyspark.errors import PySparkException

from imbal_spark import errors
from imbal_spark._spark.pinning.scratch_folders import is_about_an_emptied_copy

SPARK_ERRORS: tuple[type[Exception], ...] = (PySparkException,)
with suppress(ImportError):  # a client for Connect alone has no py4j
    from py4j.protocol import Py4JJavaError

    SPARK_ERRORS += (Py4JJavaError,)

_OURS = re.compile(r"imbal_spark\.errors\.(\w+): (.+)")


_ABSENT = re.compile(r"ImportError: (The executors cannot import .+)")


_LOST_CHECKPOINT = re.compile(r"Checkpoint block rdd_\w+ not found")


class LostCopyError(errors.UnstableInputError):
    """A local checkpoint was lost with its executor."""


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise our own errors again when they come from an executor, and explain a copy that is gone.

    It also serves as a decorator, `@plain_errors()`.
    """
    try:
        yield
    except SPARK_ERRORS as error:
        if found := _OURS.search(str(error)):
            raise getattr(errors, found[1])(found[2].strip()) from None
        if found := _ABSENT.search(str(error)):
            raise errors.MissingSparkError(found[1].strip()) from None
        if _LOST_CHECKPOINT.search(str(error)):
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
    """The one line of a stack of Java or Python traces that says what went wrong."""
    text = str(error).strip()
    causes = re.findall(r"^(?:Caused by: |: )?[\w.$]+(?:Exception|Error): (.+)$", text, re.MULTILINE)
    return (causes[-1] if causes else text.partition("\n")[0]).strip().rstrip(".")[:600] + "."
