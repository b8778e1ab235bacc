"""Bringing training rows to the tasks that fit members. No estimator is fitted on the driver.

It takes two steps in one Spark action. `deal_rows` turns rows into arrays where they lie, and says which members get
which. `fit_groups` then gives each member's rows to one task. Only the rows that are dealt are shuffled.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from imbal_spark._features.binding import BoundEncoder
from imbal_spark._features.statistics import N_FOLD_BLOCKS, NO_BLOCK
from imbal_spark._learning.rows import RowBlock
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.broadcast import PAYLOAD, Batches, broadcast_to_udf
from imbal_spark._spark.frames import count_tasks
from imbal_spark._spark.spark_pool import unpack_blocks
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import batch_by_size

T = TypeVar("T")

FULL_RUN = -1
"""The run that holds no fold out. No fold has this number."""

VALIDATION_FOLD = 1000
"""A fold whose labels must not reach any feature, as its rows will pick the threshold. No plan has so many folds."""

_VALUES_BESIDE_FEATURES = 4
"""An allowance for the key, label, weight and fold that each row brings to a task."""

_BLOCKS_PER_MEMBER = 8
"""A block has an eighth of the rows that a member may hold, which leaves a task room for the copies that it makes."""

_PARTITIONS_PER_TASK = 4
"""Groups go to partitions by hash. With spare partitions, fewer of them wait for each other in the same one."""


@dataclass(frozen=True)
class RowDecoder:
    """Turns a batch of an encoder's columns, `KEY`, `class_index`, `weight` and `fold` into arrays."""

    encoder: BoundEncoder
    majority_index: int
    infinity_is_missing: bool = False

    @property
    def max_member_rows(self) -> int:
        return count_member_rows(self.encoder.encoder.row_values)

    def decode(self, frame: pd.DataFrame, held_out: int = NO_BLOCK) -> RowBlock:
        return RowBlock.of(
            keys=frame[KEY].to_numpy(),
            x=self.encoder.matrix(frame, infinity_is_missing=self.infinity_is_missing, held_out=held_out),
            class_index=frame["class_index"].to_numpy(np.int64),
            weight=frame["weight"].to_numpy(),
            fold=frame["fold"].to_numpy(),
            majority_index=self.majority_index,
        )


@dataclass(frozen=True)
class Batch:
    """Some training rows in a task, as they came from Spark and as arrays."""

    frame: pd.DataFrame
    decoder: RowDecoder

    @cached_property
    def rows(self) -> RowBlock:
        return self.decoder.decode(self.frame)

    def holding_out(self, fold: int, chosen: Any = slice(None)) -> RowBlock:
        """The chosen rows, for a member that holds this fold out. No feature of theirs then has that fold's labels."""
        if fold in (FULL_RUN, VALIDATION_FOLD) or not self.decoder.encoder.encoder.has_statistics_by_fold:
            return self.rows[chosen]
        return self.decoder.decode(self.frame.iloc[chosen], held_out=fold % N_FOLD_BLOCKS)


Deal = Callable[[Batch], Iterable[tuple[int, int, RowBlock]]]
"""Yields a run, a member and the rows that it gets."""


def count_member_rows(row_values: int) -> int:
    """The most rows that one member can be fitted on."""
    return limits.MEMBER_VALUES // (row_values + _VALUES_BESIDE_FEATURES)


def map_row_blocks(
    rows: DataFrame, decoder: RowDecoder, work: Callable[[Batch], pd.DataFrame], schema: str
) -> DataFrame:
    """The results of `work` for each batch of the rows."""
    rows_per_block = max(1, decoder.max_member_rows // _BLOCKS_PER_MEMBER)

    def map_blocks(received: RowDecoder, batches: Batches) -> Iterator[pd.DataFrame]:
        for frames in batch_by_size(batches, len, rows_per_block):
            frame = pd.concat(frames, ignore_index=True).drop(columns=PAYLOAD, errors="ignore")
            result = work(Batch(frame, received))
            if len(result):
                yield result

    # The decoder holds the target statistics, which may be too large for a closure.
    rows, function = broadcast_to_udf(rows, decoder, map_blocks)
    return rows.mapInPandas(wrap_udf(function), schema)


def deal_rows(rows: DataFrame, decoder: RowDecoder, deal: Deal) -> DataFrame:
    """Pickled blocks of rows, each with the `run` and the `member` that `deal` gives it to."""

    def deal_block(batch: Batch) -> pd.DataFrame:
        dealt = [(run, member, pickle.dumps(part)) for run, member, part in deal(batch) if len(part)]
        return pd.DataFrame(dealt, columns=["run", "member", "data"])

    return map_row_blocks(rows, decoder, deal_block, "run long, member long, data binary")


def fit_groups(dealt: DataFrame, fit: Callable[[RowBlock, int, int], T], full_tasks: float) -> dict[Any, T]:
    """Call `fit(rows, run, member)` for each member, and return the results by run and member, in that order.

    The rows are in the order of their keys. `full_tasks` is how many tasks the work would fill. The partitions are set
    by hand, because Spark would put small groups into one task, however long each takes. One Spark action.
    """

    def fit_group(frame: pd.DataFrame) -> pd.DataFrame:
        run = int(frame["run"].iloc[0])
        member = int(frame["member"].iloc[0])
        rows = RowBlock.concatenate(list(unpack_blocks([frame])))
        return pickled_row(((run, member), fit(rows[np.lexsort((rows.fold, rows.keys))], run, member)))

    n_partitions = _PARTITIONS_PER_TASK * count_tasks(dealt.sparkSession, full_tasks, 1)
    groups = dealt.repartition(n_partitions, "run", "member").groupBy("run", "member")
    results = dict(collect_pickles(groups.applyInPandas(wrap_udf(fit_group), "data binary")))
    return {group: results[group] for group in sorted(results)}
