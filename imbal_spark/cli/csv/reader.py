"""Reading CSV files through Spark."""

import codecs
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from urllib.parse import unquote

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from imbal_spark._params import COLUMNS, FLAG, TEXT, Kind, Params, choice, param, whole
from imbal_spark._spark.pinning import pinned
from imbal_spark._spark.plans import parallelism
from imbal_spark._spark.table import OWN, Table
from imbal_spark._spark.udfs import by_group, plain_errors, portable
from imbal_spark._text import count, listing, show
from imbal_spark.cli.csv.layout import HEAD_ROWS, Columns, Layout
from imbal_spark.cli.csv.records import Dialect, records, text_lines
from imbal_spark.cli.csv.types import Role, typed
from imbal_spark.errors import DataError, ParameterError

log = logging.getLogger(__name__)

_SEPARATORS = [",", ";", "\t", "|"]
_HEAD_LINES = 5000
_SNIFFED_CHARACTERS = 50_000
_CELLS_AT_ONCE = 1 << 19
_OWN_OPTIONS = {"sep": "sep", "delimiter": "sep", "encoding": "encoding", "header": "header"}
_DIALECT_OPTIONS = ("quote", "escape", "comment", "nullvalue")
_LISTING_OPTIONS = ("pathglobfilter", "recursivefilelookup", "modifiedbefore", "modifiedafter", "basepath")


def _is_encoding(name: object) -> bool:
    try:
        return isinstance(name, str) and isinstance("".encode(name), bytes) and bool(codecs.lookup(name))
    except LookupError:
        return False


@dataclass(frozen=True, kw_only=True)
class CsvSettings(Params):
    sep: str | None = param(None, TEXT, "CSV: the separator, or tab; by default it is found")
    encoding: str = param("utf-8", Kind("an encoding, such as gbk or cp1252", _is_encoding), "CSV: the encoding")
    header: bool | None = param(None, FLAG, "CSV: whether there is a header; without, columns are _c0, _c1, ...")
    column_names: Sequence[str] = param((), COLUMNS, "CSV: the names of the columns of a file without a header")
    skip_rows: int = param(0, whole(0), "CSV: lines above the header, if they are not recognised as a title")
    decimal: str | None = param(None, choice(".", ","), "CSV: the decimal mark, if the numbers leave it open")
    date_order: str | None = param(
        None, choice("dmy", "mdy", "text"), "CSV: dmy or mdy for dates such as 01/02/2024, or text to keep them"
    )

    def read_csv(
        self, spark: SparkSession, paths: list[str], files: int, options: Mapping[str, str], roles: Mapping[str, Role]
    ) -> DataFrame:
        """One task parses a whole file, so the result is pinned where Spark allows."""
        settings, options = self._with_options(options)
        finding = {name: value for name, value in options.items() if name in _LISTING_OPTIONS}
        text = spark.read.options(**finding).text(paths, lineSep="\n")
        folders = [text[f"`{name}`"].cast("string").alias(f"p{i}") for i, name in enumerate(text.columns[1:])]
        lines = text.select(
            F.col("_metadata.file_path").alias("file"),
            F.col("_metadata.file_block_start").alias("block"),
            F.col("value").cast("binary").alias("bytes"),
            *folders,
        )
        head = lines.where("block = 0")
        if files > 1:
            listed = spark.read.options(**finding).format("binaryFile").load(paths)
            head = head.where(F.col("file") == listed.where("length > 0").agg(F.min("_metadata.file_path")).first()[0])  # type: ignore[index]
        dialect, columns = settings._look_at(head.limit(_HEAD_LINES + settings.skip_rows).collect(), options, roles)
        with plain_errors():
            cells = _parse(lines, dialect, columns, options.get("nullvalue", "")).repartition(parallelism(spark))
            table = Table.of(pinned(cells, always=True).toDF(*columns.first.names, *text.columns[1:]))
            return pinned(typed(table, roles, dialect.sep, settings.decimal, settings.date_order), always=True)

    def _with_options(self, given: Mapping[str, str]) -> tuple["CsvSettings", dict[str, str]]:
        options, known = {name.lower(): value for name, value in given.items()}, (*_OWN_OPTIONS, *_DIALECT_OPTIONS)
        for name in sorted(options.keys() - {*known, *_LISTING_OPTIONS}):
            raise ParameterError(f"A CSV input takes no option {show(name)}. Use {listing(known + _LISTING_OPTIONS)}.")
        for name in (name for name in ("quote", "escape") if len(options.get(name, "")) > 1):
            raise ParameterError(f"The CSV option {name} must be one character, not {show(options[name])}.")
        own = {setting: options[name] for name, setting in _OWN_OPTIONS.items() if name in options}
        changes = {name: FLAG.read(name, text) if name == "header" else text for name, text in own.items()}
        return replace(self, **changes), options  # type: ignore[arg-type]

    def _look_at(
        self, head: Sequence[tuple], options: Mapping[str, str], roles: Mapping[str, Role]
    ) -> tuple[Dialect, Columns]:
        file = _name(head[0][0]) if head else "The input"
        lines = list(text_lines([[bytes(row[2]) for row in head]], self.encoding, file))
        sep = "\t" if self.sep in ("tab", r"\t") else self.sep or _separator(lines[self.skip_rows :])
        quote = options.get("quote", '"')
        escape = options.get("escape") or quote
        dialect = Dialect(sep, self.encoding, self.skip_rows, quote, escape, options.get("comment", ""))
        if not (rows := list(islice(records(lines, dialect, file), HEAD_ROWS))):
            raise DataError(f"{file} has no rows. Check --input.")
        layout = Layout.of(rows, file, {name.lower() for name in roles}, self.header, self.column_names)
        if layout.line > rows[0][0]:
            log.warning("Skipping %s above the table in %s", count(layout.line - 1, "line"), file)
        return dialect, Columns(layout, file, self.header, self.column_names)


def _separator(lines: list[str]) -> str:
    try:
        from clevercsv import Detector  # slow to import, and needed on the driver only
    except ImportError:
        raise ParameterError("Finding a CSV separator needs the package clevercsv. Install it, or add --sep.") from None

    filled = [line for line in lines if line.strip()][:HEAD_ROWS]
    sample = "".join(filled[: max(12, _SNIFFED_CHARACTERS // max(map(len, filled), default=1))])
    found = Detector().detect(sample, delimiters=_SEPARATORS) if sample else None
    return (found and found.delimiter) or ","


def _parse(lines: DataFrame, dialect: Dialect, columns: Columns, null: str) -> DataFrame:
    """Trimmed strings, or null for a blank cell. The values of partition folders come last."""
    names, folders = [f"c{place}" for place in range(len(columns.first.names))], lines.columns[3:]

    def parse(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for path, pieces in by_group(batches, "file"):
            first, file = next(pieces), _name(path)
            text = text_lines((piece["bytes"].tolist() for piece in chain([first], pieces)), dialect.encoding, file)
            rows = columns.rows(records(text, dialect, file), file)
            while batch := list(islice(rows, _CELLS_AT_ONCE // len(names) + 1)):
                yield pd.DataFrame(batch, columns=names, dtype=object).assign(**first[folders].iloc[0].to_dict())

    # Spark cuts a large file into blocks, but a quoted cell may reach from one into the next.
    numbered = lines.withColumn(f"{OWN}line", F.monotonically_increasing_id())
    ordered = numbered.repartition("file").sortWithinPartitions("file", "block", f"{OWN}line")
    schema = ", ".join(f"{name} string" for name in (*names, *folders))
    cells = ordered.select("file", "bytes", *folders).mapInPandas(portable(parse), schema)
    trimmed = {name: F.btrim(name, F.lit(" \t\n\u00a0")) for name in names}
    return cells.select(*(F.when(~cell.isin("", null), cell).alias(name) for name, cell in trimmed.items()), *folders)


def _name(path: str) -> str:
    return unquote(path).removeprefix("file:")
