"""The one place that decides what is materialised, and when it is released."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pyspark.sql import DataFrame

from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.pinning.caching import cached_while_used
from imbal_spark._spark.pinning.scratch_folders import ScratchCopy, copy_to_scratch, scratch_path
from imbal_spark._spark.pinning.table_versions import at_one_version
from imbal_spark._spark.plans import find_instability
from imbal_spark._spark.table import is_connect
from imbal_spark.errors import UnstableInputError

log = logging.getLogger(__name__)

_vouched: ContextVar[bool] = ContextVar("vouched", default=False)


@contextmanager
def assume_stable(is_stable: bool) -> Iterator[None]:
    """Inside the block the caller knows better than the plan: an input is at worst costly to read, never unstable."""
    token = _vouched.set(is_stable)
    try:
        yield
    finally:
        _vouched.reset(token)


@translate_errors()
def pin(df: DataFrame, *, always: bool = False) -> DataFrame:
    """A DataFrame with the rows of `df` that reads the same every time.

    An input that may change is copied. With `always`, which is for inputs that are costly to read, a stable one is
    cached where Spark allows. Either is freed once no DataFrame refers to it, or at the end of the `scratch` block.
    """
    reason = find_instability(df)
    if reason is None:
        df = at_one_version(df)
        if not always:
            return df
    else:
        log.info("Keeping a copy of the input, which may differ between reads because of %s", reason)

    if (copy := copy_to_scratch(df)) is not None:
        return copy
    if reason is None or _vouched.get():
        return cached_while_used(df)
    # A cache would not do: Spark would rebuild a lost part of it in silence, with other rows.
    if (copy := _if_allowed(_local_checkpoint, df)) is not None:
        copy.count()
        return copy
    raise UnstableInputError(
        f"The input may differ between reads because of {reason}, and this Spark cannot keep a copy. Work inside "
        "`with imbal_spark.scratch(path):`, or write it to Parquet or a table and pass what you read back."
    )


def input_changed_error() -> UnstableInputError:
    return UnstableInputError(
        "The input gave other rows when it was read again. Write it to Parquet or a table, and pass what you read back."
    )


class CheckpointChain:
    """Keeps the last two of a chain of repeatable DataFrames. Where nothing can be kept, they are recomputed.

    Under Connect they are local checkpoints, as on serverless compute releasing a cache breaks what was made from it.
    `SparkPool` rebuilds those if an executor is lost.
    """

    def __init__(self) -> None:
        self._scratch_path = scratch_path()
        self._releases: list[Callable[[], object]] = []

    def keep(self, df: DataFrame) -> DataFrame:
        self._release(keep_last=1)
        if self._scratch_path is not None:
            copy = ScratchCopy.under(df.sparkSession, self._scratch_path)
            self._releases.append(copy.empty)
            return copy.write(df)
        if is_connect(df):
            kept = _if_allowed(_local_checkpoint, df)
        elif (kept := _if_allowed(lambda rows: rows.persist(), df)) is not None:
            self._releases.append(kept.unpersist)
        return df if kept is None else kept

    def close(self) -> None:
        self._release(keep_last=0)

    def _release(self, keep_last: int) -> None:
        while len(self._releases) > keep_last:
            release = self._releases.pop(0)
            release()


def _local_checkpoint(df: DataFrame) -> DataFrame:
    return df.localCheckpoint(eager=False)


def _if_allowed(keep: Callable[[DataFrame], DataFrame], df: DataFrame) -> DataFrame | None:
    """`keep(df)`, or None where the platform refuses to keep anything.

    Even a lazy checkpoint runs the shuffles below it, so an error may be the input's own. Platforms refuse with all
    kinds of errors, and only trying a DataFrame that cannot fail tells the two apart.
    """
    try:
        return keep(df)
    except Exception:
        try:
            keep(df.sparkSession.range(0)).unpersist()
        except Exception as refusal:
            log.debug("Spark keeps no copy: %s", refusal)
            return None
        raise
