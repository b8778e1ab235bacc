"""Sending a large value to a UDF without a broadcast variable, which Connect lacks."""

import pickle
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeVar

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._spark.table import INTERNAL, is_connect
from imbal_spark._utils import limits

T = TypeVar("T")
PAYLOAD = f"{INTERNAL}cargo"


_PART, _ROW_ID = f"{INTERNAL}cargo_part", f"{INTERNAL}row_id"


_IDS_PER_PARTITION = 1 << 33
"""`monotonically_increasing_id` counts a partition's rows in its lower 33 bits."""


_PART_BYTES = 1 << 20


Unload = Callable[[Iterator[pd.DataFrame]], tuple[T | None, Iterator[pd.DataFrame]]]


def broadcast_to_udf(df: DataFrame, value: T) -> tuple[DataFrame, Unload[T]]:
    """Bring a value that may be large to a UDF over `df`, which gets it and its batches from the returned function.

    An empty partition may get None.

    Classic Spark broadcasts a large closure by itself. Connect puts it in the plan, whose size is limited, so there the
    value goes as a broadcast table, and reaches the UDF in the column `PAYLOAD` of each partition's first row.
    """
    pickled = pickle.dumps(value) if is_connect(df) else b""
    if len(pickled) <= limits.CONNECT_CLOSURE_BYTES:
        return df, lambda batches: (value, batches)
    parts = [(start, bytearray(pickled[start : start + _PART_BYTES])) for start in range(0, len(pickled), _PART_BYTES)]
    table = df.sparkSession.createDataFrame([(part,) for part in parts], f"{_PART} struct<start:bigint,data:binary>")
    whole = table.selectExpr(f"array_sort(collect_list({_PART})).data AS {PAYLOAD}")
    numbered = df.crossJoin(F.broadcast(whole)).withColumn(_ROW_ID, F.monotonically_increasing_id())
    is_first = F.col(_ROW_ID) % _IDS_PER_PARTITION == 0

    def unload(batches: Iterator[pd.DataFrame]) -> tuple[Any, Iterator[pd.DataFrame]]:
        for first in batches:
            return pickle.loads(b"".join(first[PAYLOAD].iloc[0])), chain([first], batches)
        return None, iter(())

    return numbered.withColumn(PAYLOAD, F.when(is_first, F.col(PAYLOAD))).drop(_ROW_ID), unload
