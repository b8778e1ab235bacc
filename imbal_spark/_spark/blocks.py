"""A pool of rows that stays on the executors, packed in blocks."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, TypeVar

import pandas as pd
from pyspark.sql import DataFrame

from imbal_spark._kernels.arrays import gathered
from imbal_spark._spark.pinning import Relay
from imbal_spark._spark.udfs import as_pickle, collect_pickles, portable

T = TypeVar("T")

_SCHEMA = "data binary"
_FAN_IN = 8


def pack(df: DataFrame, to_block: Callable[[pd.DataFrame], Any], rows: int = 1) -> DataFrame:
    """A block for each batch, or for batches with that many rows together."""

    def run(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return (as_pickle(to_block(pd.concat(held))) for held in gathered(batches, len, rows))

    return df.mapInPandas(portable(run), _SCHEMA)


def unpack(batches: Iterable[pd.DataFrame]) -> Iterator[Any]:
    return (pickle.loads(block) for batch in batches for block in batch["data"])


class SparkPool:
    """Changes wait until the next look, and are then made and kept in one pass."""

    def __init__(self, blocks: DataFrame, relay: Relay) -> None:
        self._blocks, self._relay = blocks, relay
        self._changes: list[Callable[[Any], Any]] = []
        self._count = 0

    def update(self, change: Callable[[Any], Any]) -> None:
        self._changes.append(change)

    def gather(self, look: Callable[[Any], T]) -> list[T]:
        looks = self._changed(look) if self._changes else _mapped(self._blocks, look)
        results = collect_pickles(looks)
        self._count = len(results)
        return results

    def reduce(self, look: Callable[[Any], T], merge: Callable[[T, T], T]) -> T:
        """No task, nor the driver, gets more than a few of the results."""
        if self._changes:
            self._changed(lambda block: None)
        results, parts = _mapped(self._blocks, look, merge), self._count
        while parts > _FAN_IN:
            parts = -(-parts // _FAN_IN)
            results = _mapped(results.repartition(parts), lambda result: result, merge)
        return reduce(merge, collect_pickles(results))

    def _changed(self, look: Callable[[Any], Any]) -> DataFrame:
        """Each look is kept beside its block, so that the blocks need not go through Python again to give it."""
        changes, self._changes = self._changes, []

        def run(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for block in unpack(batches):
                changed = reduce(lambda value, change: change(value), changes, block)
                yield as_pickle(changed).assign(look=[pickle.dumps(look(changed))])

        kept = self._relay.keep(self._blocks.mapInPandas(portable(run), f"{_SCHEMA}, look binary"))
        self._blocks = kept.select("data")
        return kept.select("look")


def _mapped(blocks: DataFrame, look: Callable[[Any], Any], merge: Callable[[Any, Any], Any] | None = None) -> DataFrame:
    def run(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        values = map(look, unpack(batches))
        for value in values:
            yield as_pickle(reduce(merge, values, value) if merge else value)

    return blocks.mapInPandas(portable(run), _SCHEMA)
