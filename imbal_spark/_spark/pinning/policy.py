"""The one place that decides what is copied, where the copy is kept, and when it is released.

| what is kept                   | in a `scratch` block | elsewhere                                  |
| ------------------------------ | -------------------- | ------------------------------------------ |
| an input that may change       | Parquet files        | a local checkpoint, or else an error       |
| a costly input or result       | Parquet files        | a cache, or else nothing                   |
| a round of an algorithm        | Parquet files        | a cache or a local checkpoint              |

A cache would not do for an input that may change: Spark would silently rebuild a lost part of it, with other rows.
"""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pyspark import StorageLevel
from pyspark.sql import DataFrame

from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.pinning.caching import cached_while_used
from imbal_spark._spark.pinning.scratch_folders import ScratchCopy, copy_to_scratch, scratch_path
from imbal_spark._spark.pinning.table_versions import at_one_version
from imbal_spark._spark.plans import find_instability
from imbal_spark._spark.table import is_connect
from imbal_spark.errors import UnstableInputError

log = logging.getLogger(__name__)

_ROUNDS_PER_CHECKPOINT = 5
"""Plans then grow sixteenfold at most, which Spark hardly notices."""

_is_assumed_stable: ContextVar[bool] = ContextVar("is_assumed_stable", default=False)


@contextmanager
def assume_stable(is_stable: bool) -> Iterator[None]:
    """If `is_stable`, `pin` only caches an input that looks unstable inside the block, and never refuses it.

    It is for a caller that knows more than the plan shows: pyspark.ml's own transformers look like any other UDF.
    """
    token = _is_assumed_stable.set(is_stable)
    try:
        yield
    finally:
        _is_assumed_stable.reset(token)


@translate_errors()
def pin(df: DataFrame, *, always: bool = False) -> DataFrame:
    """A DataFrame with the rows of `df` that reads the same every time.

    An input that may change is copied. With `always`, which is for inputs that are costly to read, a stable one is
    copied too where Spark allows. A copy is freed once no DataFrame refers to it, or at the end of the `scratch` block.
    """
    unstable_step = find_instability(df)
    if unstable_step is None:
        df = at_one_version(df)
        if not always:
            return df
    else:
        log.info("Keeping a copy of the input, which may differ between reads because of %s", unstable_step)

    scratch_copy = copy_to_scratch(df)
    if scratch_copy is not None:
        return scratch_copy
    if unstable_step is None or _is_assumed_stable.get():
        return cached_while_used(df)

    checkpoint = _keep_if_allowed(_local_checkpoint, df)
    if checkpoint is not None:
        checkpoint.count()  # the checkpoint is lazy, and this reads every partition into it
        return checkpoint
    raise UnstableInputError(
        f"The input may differ between reads because of {unstable_step}, and this Spark cannot keep a copy. "
        "Work inside `with imbal_spark.scratch(path):`, or write it to Parquet or a table and pass what you read back."
    )


@translate_errors()
def keep_result(df: DataFrame, owner: DataFrame) -> DataFrame:
    """A copy, where Spark allows one, of a stable result that is costly to compute and will be joined to `owner`."""
    scratch_copy = copy_to_scratch(df)
    return cached_while_used(df, owner) if scratch_copy is None else scratch_copy


def input_changed_error() -> UnstableInputError:
    """The error to raise when two passes over an input disagree, although its plan looked stable."""
    return UnstableInputError(
        "The input gave other rows when it was read again. Write it to Parquet or a table, and pass what you read back."
    )


class CheckpointChain:
    """Keeps the rounds of an iterative algorithm, each a DataFrame that is computed from the one before.

    Only the last two are kept: the newest, and the one that it is made from. They must be stable, because they are
    computed again where the platform can keep nothing.

    Under Connect they are local checkpoints, since on serverless compute releasing a cache breaks the DataFrames that
    were made from it. Spark frees those by itself, and `SparkPool` rebuilds them if an executor is lost.

    A cache's plan holds that of the cache before it. After a shuffle it holds it twice, as first planned and as
    adapted, so plans double with each round. For rounds that `may_shuffle`, a local checkpoint therefore ends each run
    of a few caches.
    """

    def __init__(self, *, may_shuffle: bool = False) -> None:
        self.may_shuffle = may_shuffle
        self._n_rounds = 0
        self._scratch_path = scratch_path()
        self._releases: list[Callable[[], object]] = []
        """For each round that is kept, oldest first, the function that releases it."""

    def keep(self, df: DataFrame) -> DataFrame:
        """Return `df` as a kept round, and release those before the previous one."""
        self._release(keep_last=1)
        if self._scratch_path is not None:
            copy = ScratchCopy.under(df.sparkSession, self._scratch_path)
            self._releases.append(copy.empty)
            return copy.write(df)
        self._n_rounds += 1
        if is_connect(df) or (self.may_shuffle and self._n_rounds % _ROUNDS_PER_CHECKPOINT == 0):
            is_on_disk = self.may_shuffle and not is_connect(df)
            checkpoint = _keep_if_allowed(_local_checkpoint_on_disk if is_on_disk else _local_checkpoint, df)
            return df if checkpoint is None else checkpoint
        cache = _keep_if_allowed(_persist_on_disk if self.may_shuffle else lambda rows: rows.persist(), df)
        if cache is None:
            return df
        self._releases.append(cache.unpersist)
        return cache

    def close(self) -> None:
        """Release every round."""
        self._release(keep_last=0)

    def _release(self, keep_last: int) -> None:
        while len(self._releases) > keep_last:
            release_oldest = self._releases.pop(0)
            release_oldest()


def _persist_on_disk(df: DataFrame) -> DataFrame:
    """It leaves the heap to the shuffles. The operating system still keeps in memory what fits there."""
    return df.persist(StorageLevel.DISK_ONLY)


def _local_checkpoint(df: DataFrame) -> DataFrame:
    return df.localCheckpoint(eager=False)


def _local_checkpoint_on_disk(df: DataFrame) -> DataFrame:
    """For the same reason as `_persist_on_disk`. Spark 3.5 offers no choice, and fills the heap first."""
    if "storageLevel" not in inspect.signature(df.localCheckpoint).parameters:
        return _local_checkpoint(df)
    return df.localCheckpoint(eager=False, storageLevel=StorageLevel.DISK_ONLY)


def _keep_if_allowed(keep: Callable[[DataFrame], DataFrame], df: DataFrame) -> DataFrame | None:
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
