"""A `Pool` whose blocks stay on the executors. `pool` describes the interface and its rules.

The blocks are a DataFrame with one pickled block in each row. `update` and `exchange` only note their change. The
next `gather` or `reduce` makes all noted changes in one query, and keeps the changed blocks in a `CheckpointChain`, so
that later passes start from them. A round of an algorithm thus costs one Spark query, however many came before it.

If an executor is lost, Spark rebuilds its part of a cache, and files lose nothing. But it cannot rebuild a local
checkpoint. Where the chain keeps those, the pool records its changes, and replays them on the source.
"""

import functools
import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

import pandas as pd
from pyspark import cloudpickle
from pyspark.sql import DataFrame

from imbal_spark._spark.failures import LostCopyError, translate_errors
from imbal_spark._spark.messages import read_messages, shuffle_messages
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.pool import Exchange, Message, by_address
from imbal_spark._spark.table import is_connect
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import batch_by_size, ceil_div

log = logging.getLogger(__name__)

ResultT = TypeVar("ResultT")
BlockFunction = Callable[[Any], Any]
Change = BlockFunction | Exchange[Any]
Reader = Callable[[Iterator[pd.DataFrame]], Iterator[Any]]

_BLOCKS_SCHEMA = "data binary"

_FAN_IN = 8
"""The results that one task, or the driver, merges in `reduce`. More would save shuffles, but take more memory."""

_MAX_REBUILDS = 3
"""Lost blocks are rebuilt as often as Spark, by default, tries a failed task again."""


def pack_blocks(df: DataFrame, to_block: Callable[[pd.DataFrame], Any], rows: int = 1) -> DataFrame:
    """Turn the rows into pickled blocks, as a `SparkPool` takes them.

    `to_block` gets successive batches of a partition that together have at least `rows` rows, or all that are left.
    """

    def pack(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for frames in batch_by_size(batches, len, rows):
            yield pickled_row(to_block(pd.concat(frames)))

    return df.mapInPandas(wrap_udf(pack), _BLOCKS_SCHEMA)


def unpack_blocks(batches: Iterable[pd.DataFrame]) -> Iterator[Any]:
    """The blocks in the batches that a UDF gets from the result of `pack_blocks`."""
    for batch in batches:
        for pickled in batch["data"]:
            yield pickle.loads(pickled)


class SparkPool:
    """A `Pool` of the blocks that `pack_blocks` made.

    Parameters
    ----------
    source
        The blocks. They must hold the same rows at every read.
    checkpoints
        Keeps the blocks between passes. The caller closes it when the algorithm has finished.
    keep_source
        Whether to keep the unchanged blocks too, for an algorithm that reads them before its first `update`.
    """

    def __init__(self, source: DataFrame, checkpoints: CheckpointChain, *, keep_source: bool = False) -> None:
        self._source = source
        self._checkpoints = checkpoints
        self._blocks = source
        """The blocks with all changes but the pending ones."""
        self._must_keep_blocks = keep_source
        """Whether `_blocks` should be kept before it is next read as it is."""
        self._pending_changes: list[Change] = []
        self._history: list[bytes] | None = [] if is_connect(source) or checkpoints.may_shuffle else None
        """The pickled changes of each pass so far. It is None where Spark needs none, or once they are too large."""
        self._n_blocks = 0
        """The number of blocks that the last `gather` saw, from which `reduce` plans its merges."""

    def update(self, change: BlockFunction) -> None:
        """Note a change to every block. It runs no Spark job."""
        self._pending_changes.append(change)

    def exchange(self, exchange: Exchange[Any]) -> None:
        """Note an exchange. It runs no Spark job."""
        self._pending_changes.append(exchange)

    def to_rows(self, to_frame: Callable[[Any], pd.DataFrame], schema: str) -> DataFrame:
        """The rows of `to_frame(block)` for each block. Every read of them makes the noted changes anew."""
        return _change_blocks(self._kept_blocks(), self._pending_changes, to_frame, schema)

    def gather(self, summarize: Callable[[Any], ResultT]) -> list[ResultT]:
        """Collect `summarize(block)` for each block."""
        results = self._collect(lambda: self._summaries(summarize))
        self._n_blocks = len(results)
        return results

    def gather_in_task(self, summarize: BlockFunction, finish: Callable[[list[Any]], ResultT]) -> ResultT:
        """Shuffle `summarize(block)` of all blocks to one task, and collect what `finish` makes of them."""

        def finish_partition(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            yield pickled_row(finish(list(unpack_blocks(batches))))

        def finished() -> DataFrame:
            summaries = self._summaries(summarize).repartition(1)
            return summaries.mapInPandas(wrap_udf(finish_partition), _BLOCKS_SCHEMA)

        (result,) = self._collect(finished)
        return result

    def reduce(self, summarize: Callable[[Any], ResultT], merge: Callable[[ResultT, ResultT], ResultT]) -> ResultT:
        """Merge `summarize(block)` of all blocks: first within each partition, and then in a tree.

        The tree needs the number of blocks from an earlier `gather`. Without one, the driver merges all partitions.
        """

        def merged_summaries() -> DataFrame:
            if self._pending_changes:
                results = _reduce_partitions(self._apply_pending_changes(summarize), lambda result: result, merge)
            else:
                results = _reduce_partitions(self._kept_blocks(), summarize, merge)
            n_results = self._n_blocks
            while n_results > _FAN_IN:
                n_results = ceil_div(n_results, _FAN_IN)
                results = _reduce_partitions(results.repartition(n_results), lambda result: result, merge)
            return results

        return functools.reduce(merge, self._collect(merged_summaries))

    def _summaries(self, summarize: BlockFunction) -> DataFrame:
        if self._pending_changes:
            return self._apply_pending_changes(summarize)
        return _map_blocks(self._kept_blocks(), summarize)

    def _collect(self, make_query: Callable[[], DataFrame]) -> list[Any]:
        """Collect a query's results. If kept blocks were lost, rebuild them from the source and make the query anew."""
        for _ in range(_MAX_REBUILDS):
            try:
                return collect_pickles(make_query())
            except LostCopyError:
                if self._history is None:
                    raise
                log.warning("An executor was lost. Making its rows again")
                self._blocks = _replay(self._source, self._history)
                self._must_keep_blocks = True
        return collect_pickles(make_query())

    def _kept_blocks(self) -> DataFrame:
        if self._must_keep_blocks:
            self._blocks = self._keep(self._blocks)
        return self._blocks

    def _keep(self, blocks: DataFrame) -> DataFrame:
        self._must_keep_blocks = False
        with translate_errors():
            return self._checkpoints.keep(blocks)

    def _apply_pending_changes(self, summarize: BlockFunction) -> DataFrame:
        """Change the blocks and keep them, and return the summary of each.

        A summary is kept beside its block, so that the block need not pass through Python a second time to give it.
        """
        changes = self._pending_changes
        self._pending_changes = []
        self._record(changes)

        def with_summary(block: Any) -> pd.DataFrame:
            return pickled_row(block).assign(summary=[pickle.dumps(summarize(block))])

        kept = self._keep(_change_blocks(self._blocks, changes, with_summary, f"{_BLOCKS_SCHEMA}, summary binary"))
        self._blocks = kept.select("data")
        return kept.selectExpr("summary AS data")

    def _record(self, changes: list[Change]) -> None:
        """Add the changes of one pass to the history, or give the history up if it no longer fits in a plan."""
        if self._history is None:
            return
        self._history.append(cloudpickle.dumps(changes))
        if sum(map(len, self._history)) > limits.POOL_HISTORY_BYTES:
            self._history = None


def _change_blocks(
    blocks: DataFrame, changes: Sequence[Change], to_frame: Callable[[Any], pd.DataFrame], schema: str
) -> DataFrame:
    """The rows of `to_frame(block)` after these changes. All changes between two shuffles share one UDF."""
    read: Reader = unpack_blocks
    steps: list[BlockFunction] = []
    for change in changes:
        if isinstance(change, Exchange):
            blocks = _shuffle(blocks, read, [*steps, change.send], change.n_addresses)
            if change.relay:
                blocks = _shuffle(blocks, _read_inboxes, [change.relay], change.n_addresses)
            read = _read_inboxes
            steps = [change.receive]
        else:
            steps.append(change)

    def change_blocks(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return _run_steps(read(batches), [*steps, to_frame])

    return blocks.mapInPandas(wrap_udf(change_blocks), schema)


def _shuffle(df: DataFrame, read: Reader, steps: Sequence[BlockFunction], n_addresses: int) -> DataFrame:
    """Deliver the messages that the last of the steps sends."""
    return shuffle_messages(df, lambda batches: chain.from_iterable(_run_steps(read(batches), steps)), n_addresses)


def _read_inboxes(batches: Iterator[pd.DataFrame]) -> Iterator[Iterator[Message]]:
    return by_address(read_messages(batches))


def _run_steps(values: Iterator[Any], steps: Sequence[BlockFunction]) -> Iterator[Any]:
    for value in values:
        for step in steps:
            value = step(value)
        yield value


def _replay(source: DataFrame, history: Sequence[bytes]) -> DataFrame:
    """The blocks of `source` after all the changes in the history."""
    changes = [change for pickled_changes in history for change in pickle.loads(pickled_changes)]
    return _change_blocks(source, changes, pickled_row, _BLOCKS_SCHEMA)


def _map_blocks(blocks: DataFrame, function: BlockFunction) -> DataFrame:
    """A row with the pickled `function(block)` for each block."""
    return _change_blocks(blocks, [function], pickled_row, _BLOCKS_SCHEMA)


def _reduce_partitions(blocks: DataFrame, summarize: BlockFunction, merge: Callable[[Any, Any], Any]) -> DataFrame:
    """A row with the pickled, merged summaries of each partition that has blocks."""

    def reduce_partition(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        summaries = map(summarize, unpack_blocks(batches))
        first_if_any = list(islice(summaries, 1))
        if first_if_any:
            yield pickled_row(functools.reduce(merge, summaries, first_if_any[0]))

    return blocks.mapInPandas(wrap_udf(reduce_partition), _BLOCKS_SCHEMA)
