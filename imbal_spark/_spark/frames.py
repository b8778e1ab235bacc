"""Small operations on DataFrames: sizing tasks, selecting and collecting, making rows, and listing files."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._spark.array_udfs import Block, map_arrays
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.plans import parallelism
from imbal_spark._spark.table import INTERNAL, Field, is_connect
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, ceil_div

_ROWS_PER_TASK = 1 << 20
"""Enough rows that starting a task costs little beside its work, and few enough that a retry is short."""

_MIN_ROWS_TO_SPREAD = 1 << 15
"""One task is likely to finish fewer rows in the time that a shuffle and more Python workers would take."""

_MAX_LITERAL_KEYS = 64
"""A map in the plan saves a join. But Spark searches it key by key for each row, so it suits only a few keys."""

_REPEATS_PER_CHUNK = 1 << 16
"""The longest array of indices that `repeat_rows` makes for one row: 512 KiB."""


# Sizing tasks


def count_tasks(spark: SparkSession, work: float, per_task: float = _ROWS_PER_TASK) -> int:
    """Enough tasks that none has more than `per_task` of the `work`. It is a multiple of the cores, so none is idle."""
    cores = parallelism(spark)
    rounds = max(1, math.ceil(work / per_task / cores))
    return cores * rounds


def repartition_if_small(df: DataFrame, rows: int) -> DataFrame:
    """Spread a table over all cores before costly work, if its `rows` are so few that they may all be in one task."""
    if _MIN_ROWS_TO_SPREAD < rows <= _ROWS_PER_TASK:
        return df.repartition(parallelism(df.sparkSession))
    return df


# Selecting and collecting


def project(df: DataFrame, *values: str | Column) -> DataFrame:
    """Like `selectExpr`, but some values may be Columns. Their names must be valid in SQL without quotes.

    `select` would need a Column for every value. Each takes round trips to the JVM, which a wide table cannot afford.
    """
    columns = {
        f"{INTERNAL}built{position}": value for position, value in enumerate(values) if not isinstance(value, str)
    }
    if not columns:
        return df.selectExpr(*values)  # type: ignore[arg-type]

    # The Columns are added under working names, and then renamed in SQL to the names that they would have had.
    final_names = df.select(*columns.values()).columns
    renamings = (f"{working} AS {final}" for working, final in zip(columns, final_names, strict=False))
    expressions = [value if isinstance(value, str) else next(renamings) for value in values]
    return df.withColumns(columns).selectExpr(*expressions)


def union_all(frames: Iterable[DataFrame]) -> DataFrame:
    """The rows of all `frames`, whose columns are matched by position."""
    return reduce(lambda left, right: left.union(right), frames)


def to_pandas(df: DataFrame) -> pd.DataFrame:
    """Collect the rows. Use it only for doubles, strings and integers without nulls, as pandas alters other values."""
    with translate_errors():
        return df.toPandas()


def collect_many_values(df: DataFrame) -> pd.DataFrame:
    """Like `to_pandas`, for millions of values. There must be a row.

    Unless the session has Arrow on, `toPandas` makes a Python object of each value. A UDF always gets Arrow's batches.
    """
    if is_connect(df) or str(df.sparkSession.conf.get("spark.sql.execution.arrow.pyspark.enabled")).lower() == "true":
        return to_pandas(df)

    def pickle_batches(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return map(pickled_row, batches)

    return pd.concat(collect_pickles(df.mapInPandas(wrap_udf(pickle_batches), "data binary")), ignore_index=True)


def aggregate_as_text(df: DataFrame, fields: Sequence[Field], measures: Sequence[Column]) -> list[tuple[Any, ...]]:
    """For each field, the values of the aggregates `measures`, which are all None if there are no rows.

    A measure refers to the field's value, cast to a string, as `col`, and to the field's position as `pos`. The fields
    are stacked in that one column because Spark takes seconds to compile aggregates for each of many. One Spark action.
    """
    as_text = ", ".join(f"CAST({field.ref} AS STRING)" for field in fields)
    stacked = df.selectExpr(f"posexplode(array({as_text}))")
    by_position = {row[0]: row[1:] for row in stacked.groupBy("pos").agg(*measures).collect()}
    nulls = (None,) * len(measures)
    return [by_position.get(position, nulls) for position in range(len(fields))]


# Making rows, and joining the driver's arrays


def generate_on_executors(
    spark: SparkSession, jobs: int, tasks: int, work: Callable[[int], Block], schema: T.StructType | str
) -> DataFrame:
    """The rows that `work(job)` returns for each job from 0 to `jobs - 1`, made in at most `tasks` tasks.

    `work` must return the same rows whenever it is called with the same job.
    """

    def run_jobs(blocks: Iterator[Block]) -> Iterator[Block]:
        for block in blocks:
            for job in block["id"].tolist():
                yield work(job)

    job_numbers = spark.range(0, jobs, numPartitions=max(1, min(jobs, tasks)))
    return map_arrays(job_numbers, run_jobs, schema)


def run_on_executors(spark: SparkSession, work: Callable[[int], Any], tasks: int) -> list[Any]:
    """`work(task)` for each task from 0, in their order. One Spark action."""

    def run_task(task: int) -> pd.DataFrame:
        return pickled_row((task, work(task)))

    results = dict(collect_pickles(generate_on_executors(spark, tasks, tasks, run_task, "data binary")))
    return [results[task] for task in range(tasks)]


def local_frame(spark: SparkSession, columns: Mapping[str, Ints]) -> DataFrame:
    """The driver's arrays as a table of longs, with a hint on how to join it.

    A short table is broadcast. A long one travels as arrays in a closure, becomes rows on the executors, and is joined
    by sorting and merging.
    """
    schema = T.StructType([T.StructField(name, T.LongType(), nullable=False) for name in columns])
    n_rows = len(next(iter(columns.values())))
    if n_rows <= limits.BROADCAST_LOOKUP_ROWS:
        return F.broadcast(spark.createDataFrame(pd.DataFrame(columns), schema))

    n_jobs = ceil_div(n_rows, limits.BROADCAST_LOOKUP_ROWS)

    def rows_of_job(job: int) -> Block:
        return {name: values[job::n_jobs] for name, values in columns.items()}

    return generate_on_executors(spark, jobs=n_jobs, tasks=n_jobs, work=rows_of_job, schema=schema).hint("merge")


def join_lookup(df: DataFrame, key: str, keys: Ints, columns: Mapping[str, Ints]) -> DataFrame:
    """Add `columns`, whose entries are aligned with `keys`, by looking up the SQL expression `key`.

    They are null in the rows whose key is not among `keys`.
    """
    if len(keys) <= _MAX_LITERAL_KEYS:
        lookups = [f"try_element_at({_map_sql(keys, values)}, {key}) AS {name}" for name, values in columns.items()]
        return df.selectExpr("*", *lookups)
    lookup_key = f"{INTERNAL}lookup"
    lookup = local_frame(df.sparkSession, {lookup_key: keys, **columns})
    return df.join(lookup, F.expr(f"{key} = {lookup_key}"), "left").drop(lookup_key)


def _map_sql(keys: Ints, values: Ints) -> str:
    entries = ", ".join(f"{key}L, {value}L" for key, value in zip(keys, values, strict=True))
    return f"map({entries})"


def repeat_rows(df: DataFrame, times: str, index: str, *, total: int = 0) -> DataFrame:
    """Each row as often as its column `times` says, with the repeats numbered from 0 in the new column `index`.

    A row is first repeated once for each chunk of its indices, and then for each index of the chunk, so no array grows
    with `times`. If the `total` of rows to make is given and is large, the chunks are spread over more tasks.
    """
    chunk_start = f"{INTERNAL}chunk_start"
    chunk_starts = f"sequence(0L, {times} - 1, {_REPEATS_PER_CHUNK}L)"
    chunks = df.where(f"{times} > 0").selectExpr("*", f"explode({chunk_starts}) AS {chunk_start}")
    if total > _ROWS_PER_TASK:
        chunks = chunks.repartition(count_tasks(df.sparkSession, total))
    last_index = f"least({times}, {chunk_start} + {_REPEATS_PER_CHUNK}) - 1"
    return chunks.selectExpr("*", f"explode(sequence({chunk_start}, {last_index})) AS {index}").drop(chunk_start)


# Listing files


def has_files(spark: SparkSession, path: str) -> bool:
    """Whether Spark finds a file at or below this path, which is not taken as a pattern."""
    return bool(matching_files(spark, escape_glob(path)))


def matching_files(spark: SparkSession, pattern: str) -> list[str]:
    """The URIs of the files at or below the paths that the glob pattern matches, except for hidden ones."""
    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    try:
        return reader.load(pattern).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return []
