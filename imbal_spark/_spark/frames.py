"""Small DataFrame operations that the primitives are made of."""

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
from imbal_spark._spark.table import INTERNAL, Field
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints

_LITERAL_ROWS = 64
_REPEAT_CHUNK = 1 << 16
_ROWS_PER_TASK = 1 << 20


def count_tasks(spark: SparkSession, work: float, per_task: float = _ROWS_PER_TASK) -> int:
    """Enough tasks that none has more than `per_task` of the work, in whole rounds of the cores."""
    cores = parallelism(spark)
    return cores * max(1, math.ceil(work / per_task / cores))


def repartition_if_small(df: DataFrame, rows: int) -> DataFrame:
    """For costly work on a table so small that it may be one file, and so one task."""
    return df.repartition(parallelism(df.sparkSession)) if _ROWS_PER_TASK // 32 < rows <= _ROWS_PER_TASK else df


def project(df: DataFrame, *values: str | Column) -> DataFrame:
    """`selectExpr` that takes Columns too. Building a Column costs a millisecond, which a wide table cannot afford."""
    built = {f"{INTERNAL}built{place}": value for place, value in enumerate(values) if not isinstance(value, str)}
    if not built:
        return df.selectExpr(*values)  # type: ignore[arg-type]
    names = iter(df.select(*built.values()).columns)
    texts = (
        value if isinstance(value, str) else f"{INTERNAL}built{place} AS {next(names)}"
        for place, value in enumerate(values)
    )
    return df.withColumns(built).selectExpr(*texts)


def union_all(frames: Iterable[DataFrame]) -> DataFrame:
    """The rows of all `frames`, whose columns are matched by position."""
    return reduce(lambda left, right: left.union(right), frames)


def has_files(spark: SparkSession, path: str) -> bool:
    """Whether Spark finds a file at or below this very path."""
    return bool(matching_files(spark, escape_glob(path)))


def matching_files(spark: SparkSession, pattern: str) -> list[str]:
    """The URIs of the files at or below the paths that the pattern matches, but for hidden ones."""
    try:
        return spark.read.format("binaryFile").option("recursiveFileLookup", True).load(pattern).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return []


def local_frame(spark: SparkSession, columns: Mapping[str, Ints]) -> DataFrame:
    """A table of longs, with a hint on how to join it. A long one stays packed in a closure until it is read."""
    schema = T.StructType([T.StructField(name, T.LongType(), False) for name in columns])
    rows = len(next(iter(columns.values())))
    if rows <= limits.BROADCAST_LOOKUP_ROWS:
        return F.broadcast(spark.createDataFrame(pd.DataFrame(columns), schema))
    jobs = -(-rows // limits.BROADCAST_LOOKUP_ROWS)
    table = generate_on_executors(
        spark, jobs, jobs, lambda job: {name: each[job::jobs] for name, each in columns.items()}, schema
    )
    return table.hint("merge")


def to_pandas(df: DataFrame) -> pd.DataFrame:
    """For doubles, strings and integers without nulls only: pandas alters other values."""
    with translate_errors():
        return df.toPandas()


def aggregate_as_text(df: DataFrame, fields: Sequence[Field], measures: Sequence[Column]) -> list[tuple[Any, ...]]:
    """The aggregates `measures` of each field as text, which they call `col`, and its position `pos`.

    One Spark action; no rows give nulls. The fields are stacked, as Spark takes seconds to compile one set of
    aggregates for each of many columns.
    """
    texts = ", ".join(f"CAST({field.ref} AS STRING)" for field in fields)
    found = {
        row[0]: row[1:] for row in df.selectExpr(f"posexplode(array({texts}))").groupBy("pos").agg(*measures).collect()
    }
    return [found.get(position, (None,) * len(measures)) for position in range(len(fields))]


def join_lookup(df: DataFrame, key: str, keys: Ints, columns: Mapping[str, Ints]) -> DataFrame:
    """Add `columns`, looked up by the SQL expression `key` among `keys`. They are null for other keys."""
    if len(keys) <= _LITERAL_ROWS:
        maps = {name: zip(keys, values, strict=True) for name, values in columns.items()}
        entries = {name: ", ".join(f"{k}L, {v}L" for k, v in pairs) for name, pairs in maps.items()}
        return df.selectExpr("*", *(f"try_element_at(map({text}), {key}) AS {name}" for name, text in entries.items()))
    lookup = local_frame(df.sparkSession, {f"{INTERNAL}lookup": keys, **columns})
    return df.join(lookup, F.expr(f"{key} = {INTERNAL}lookup"), "left").drop(f"{INTERNAL}lookup")


def repeat_rows(df: DataFrame, times: str, index: str, *, total: int = 0) -> DataFrame:
    """Each row as often as its column `times` says, numbered from 0 in `index`.

    No array grows with `times`. Given a large `total` of rows to make, the making is spread over tasks.
    """
    first = f"{INTERNAL}first"
    chunks = df.where(f"{times} > 0").selectExpr(
        "*", f"explode(sequence(0L, {times} - 1, {_REPEAT_CHUNK}L)) AS {first}"
    )
    if total > _ROWS_PER_TASK:
        chunks = chunks.repartition(count_tasks(df.sparkSession, total))
    last = f"least({times}, {first} + {_REPEAT_CHUNK}) - 1"
    return chunks.selectExpr("*", f"explode(sequence({first}, {last})) AS {index}").drop(first)


def generate_on_executors(
    spark: SparkSession, jobs: int, tasks: int, work: Callable[[int], Block], schema: T.StructType | str
) -> DataFrame:
    """The rows that `work(job)` gives on executors, for each job number. `work` gives the same rows at every call."""

    def run(blocks: Iterator[Block]) -> Iterator[Block]:
        return (work(job) for block in blocks for job in block["id"].tolist())

    return map_arrays(spark.range(0, jobs, 1, max(1, min(jobs, tasks))), run, schema)
