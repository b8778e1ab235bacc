"""UDFs over plain arrays, for passes so light that pandas would be a third of their time."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from imbal_spark._spark.table import is_connect
from imbal_spark._spark.udfs import wrap_udf

Block = Mapping[str, Any]
"""An array for each column."""


def columns_of(frame: pd.DataFrame) -> Block:
    return {name: column.to_numpy() for name, column in frame.items()}


def map_arrays(
    df: DataFrame, work: Callable[[Iterator[Block]], Iterator[Block]], schema: T.StructType | str
) -> DataFrame:
    """As in pandas, a NaN becomes null. Not every Connect platform has `mapInArrow`, so there pandas carries them."""
    if is_connect(df):

        def by_pandas(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            return (pd.DataFrame(block, copy=False) for block in work(map(columns_of, frames)))

        return df.mapInPandas(wrap_udf(by_pandas), schema)

    fields = to_arrow_schema(df.sparkSession.createDataFrame([], schema).schema if isinstance(schema, str) else schema)

    def by_arrow(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        given = ({name: each[name].to_numpy(zero_copy_only=False) for name in each.schema.names} for each in batches)
        for block in work(given):
            arrays = [pa.array(block[field.name], field.type, from_pandas=True) for field in fields]
            yield pa.RecordBatch.from_arrays(arrays, schema=fields)

    return df.mapInArrow(wrap_udf(by_arrow), schema)
