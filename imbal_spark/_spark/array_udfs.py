"""UDFs over NumPy arrays, for passes so light that converting to pandas would be a large part of their time."""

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
"""Some rows, as an array or a list for each column."""

BlockFunction = Callable[[Iterator[Block]], Iterator[Block]]


def columns_of(frame: pd.DataFrame) -> Block:
    """The columns of a pandas DataFrame as NumPy arrays."""
    return {name: column.to_numpy() for name, column in frame.items()}


def map_arrays(df: DataFrame, work: BlockFunction, schema: T.StructType | str) -> DataFrame:
    """Like `mapInPandas`, but `work` takes and yields blocks of arrays. As there, a NaN in the result becomes null."""
    if is_connect(df):  # not every Connect platform has mapInArrow
        return _map_through_pandas(df, work, schema)
    return _map_through_arrow(df, work, schema)


def _map_through_pandas(df: DataFrame, work: BlockFunction, schema: T.StructType | str) -> DataFrame:
    def map_frames(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for block in work(map(columns_of, frames)):
            yield pd.DataFrame(block, copy=False)

    return df.mapInPandas(wrap_udf(map_frames), schema)


def _map_through_arrow(df: DataFrame, work: BlockFunction, schema: T.StructType | str) -> DataFrame:
    # Making an empty DataFrame is the way to parse a schema that all versions of pyspark have.
    parsed_schema = df.sparkSession.createDataFrame([], schema).schema if isinstance(schema, str) else schema
    arrow_schema = to_arrow_schema(parsed_schema)

    def to_block(batch: pa.RecordBatch) -> Block:
        return {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}

    def map_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for block in work(map(to_block, batches)):
            arrays = [pa.array(block[field.name], field.type, from_pandas=True) for field in arrow_schema]
            yield pa.RecordBatch.from_arrays(arrays, schema=arrow_schema)

    return df.mapInArrow(wrap_udf(map_batches), schema)
