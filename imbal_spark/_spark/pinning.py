"""The one place that decides what is materialised, and when it is released."""

import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.plans import instability
from imbal_spark._spark.table import is_connect
from imbal_spark.errors import UnstableInputError

log = logging.getLogger(__name__)

_REMEDY = (
    "Work inside `with imbal_spark.scratch(path):`, or write it to Parquet or a table and pass what you read back."
)


@dataclass
class _Scratch:
    path: str
    copies: list[tuple[SparkSession, str]] = field(default_factory=list)

    def write(self, df: DataFrame) -> DataFrame:
        spark, path = df.sparkSession, f"{self.path}/imbal-spark-{uuid.uuid4().hex[:12]}"
        self.copies.append((spark, path))
        df.write.parquet(path)
        return spark.read.schema(df.schema).parquet(path)

    def release(self, keep_last: int = 0) -> None:
        """The DataFrame API cannot delete a folder, but it can replace one with an empty one."""
        while len(self.copies) > keep_last:
            spark, path = self.copies.pop(0)
            spark.range(0, 0, 1, 1).write.parquet(path, mode="overwrite")


_scratch: ContextVar[_Scratch | None] = ContextVar("scratch", default=None)
_vouched: ContextVar[bool] = ContextVar("vouched", default=False)


@contextmanager
def scratch(path: str) -> Iterator[None]:
    """Inside the block, keep any copies as Parquet under `path`, which all executors must reach.

    Such copies outlive a lost executor, and work where Spark can cache nothing. They are emptied at the end of the
    block, so use the results inside it.
    """
    folder = _Scratch(str(path).rstrip("/"))
    token = _scratch.set(folder)
    try:
        yield
    finally:
        _scratch.reset(token)
        folder.release()


@contextmanager
def vouched_for(is_stable: bool) -> Iterator[None]:
    """Inside the block the caller knows better than the plan, so an input that cannot be copied is used as it is."""
    token = _vouched.set(is_stable)
    try:
        yield
    finally:
        _vouched.reset(token)


def pinned(df: DataFrame, *, always: bool = False) -> DataFrame:
    """`df`, or a copy if it may read differently each time; or `always`, if it is costly to read and Spark allows.

    Spark frees a copy on the executors once no DataFrame refers to it.
    """
    reason = instability(df)
    if reason is None and not always:
        return df
    if reason:
        log.info("Keeping a copy of the input, which may differ between reads because of %s", reason)
    if folder := _scratch.get():
        return folder.write(df)
    if (copy := _if_allowed(lambda: df.localCheckpoint(eager=False))) is not None:
        copy.count()
        return copy
    if reason and not _vouched.get():
        raise UnstableInputError(
            f"The input may differ between reads because of {reason}, and this Spark cannot keep a copy. {_REMEDY}"
        )
    return df


def changed() -> UnstableInputError:
    return UnstableInputError(
        "The input gave other rows when it was read again. Write it to Parquet or a table, and pass what you read back."
    )


class Relay:
    """Keeps the last two of a chain of repeatable DataFrames. Where nothing can be kept, they are recomputed."""

    def __init__(self) -> None:
        self._cached: list[DataFrame] = []
        self._folder = _Scratch(outer.path) if (outer := _scratch.get()) else None

    def keep(self, df: DataFrame) -> DataFrame:
        self._release(keep_last=1)
        if self._folder:
            return self._folder.write(df)
        # A cache can be rebuilt after an executor is lost, but on serverless compute releasing it breaks its children.
        kept = _if_allowed((lambda: df.localCheckpoint(eager=False)) if is_connect(df) else df.persist)
        if kept is not None and not is_connect(df):
            self._cached.append(kept)
        return df if kept is None else kept

    def close(self) -> None:
        self._release(keep_last=0)

    def _release(self, keep_last: int) -> None:
        if self._folder:
            self._folder.release(keep_last)
        while len(self._cached) > keep_last:
            self._cached.pop(0).unpersist()


def _if_allowed(keep: Callable[[], DataFrame]) -> DataFrame | None:
    """None where the platform refuses. Platforms raise all kinds of errors for that, and a real one recurs anyway."""
    try:
        return keep()
    except Exception as error:
        log.debug("Spark keeps no copy: %s", error)
        return None
