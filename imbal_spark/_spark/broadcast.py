"""Sending a large value to a UDF without a broadcast variable, which Spark Connect lacks.

Classic Spark broadcasts a large closure by itself, so there the value simply goes in the closure. Connect puts a
closure in the query plan, whose size is limited. There a large value is pickled into a table of one row, which a
broadcast join brings to every task. It reaches the UDF in the column `PAYLOAD` of each partition's first row.
"""

import pickle
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeVar

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from imbal_spark._spark.table import INTERNAL, is_connect
from imbal_spark._utils import limits

T = TypeVar("T")

PAYLOAD = f"{INTERNAL}broadcast_payload"
"""The column that carries the value. A caller passes it to the UDF, and must not filter or reorder rows first."""

PAYLOAD_PART = f"{PAYLOAD}_part"
"""The column of the parts that are collected into `PAYLOAD`. The stability check knows it, as the parts get sorted."""

_ROW_ID = f"{INTERNAL}row_id"

_IDS_PER_PARTITION = 1 << 33
"""`monotonically_increasing_id` counts a partition's rows in its lower 33 bits."""

_PART_BYTES = 1 << 20
"""The pickle is uploaded as rows of this size, far below what Connect allows for one message."""

Batches = Iterator[pd.DataFrame]


def broadcast_to_udf(
    df: DataFrame, value: T, work: Callable[[T, Batches], Any]
) -> tuple[DataFrame, Callable[[Batches], Any]]:
    """Return the DataFrame to run a UDF on, and the UDF's function, which calls `work` with `value` and its batches."""

    def from_closure(batches: Batches) -> Any:
        return work(value, batches)

    def from_payload(batches: Batches) -> Any:
        batches = iter(batches)
        first_batch = next(batches, None)
        if first_batch is None:
            return iter(())
        return work(pickle.loads(b"".join(first_batch[PAYLOAD].iloc[0])), chain([first_batch], batches))

    function = from_closure
    if is_connect(df):
        pickled = pickle.dumps(value)
        # A stream cannot number its rows, so there a closure has to do.
        if len(pickled) > limits.CONNECT_CLOSURE_BYTES and not df.isStreaming:
            df = _with_payload(df, pickled)
            function = from_payload
    function.__name__ = work.__name__
    function.__annotations__["return"] = work.__annotations__["return"]  # Spark reads the kind of a UDF from it.
    return df, function


def _with_payload(df: DataFrame, pickled: bytes) -> DataFrame:
    """`df` with the column `PAYLOAD`, which is null in all but the first row of each partition."""
    joined = df.crossJoin(F.broadcast(_payload_table(df.sparkSession, pickled)))
    numbered = joined.withColumn(_ROW_ID, F.monotonically_increasing_id())
    is_first = F.col(_ROW_ID) % _IDS_PER_PARTITION == 0
    return numbered.withColumn(PAYLOAD, F.when(is_first, F.col(PAYLOAD))).drop(_ROW_ID)


def _payload_table(spark: SparkSession, pickled: bytes) -> DataFrame:
    """One row, whose column `PAYLOAD` is an array of the parts of the pickle in their order."""
    starts = range(0, len(pickled), _PART_BYTES)
    parts = [(start, bytearray(pickled[start : start + _PART_BYTES])) for start in starts]
    table = spark.createDataFrame([(part,) for part in parts], f"{PAYLOAD_PART} struct<start:bigint,data:binary>")
    return table.selectExpr(f"array_sort(collect_list({PAYLOAD_PART})).data AS {PAYLOAD}")
