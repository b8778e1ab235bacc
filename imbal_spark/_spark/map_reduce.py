"""Aggregation in NumPy, for narrow columns with so many distinct values that Spark's own is slow.

Both functions run one Spark action. An input of few `rows` is aggregated on the driver, without Python workers.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._spark.array_udfs import Block, columns_of, map_arrays
from imbal_spark._spark.frames import count_tasks, to_pandas
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, batch_by_size, run_starts

_BLOCK_ROWS = 1 << 21
_LINES_PER_TASK = 3_000_000
_RANGES_PER_TASK = 4
_LIST_BITS = 16


class Aggregation(Protocol):
    def split(self, block: Block) -> np.ndarray:
        """Records that sum a block of rows up."""

    def merge(self, lines: np.ndarray) -> Mapping[str, Any]:
        """The result's columns, from all the records that belong together, and maybe more."""


def split_then_shuffle(
    df: DataFrame, rows: int | None, aggregation: Aggregation, range_of: Callable[[np.ndarray], Ints], schema: str
) -> pd.DataFrame:
    """For records that are far fewer than the rows. They are in the order of `range_of`, and merged by it."""
    if rows is not None and rows <= limits.DRIVER_AGGREGATION_ROWS:
        return _on_driver(df, aggregation)
    record = aggregation.split({name: np.empty(0) for name in df.columns}).dtype

    def split(pieces: Iterator[Block]) -> Iterator[Block]:
        for lines in map(aggregation.split, _blocks(pieces)):
            ranges = range_of(lines)
            first = run_starts(ranges)
            yield {"range": ranges[first], "lines": [part.tobytes() for part in np.split(lines, first[1:])]}

    def merge(parts: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(aggregation.merge(np.frombuffer(b"".join(parts["lines"]), record)))

    return to_pandas(
        map_arrays(df, split, "range bigint, lines binary").groupBy("range").applyInPandas(wrap_udf(merge), schema)
    )


def shuffle_then_split(
    df: DataFrame, rows: int, aggregation: Aggregation, schema: str, shrink: Callable[[DataFrame], DataFrame]
) -> pd.DataFrame:
    """For rows that belong together by their column `hash`. `shrink` sums many tasks' results up in Spark.

    Rows enter Python in lists, which Spark hands over faster than single rows.
    """
    if rows <= limits.DRIVER_AGGREGATION_ROWS:
        return _on_driver(df, aggregation)
    names, tasks = df.columns, count_tasks(df.sparkSession, rows, _LINES_PER_TASK)

    def aggregate(batches: Iterator[Block]) -> Iterator[Block]:
        lists = (dict(zip(batch, row, strict=True)) for batch in batches for row in zip(*batch.values(), strict=True))
        if lines := [aggregation.split(block) for block in _blocks(lists)]:
            yield aggregation.merge(np.concatenate(lines))

    shuffled = df.selectExpr("*", f"pmod(hash, {tasks * _RANGES_PER_TASK}) AS range").repartition(tasks, "range")
    # The position bounds a list even if one hash stands for every row. It is taken after the shuffle: a task that is
    # run again may number its rows otherwise, and would then send them to other tasks.
    numbered = shuffled.selectExpr("*", f"shiftright(monotonically_increasing_id(), {_LIST_BITS}) AS position")
    packed = numbered.groupBy("range", "position").agg(*(F.collect_list(name).alias(name) for name in names))
    merged = map_arrays(packed.select(*names), aggregate, schema)
    return to_pandas(shrink(merged) if tasks > 8 else merged)


def _on_driver(df: DataFrame, aggregation: Aggregation) -> pd.DataFrame:
    return pd.DataFrame(aggregation.merge(aggregation.split(columns_of(to_pandas(df)))))


def _blocks(pieces: Iterable[Block]) -> Iterator[Block]:
    for held in batch_by_size(pieces, lambda piece: len(next(iter(piece.values()))), _BLOCK_ROWS):
        yield {name: np.concatenate([piece[name] for piece in held]) for name in held[0]}
