"""Aggregation in NumPy, for narrow columns with so many distinct values that Spark's own aggregation is slow.

An `Aggregation` has two steps: `summarize` turns a block of rows into records, and `merge` combines records. The two
functions here differ in where the shuffle stands:

- `summarize_then_shuffle` summarises first, and shuffles the records. It suits far fewer records than rows.
- `shuffle_then_summarize` shuffles the rows first. It suits an aggregation that must see all rows with one hash in one
  task.

Each runs one Spark action. A small input is collected and aggregated on the driver, without Python workers.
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
"""The rows that `summarize` gets at a time: 16 MiB a column. Larger blocks give fewer records, but take more memory."""

_ROWS_PER_TASK = 3_000_000
"""The rows of a task after the shuffle. It holds all their records at once, and there may be one for each row."""

_RANGES_PER_TASK = 4
"""Spark assigns ranges to tasks by their hash. With several for each task, the loads are more even."""

_LIST_BITS = 16
"""A list holds at most 2**16 rows: enough to spread the cost of handing it over, in 512 KiB for each column."""

_MAX_UNSHRUNK_TASKS = 8
"""The driver collects the results of this many tasks as they are. Those of more are worth a second shuffle."""


class Aggregation(Protocol):
    """The array code of an aggregation. It is pickled and sent to the executors."""

    def summarize(self, block: Block, /) -> np.ndarray:
        """Summarise a block of rows, which may be empty, as a structured array of records."""

    def merge(self, records: np.ndarray, /) -> Mapping[str, Any]:
        """Combine records into the columns of the result.

        Records that belong together always come in one call, but a call may bring several such sets.
        """


def summarize_then_shuffle(
    df: DataFrame, rows: int | None, aggregation: Aggregation, range_of: Callable[[np.ndarray], Ints], schema: str
) -> pd.DataFrame:
    """Summarise each task's rows, shuffle the records, and merge those of each range.

    `rows` is the number of rows, or None if it is not known. `range_of` gives a number for each record, which is the
    same for records that belong together, and `summarize` must return them in that order. `schema` describes what
    `merge` returns.
    """
    if rows is not None and rows <= limits.DRIVER_AGGREGATION_ROWS:
        return _aggregate_on_driver(df, aggregation)
    empty_block = {name: np.empty(0) for name in df.columns}
    record_dtype = aggregation.summarize(empty_block).dtype

    def summarize(batches: Iterator[Block]) -> Iterator[Block]:
        for block in _join_into_blocks(batches):
            records = aggregation.summarize(block)
            ranges = range_of(records)
            starts = run_starts(ranges)
            # All records of a range are shuffled as the bytes of one row.
            yield {"range": ranges[starts], "records": [part.tobytes() for part in np.split(records, starts[1:])]}

    def merge(parts: pd.DataFrame) -> pd.DataFrame:
        records = np.frombuffer(b"".join(parts["records"]), record_dtype)
        return pd.DataFrame(aggregation.merge(records))

    summaries = map_arrays(df, summarize, "range bigint, records binary")
    return to_pandas(summaries.groupBy("range").applyInPandas(wrap_udf(merge), schema))


def shuffle_then_summarize(
    df: DataFrame, rows: int, aggregation: Aggregation, schema: str, shrink: Callable[[DataFrame], DataFrame]
) -> pd.DataFrame:
    """Shuffle the rows by their column `hash`, and then summarise and merge within each task.

    `rows` is the number of rows, and `schema` describes what `merge` returns. If there are many tasks, `shrink`
    combines their results in Spark before the driver collects them.
    """
    if rows <= limits.DRIVER_AGGREGATION_ROWS:
        return _aggregate_on_driver(df, aggregation)
    n_tasks = count_tasks(df.sparkSession, rows, _ROWS_PER_TASK)

    def aggregate(batches: Iterator[Block]) -> Iterator[Block]:
        records = [aggregation.summarize(block) for block in _join_into_blocks(_unpack_lists(batches))]
        if records:
            yield aggregation.merge(np.concatenate(records))

    results = map_arrays(_shuffle_into_lists(df, n_tasks), aggregate, schema)
    if n_tasks > _MAX_UNSHRUNK_TASKS:
        results = shrink(results)
    return to_pandas(results)


def _aggregate_on_driver(df: DataFrame, aggregation: Aggregation) -> pd.DataFrame:
    records = aggregation.summarize(columns_of(to_pandas(df)))
    return pd.DataFrame(aggregation.merge(records))


def _shuffle_into_lists(df: DataFrame, n_tasks: int) -> DataFrame:
    """Bring equal hashes to one task, and pack each column into lists, which reach Python faster than single rows."""
    names = df.columns
    shuffled = df.selectExpr("*", f"pmod(hash, {n_tasks * _RANGES_PER_TASK}) AS range").repartition(n_tasks, "range")
    # The position bounds the length of a list even if all rows have one hash. It is taken after the shuffle, since a
    # task that is run again may number its rows differently, and would then send them to other tasks.
    numbered = shuffled.selectExpr("*", f"shiftright(monotonically_increasing_id(), {_LIST_BITS}) AS position")
    lists = [F.collect_list(name).alias(name) for name in names]
    return numbered.groupBy("range", "position").agg(*lists).select(*names)


def _unpack_lists(batches: Iterable[Block]) -> Iterator[Block]:
    """A block for each row that `_shuffle_into_lists` made."""
    for batch in batches:
        for lists in zip(*batch.values(), strict=True):
            yield dict(zip(batch, lists, strict=True))


def _join_into_blocks(small_blocks: Iterable[Block]) -> Iterator[Block]:
    """Concatenate successive blocks until they have `_BLOCK_ROWS` rows, or none are left."""
    for parts in batch_by_size(small_blocks, _count_rows, _BLOCK_ROWS):
        yield {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _count_rows(block: Block) -> int:
    return len(next(iter(block.values())))
