"""The records of CSV files as DataFrames, with the columns `file`, `block`, `line` and `text`, then any folders."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from urllib.parse import unquote

import pandas as pd
from pyspark.sql import Column, DataFrame, Row, SparkSession, Window
from pyspark.sql import functions as F

from imbal_spark._io.csv.records import Dialect, decode_lines, join_records, row_pattern
from imbal_spark._io.csv.settings import LISTING_OPTIONS
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.plans import parallelism
from imbal_spark._spark.table import INTERNAL
from imbal_spark._spark.udfs import iter_groups, wrap_udf

# Keeps a batch of rows of 10 kB under 20 MB.
_RECORDS_AT_ONCE = 2000
_ORDER = f"{INTERNAL}order"


class Scan:
    def __init__(self, spark: SparkSession, paths: list[str], options: Mapping[str, str]) -> None:
        listing = {name: value for name, value in options.items() if name in LISTING_OPTIONS}
        text = spark.read.options(**listing).text(paths)
        self.folder_names = text.columns[1:]
        self.folders = [f"folder{place}" for place in range(len(self.folder_names))]
        self._lines = self._select(text)
        # Cut at line feeds alone, which leaves the bytes of any encoding as they are.
        self._bytes = self._select(spark.read.options(**listing).text(paths, lineSep="\n"))

    def _select(self, text: DataFrame) -> DataFrame:
        names = (name.replace("`", "``") for name in self.folder_names)
        return text.selectExpr(
            "_metadata.file_path AS file",
            "_metadata.file_block_start AS block",
            "CAST(NULL AS BIGINT) AS line",
            "value AS text",
            *(f"CAST(`{name}` AS STRING) AS {ref}" for name, ref in zip(names, self.folders, strict=True)),
        )

    def heads(self, lines: int, files: Sequence[str] | None, is_one: bool) -> dict[str, list[bytes]]:
        """The first lines of these files, or of all. One file is read no further."""
        head = self._bytes if files is None else self._bytes.where(F.col("file").isin(list(files)))
        head = head.where("block = 0").selectExpr("file", f"monotonically_increasing_id() AS {_ORDER}", "binary(text)")
        if is_one:
            head = head.limit(lines)
        else:
            number = F.row_number().over(Window.partitionBy("file").orderBy(_ORDER))
            head = head.withColumn("line", number).where(f"line <= {lines}")
        found = defaultdict(list)
        for row in sorted(head.collect()):
            found[row[0]].append(bytes(row[2]))
        return found

    def by_line(self, dialect: Dialect) -> DataFrame:
        """Each line as a record, in as many tasks as Spark cuts the files into. Lines are not numbered."""
        text = F.expr("IF(startswith(text, '\ufeff'), substring(text, 2), text)")
        if dialect.escape != dialect.quote:
            text = F.regexp_replace(text, dialect.escaped, "$1$2$2")
        lines = self._lines.withColumn("text", text)
        return lines.where(~F.col("text").startswith(dialect.comment)) if dialect.comment else lines

    def in_order(self, dialect: Dialect, files: Sequence[str]) -> DataFrame:
        """Records of any encoding, with line breaks inside quotes. One task reads a file from start to end."""
        folders = self.folders

        def join_lines(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for path, pieces in iter_groups(batches, "file"):
                first = next(pieces)
                content = (piece["text"].tolist() for piece in chain([first], pieces))
                lines = decode_lines(content, dialect.encoding, file_name(path))
                records = ((path, 0, each.line, each.text) for each in join_records(lines, dialect, file_name(path)))
                while batch := list(islice(records, _RECORDS_AT_ONCE)):
                    frame = pd.DataFrame(batch, columns=["file", "block", "line", "text"])
                    yield frame.assign(**first[folders].iloc[0].to_dict())

        content = self._bytes.where(F.col("file").isin(list(files))).withColumn("text", F.col("text").cast("binary"))
        numbered = content.withColumn(_ORDER, F.monotonically_increasing_id())
        ordered = numbered.repartition("file").sortWithinPartitions("file", "block", _ORDER)
        records = ordered.select("file", "text", *folders).mapInPandas(wrap_udf(join_lines), self._lines.schema)
        return pin(records.repartition(parallelism(records.sparkSession), "line"), always=True)

    def place(self, record: Row, dialect: Dialect) -> str:
        """Where a record first stands, as "Line 7 of FILE". This reads the file again if it was read by line."""
        line = record.line
        if line is None:
            is_there = F.col("file") == record.file
            uncommented = Dialect(dialect.sep, quote=dialect.quote, escape=dialect.escape)
            lines = with_position(self.by_line(uncommented).where(is_there))
            first = lines.agg(F.min(F.when(F.col("text") == record.text, F.col("position"))).alias("first"))
            line = lines.crossJoin(F.broadcast(first)).agg(F.count_if(F.expr("position <= first"))).collect()[0][0]
        return f"Line {line:,} of {file_name(record.file)}"


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def with_position(records: DataFrame) -> DataFrame:
    """Adds `position`, which sorts the records of a file."""
    return records.withColumn("position", F.expr("struct(line, block, monotonically_increasing_id())"))


def is_well_formed(dialect: Dialect, width: int, cells: int) -> Column:
    """As `row_pattern`. Without quotes it is enough to count the separators, which is quicker."""
    text = F.col("text")
    removed = F.octet_length(text) - F.octet_length(F.replace(text, F.lit(dialect.sep)))
    has_width = removed == (width - 1) * len(dialect.sep.encode())
    is_plain = F.lit(cells <= width) & ~text.contains(dialect.quote or "\n") & has_width
    return is_plain | text.rlike(row_pattern(dialect, width, cells))


def is_blank(dialect: Dialect) -> Column:
    quote = re.escape(dialect.quote)
    return F.col("text").rlike(rf"\A(?:[\s\p{{Z}}]|{re.escape(dialect.sep)}|{quote}\s*{quote})*+\z")


def file_name(path: str) -> str:
    return re.sub("^file:/*/", "/", unquote(path))
