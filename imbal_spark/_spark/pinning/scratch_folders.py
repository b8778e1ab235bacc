"""`scratch` blocks: which of them a thread is in, and the life of the copies that are made in them."""

import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.pinning.parquet_copies import copy_to_parquet

_FOLDER_SUFFIX = "-valid-until-the-scratch-block-ends"
"""Spark's error for a file that it cannot read gives the path, so the path gives the cause."""
_FAILED_READ = re.compile(r"FILE_NOT_EXIST|FileNotFound|is not a Parquet file")


@dataclass(frozen=True)
class ScratchCopy:
    """A folder that holds one DataFrame."""

    spark: SparkSession
    path: str

    @classmethod
    def under(cls, spark: SparkSession, parent: str) -> "ScratchCopy":
        return cls(spark, f"{parent}/imbal-spark-{uuid.uuid4().hex[:12]}{_FOLDER_SUFFIX}")

    def write(self, df: DataFrame) -> DataFrame:
        return copy_to_parquet(df, self.path)

    def empty(self) -> None:
        """The DataFrame API cannot delete a folder, but it can replace one.

        What replaces it is no Parquet file. So a later read fails even where Spark lists the folder again, as Connect
        does at each action and classic Spark does for a cached result.
        """
        note = "'This temporary copy was emptied. Its folder may be deleted.'"
        self.spark.range(0, 1, 1, 1).selectExpr(note).write.mode("overwrite").text(self.path)


@dataclass(eq=False)
class _Block:
    path: str
    earlier_threads: frozenset[threading.Thread]
    copies: list[ScratchCopy] = field(default_factory=list)


_own_block: ContextVar[_Block | None] = ContextVar("scratch", default=None)
_open_blocks: list[_Block] = []
_lock = threading.Lock()


@contextmanager
def scratch(path: str) -> Iterator[None]:
    """Inside the block, keep any copies as Parquet under `path`, which all executors must reach.

    Such copies outlive a lost executor, and work where Spark can cache nothing. The block also covers the threads that
    start while it is open, such as CrossValidator's. Its copies are emptied at its end, and reading a result that
    needs one is then an error. So use or write the results inside it.
    """
    block = _Block(str(path).rstrip("/"), frozenset(threading.enumerate()))
    token = _own_block.set(block)
    with _lock:
        _open_blocks.append(block)
    try:
        yield
    finally:
        _own_block.reset(token)
        _close(block)


def scratch_path() -> str | None:
    """The folder of the block that this thread is in, if any."""
    with _lock:
        blocks = _blocks_around_this_thread()
    return blocks[-1].path if blocks else None


def copy_to_scratch(df: DataFrame) -> DataFrame | None:
    """A copy that lasts until the end of the block, or None outside a block."""
    with _lock:
        blocks = _blocks_around_this_thread()
        if not blocks:
            return None
        copy = ScratchCopy.under(df.sparkSession, blocks[-1].path)
        for block in blocks:
            block.copies.append(copy)
    return copy.write(df)


def is_about_an_emptied_copy(error: Exception) -> bool:
    return _FOLDER_SUFFIX in str(error) and bool(_FAILED_READ.search(str(error)))


def _blocks_around_this_thread() -> list[_Block]:
    """Python does not tell which thread started this one, so it belongs to every block that is older than it."""
    own = _own_block.get()
    if own is not None and own in _open_blocks:
        return [own]
    return [block for block in _open_blocks if threading.current_thread() not in block.earlier_threads]


def _close(block: _Block) -> None:
    with _lock:
        _open_blocks.remove(block)
        still_needed = {copy.path for other in _open_blocks for copy in other.copies}
    # The stack goes on to the other copies if one cannot be emptied.
    with ExitStack() as stack:
        for copy in block.copies:
            if copy.path not in still_needed:
                stack.callback(copy.empty)
