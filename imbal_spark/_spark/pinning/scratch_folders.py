"""`scratch` blocks: which of them a thread is in, and the life of the copies that are made in them.

A thread that has opened a block is in that block. Threads that it starts, such as CrossValidator's, should be in it
too. But they do not inherit context variables, and Python does not tell who started a thread. So a thread without a
block of its own counts as being in every open block that is older than the thread. Its copies go to the folder of the
newest, and last until all of those blocks have ended.
"""

import os
import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.pinning.parquet_copies import copy_to_parquet
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError

_FOLDER_SUFFIX = "-valid-until-the-scratch-block-ends"
"""Spark's error for a file that it cannot read shows the path. With this ending, the path explains the error."""

_FOLDER_ID_DIGITS = 12
"""Random hexadecimal digits in a folder's name: 48 bits, so that runs which share a parent folder do not collide."""

_FAILED_READ = re.compile(r"FILE_NOT_EXIST|FileNotFound|is not a Parquet file")


@dataclass(frozen=True)
class ScratchCopy:
    """A folder that holds one DataFrame."""

    spark: SparkSession
    path: str

    @classmethod
    def under(cls, spark: SparkSession, parent: str) -> "ScratchCopy":
        """A new folder's name below `parent`. Nothing is written yet."""
        folder_id = uuid.uuid4().hex[:_FOLDER_ID_DIGITS]
        return cls(spark, f"{parent}/imbal-spark-{folder_id}{_FOLDER_SUFFIX}")

    def write(self, df: DataFrame) -> DataFrame:
        """Write the rows, and return a DataFrame that reads them from the folder. One Spark action."""
        return copy_to_parquet(df, self.path)

    def empty(self) -> None:
        """Replace the rows by a short note, since the DataFrame API cannot delete a folder.

        The note is not a Parquet file. So a later read fails, rather than find no rows, even where Spark lists the
        folder again, as Connect does at each action and classic Spark does for a cached result.
        """
        note = "'This temporary copy was emptied. Its folder may be deleted.'"
        self.spark.range(0, 1, numPartitions=1).selectExpr(note).write.mode("overwrite").text(self.path)


@dataclass(eq=False)
class _ScratchBlock:
    """An open `with scratch(path):`. `older_threads` were running when it was opened, and so are not in it."""

    path: str
    older_threads: frozenset[threading.Thread]
    copies: list[ScratchCopy] = field(default_factory=list)


_own_block: ContextVar[_ScratchBlock | None] = ContextVar("scratch", default=None)
"""The innermost block that the current thread opened itself."""

_open_blocks: list[_ScratchBlock] = []
"""The open blocks of all threads, oldest first."""

_lock = threading.Lock()
"""Guards `_open_blocks` and their lists of copies."""


@public_api()
@contextmanager
def scratch(path: str | os.PathLike[str]) -> Iterator[None]:
    """Keep temporary copies as Parquet files in a folder, inside a `with` block.

    An input that may change between reads, such as one with `rand()` or `limit`, is copied before it is sampled or
    split. Some classifiers and neighbour searches also keep rows between their rounds. By default such copies are held
    by the executors. Files survive the loss of an executor, and work where Spark can cache nothing, as on serverless
    compute.

    Parameters
    ----------
    path : str or path-like
        A folder, or its URI, that the driver and all executors can read and write. Each copy gets a new folder in it.

    Returns
    -------
    context manager
        The block also covers the threads that start while it is open, such as those of a `CrossValidator`.

    Notes
    -----
    Each copy costs one Spark action to write, and a small one to empty. An input that is known to be stable, such as a
    scan of files, is not copied.

    The copies are emptied when the block ends, and reading a result that needs one is then an error. So use or write
    your results inside the block. The emptied folders remain, and may be deleted.

    Examples
    --------
    >>> noisy = df.selectExpr("*", "rand() AS noise")
    >>> with im.scratch(folder):
    ...     balanced = im.RandomUnderSampler().fit_resample(noisy)
    ...     print(balanced.count())
    200
    """
    block = _ScratchBlock(_check_path(path), older_threads=frozenset(threading.enumerate()))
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
    """Whether Spark failed to read a copy because its block has ended."""
    text = str(error)
    return _FOLDER_SUFFIX in text and bool(_FAILED_READ.search(text))


def _check_path(path: object) -> str:
    """The path as text, without a slash at its end."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text:
        given = "an empty string" if isinstance(text, str) else type(path).__name__
        raise ParameterError(
            f"scratch needs the path of a folder, not {given}. Name one that all executors can reach, as in "
            '`with imbal_spark.scratch("s3://bucket/tmp"):`.'
        )
    return text.rstrip("/")


def _blocks_around_this_thread() -> list[_ScratchBlock]:
    """The blocks that this thread is in, oldest first. The caller holds the lock."""
    own_block = _own_block.get()
    if own_block is not None and own_block in _open_blocks:
        return [own_block]
    return [block for block in _open_blocks if threading.current_thread() not in block.older_threads]


def _close(block: _ScratchBlock) -> None:
    """Empty the block's copies, except those that another open block shares."""
    with _lock:
        _open_blocks.remove(block)
        still_needed = {copy.path for other in _open_blocks for copy in other.copies}
    # An ExitStack goes on to the other copies if one cannot be emptied.
    with ExitStack() as stack:
        for copy in block.copies:
            if copy.path not in still_needed:
                stack.callback(copy.empty)
