"""The heads, lines and records of CSV files, read by Spark as text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from urllib.parse import unquote

import pandas as pd
from pyspark.sql import DataFrame, Row, SparkSession, Window
from pyspark.sql import functions as F

from imbal_spark._io.csv.rows.records import BYTE_ORDER_MARK, Dialect, decode_lines, join_records
from imbal_spark._io.csv.settings import LISTING_OPTIONS
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.plans import parallelism
from imbal_spark._spark.table import INTERNAL
from imbal_spark._spark.udfs import iter_groups, wrap_udf

RECORD_COLUMNS = ("file", "block", "line", "text")
"""The columns of a DataFrame of records. The values of any partition folders follow them, as text.

`block` is the offset of the part of the file that one task has read, or 0 if the file was read in order. `line` is
the number of the record's first line, or null if the file was read by line.
"""

_RECORDS_PER_BATCH = 2000
"""This keeps a batch of rows of 10 kB to 20 MB."""

_ORDER = f"{INTERNAL}order"


class FileScan:
    """The files of one input. Nothing is parsed here, but for finding where each record ends."""

    def __init__(self, spark: SparkSession, paths: list[str], options: Mapping[str, str]) -> None:
        listing_options = {name: value for name, value in options.items() if name in LISTING_OPTIONS}
        text = spark.read.options(**listing_options).text(paths)
        self.partition_names = text.columns[1:]
        """The columns that folders such as year=2024 give."""
        self._partition_refs = [f"folder{position}" for position in range(len(self.partition_names))]
        self._lines = self._as_records(text)
        # These are cut at line feeds alone, which leaves the bytes of any encoding as they are.
        self._raw_lines = self._as_records(spark.read.options(**listing_options).text(paths, lineSep="\n"))

    def _as_records(self, text: DataFrame) -> DataFrame:
        partition_values = []
        for name, ref in zip(self.partition_names, self._partition_refs, strict=True):
            escaped_name = name.replace("`", "``")
            partition_values.append(f"CAST(`{escaped_name}` AS STRING) AS {ref}")
        return text.selectExpr(
            "_metadata.file_path AS file",
            "_metadata.file_block_start AS block",
            "CAST(NULL AS BIGINT) AS line",
            "value AS text",
            *partition_values,
        )

    def read_heads(self, n_lines: int, files: Sequence[str] | None, *, is_one_file: bool) -> dict[str, list[bytes]]:
        """Return the first lines of these files, or of all, by their paths. A single file is read no further."""
        lines = self._raw_lines
        if files is not None:
            lines = lines.where(F.col("file").isin(list(files)))
        lines = lines.where("block = 0")
        lines = lines.selectExpr("file", f"monotonically_increasing_id() AS {_ORDER}", "binary(text)")
        if is_one_file:
            lines = lines.limit(n_lines)
        else:
            line_number = F.row_number().over(Window.partitionBy("file").orderBy(_ORDER))
            lines = lines.withColumn("line", line_number).where(f"line <= {n_lines}")

        heads = defaultdict(list)
        for file, _, content, *_ in sorted(lines.collect()):
            heads[file].append(bytes(content))
        return heads

    def read_by_line(self, dialect: Dialect) -> DataFrame:
        """Return each line as a record, in as many tasks as Spark cuts the files into. The files must be UTF-8."""
        text = F.expr(f"IF(startswith(text, '{BYTE_ORDER_MARK}'), substring(text, 2), text)")
        if dialect.escape != dialect.quote:
            text = F.regexp_replace(text, dialect.escape_pattern, "$1$2$2")  # An escaped quote becomes a doubled one.
        lines = self._lines.withColumn("text", text)
        if dialect.comment:
            lines = lines.where(~F.col("text").startswith(dialect.comment))
        return lines

    def read_in_order(self, dialect: Dialect, files: Sequence[str]) -> DataFrame:
        """Return records of any encoding, with line breaks inside quotes. One task reads a file from start to end."""
        partition_refs = self._partition_refs  # The UDF must not capture `self`, which holds DataFrames.

        def join_lines(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for path, file_batches in iter_groups(batches, "file"):
                yield from _join_lines_of_file(path, file_batches, dialect, partition_refs)

        lines = self._raw_lines.where(F.col("file").isin(list(files)))
        lines = lines.withColumn("text", F.col("text").cast("binary"))
        lines = lines.withColumn(_ORDER, F.monotonically_increasing_id())
        ordered = lines.repartition("file").sortWithinPartitions("file", "block", _ORDER)
        records = ordered.select("file", "text", *partition_refs).mapInPandas(wrap_udf(join_lines), self._lines.schema)
        # The records are spread over many tasks and pinned, so that a file goes through one task only once.
        return pin(records.repartition(parallelism(records.sparkSession), "line"), always=True)

    def locate(self, record: Row, dialect: Dialect) -> str:
        """Say where a record first stands, as "Line 7 of FILE". This reads the file again if it was read by line."""
        line = record.line
        if line is None:
            # Comments are kept here, because they count as lines.
            with_comments = Dialect(dialect.sep, quote=dialect.quote, escape=dialect.escape)
            lines = with_position(self.read_by_line(with_comments).where(F.col("file") == record.file))
            matching_position = F.when(F.col("text") == record.text, F.col("position"))
            first_match = lines.agg(F.min(matching_position).alias("first"))
            counted = lines.crossJoin(F.broadcast(first_match)).agg(F.count_if(F.expr("position <= first")))
            line = counted.collect()[0][0]
        return f"Line {line:,} of {file_name(record.file)}"


def with_position(records: DataFrame) -> DataFrame:
    """Add the column `position`, which sorts the records of a file, whichever way it was read."""
    return records.withColumn("position", F.expr("struct(line, block, monotonically_increasing_id())"))


def file_name(path: str) -> str:
    """Return Spark's URI of a file as a user would type it: `/data/a b.csv` for `file:///data/a%20b.csv`."""
    return re.sub("^file:/*/", "/", unquote(path))


def _join_lines_of_file(
    path: str, batches: Iterator[pd.DataFrame], dialect: Dialect, partition_refs: list[str]
) -> Iterator[pd.DataFrame]:
    """Turn the batches of one file's raw lines into batches of records. This runs on an executor."""
    first_batch = next(batches)
    partition_values = first_batch[partition_refs].iloc[0].to_dict()
    raw_lines = (batch["text"].tolist() for batch in chain([first_batch], batches))
    lines = decode_lines(raw_lines, dialect.encoding, file_name(path))
    block = 0
    rows = ((path, block, record.line, record.text) for record in join_records(lines, dialect, file_name(path)))
    while batch_rows := list(islice(rows, _RECORDS_PER_BATCH)):
        yield pd.DataFrame(batch_rows, columns=list(RECORD_COLUMNS)).assign(**partition_values)
