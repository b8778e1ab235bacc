"""A pool of rows that stays on the executors, packed in blocks."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import Any, TypeVar

import pandas as pd
from pyspark import cloudpickle
from pyspark.sql import DataFrame

from imbal_spark._spark.failures import LostCopyError, translate_errors
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.table import is_connect
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import batch_by_size

log = logging.getLogger(__name__)

T = TypeVar("T")

_SCHEMA = "data binary"
_FAN_IN = 8
_REBUILDS = 3
"""As often as Spark itself tries a failed task again."""


def pack_blocks(df: DataFrame, to_block: Callable[[pd.DataFrame], Any], rows: int = 1) -> DataFrame:
    """A block for each batch, or for batches with that many rows together."""

    def run(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return (pickled_row(to_block(pd.concat(held))) for held in batch_by_size(batches, len, rows))

    return df.mapInPandas(wrap_udf(run), _SCHEMA)


def unpack_blocks(batches: Iterable[pd.DataFrame]) -> Iterator[Any]:
    return (pickle.loads(block) for batch in batches for block in batch["data"])


class SparkPool:
    """Changes wait until the next look, and are then made and kept in one pass.

    With `keep_source` the unchanged blocks are kept too, for a caller that looks at them before its first change.
    """

    def __init__(self, source: DataFrame, relay: CheckpointChain, *, keep_source: bool = False) -> None:
        self._source = source
        self._relay = relay
        self._blocks = source
        self._must_keep = keep_source
        self._pending: list[Callable[[Any], Any]] = []
        self._history: list[bytes] | None = [] if is_connect(source) else None
        """The changes so far, pickled when they were made. None if they are too large, or Spark itself has them."""
        self._count = 0

    def update(self, change: Callable[[Any], Any]) -> None:
        self._pending.append(change)

    def gather(self, look: Callable[[Any], T]) -> list[T]:
        results = self._collect(lambda: self._changed(look) if self._pending else _mapped(self._kept(), look))
        self._count = len(results)
        return results

    def reduce(self, look: Callable[[Any], T], merge: Callable[[T, T], T]) -> T:
        """No task, nor the driver, gets more than a few of the results."""

        def merged_looks() -> DataFrame:
            if self._pending:
                self._changed(lambda block: None)
            results = _mapped(self._kept(), look, merge)
            parts = self._count
            while parts > _FAN_IN:
                parts = -(-parts // _FAN_IN)
                results = _mapped(results.repartition(parts), lambda result: result, merge)
            return results

        return reduce(merge, self._collect(merged_looks))

    def _collect(self, query: Callable[[], DataFrame]) -> list[Any]:
        """Spark cannot rebuild a local checkpoint, so after a loss the pool makes all its changes again."""
        for _ in range(_REBUILDS):
            try:
                return collect_pickles(query())
            except LostCopyError:
                if self._history is None:
                    raise
                log.warning("An executor was lost. Making its rows again")
                self._blocks = _replayed(self._source, self._history)
                self._must_keep = True
        return collect_pickles(query())

    def _kept(self) -> DataFrame:
        if self._must_keep:
            self._blocks = self._keep(self._blocks)
        return self._blocks

    def _keep(self, blocks: DataFrame) -> DataFrame:
        self._must_keep = False
        with translate_errors():
            return self._relay.keep(blocks)

    def _changed(self, look: Callable[[Any], Any]) -> DataFrame:
        """Each look is kept beside its block, so that the blocks need not go through Python again to give it."""
        changes = self._pending
        self._pending = []
        if self._history is not None:
            self._history.append(cloudpickle.dumps(changes))
            if sum(map(len, self._history)) > limits.POOL_HISTORY_BYTES:
                self._history = None

        def run(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for block in unpack_blocks(batches):
                changed = _apply(changes, block)
                yield pickled_row(changed).assign(look=[pickle.dumps(look(changed))])

        kept = self._keep(self._blocks.mapInPandas(wrap_udf(run), f"{_SCHEMA}, look binary"))
        self._blocks = kept.select("data")
        return kept.select("look")


def _apply(changes: Iterable[Callable[[Any], Any]], block: Any) -> Any:
    for change in changes:
        block = change(block)
    return block


def _replayed(source: DataFrame, history: Sequence[bytes]) -> DataFrame:
    return _mapped(source, lambda block: _apply(chain.from_iterable(map(pickle.loads, history)), block))


def _mapped(blocks: DataFrame, look: Callable[[Any], Any], merge: Callable[[Any, Any], Any] | None = None) -> DataFrame:
    def run(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        values = map(look, unpack_blocks(batches))
        for value in values:
            yield pickled_row(reduce(merge, values, value) if merge else value)

    return blocks.mapInPandas(wrap_udf(run), _SCHEMA)
