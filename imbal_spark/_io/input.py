"""Reading a job's input: a file, a folder, a pattern, a table or a database, in any format that Spark has."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from imbal_spark._io.csv.reader import read_csv
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._io.csv.types import TypedRows
from imbal_spark._io.formats import FORMAT, OPTIONS, explain_unknown_format, format_by_ending, needs_path
from imbal_spark._io.marks import restore_marks
from imbal_spark._io.storage.base import TABLE_PREFIX, Storage
from imbal_spark._io.storage.lookup import storage_of
from imbal_spark._io.storage.tables import sql_name
from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._utils.params import TEXT, JobValues, LabelParams, from_settings, param, required
from imbal_spark.errors import StorageError

log = logging.getLogger(__name__)

_SAFE_OPTIONS = {
    "parquet": {"mergeSchema": "true"},
    "orc": {"mergeSchema": "true"},
    "json": {"mode": "FAILFAST"},
    "xml": {"mode": "FAILFAST"},
}
"""Without these, Spark silently drops the columns that only some files have, and reads a malformed record as nulls."""

_FILE_FORMATS = ("csv", "avro", "text", *_SAFE_OPTIONS)
"""The formats whose input is simply the files at a path. Any other is given the paths as they are."""

_PATHS_CHECKED_FOR_DELTA = 100
"""Each path costs a call to the file system, and a pattern over Delta tables shows one among its first matches."""

_BARE_NAME = re.compile(r"[\w.]+")
"""Matches `orders` and `shop.orders`, which may be meant as tables."""


@dataclass(frozen=True, kw_only=True)
class InputSettings(CsvSettings):
    """The settings of a job that reads rows."""

    input: str | None = param(None, TEXT, "a file, a folder, a pattern with wildcards, or table:NAME")
    input_format: str | None = param(None, FORMAT, "any Spark format, such as csv or delta; by default the files tell")
    input_options: Mapping[str, str] | None = param(
        None, OPTIONS, "options of Spark's reader, such as {versionAsOf: 3}"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if needs_path(self.input_format, self.input_options):
            required(self.input, "input")

    def for_named_columns(self) -> "InputSettings":
        """Return the settings for a job that uses only the columns that it names.

        Such a job must not stop because another column has a date like 03/04/2024, or a word among its numbers.
        """
        return replace(self, date_order=self.date_order or "text", uses_every_column=False)

    @property
    def paths(self) -> list[str]:
        """What an output must not overlap: the input, unless it is a database."""
        return [self.input] if self.input else []

    def read(self, spark: SparkSession, roles: Mapping[str, Role]) -> DataFrame:
        """Return the input for a job that reads it many times. CSV is pinned, so that it is not parsed each time."""
        rows = self.scan(spark, roles)
        is_csv = rows.missing is not None
        return pin(rows.df, always=True) if is_csv else rows.df

    def scan(self, spark: SparkSession, roles: Mapping[str, Role]) -> TypedRows:
        """Return the input without keeping a copy of it. `roles` apply to CSV, whose columns have no types."""
        log.info("Reading %s", self.input or self.input_format)
        if self.input is None:
            return self._keep_stored_types(_load(self._reader(spark), self.input_format, paths=None))

        storage = storage_of(spark, self.input)
        paths = _find_paths(storage, self.input)
        if self.input.startswith(TABLE_PREFIX):
            return self._keep_stored_types(self._reader(spark).table(sql_name(self.input)))

        recorded_format = _find_recorded_format(storage, paths)
        if recorded_format and self.input_format not in (None, recorded_format):
            raise StorageError(
                f"{self.input} is a Delta table, whose files hold deleted rows too. Drop --input-format."
            )
        format = recorded_format or self.input_format
        if format is None or format in _FILE_FORMATS:
            # Spark takes each path for a pattern, also a name that a pattern has matched.
            rows = self._scan_files(spark, [escape_glob(path) for path in paths], roles)
        else:
            rows = self._keep_stored_types(_load(self._reader(spark), format, paths))
        return rows._replace(df=restore_marks(spark, paths, rows.df))

    @property
    def _options(self) -> dict[str, str]:
        return dict(self.input_options or {})

    def _reader(self, spark: SparkSession) -> DataFrameReader:
        return spark.read.options(**self._options)

    def _scan_files(self, spark: SparkSession, patterns: list[str], roles: Mapping[str, Role]) -> TypedRows:
        """Read files in the format that the settings or their endings name, and otherwise as Parquet."""
        files = self._reader(spark).format("binaryFile").load(patterns).inputFiles()
        if not files:
            raise StorageError(f"{self.input} holds no data. Check --input.")
        formats = {self.input_format or format_by_ending(file) or "parquet" for file in files}
        if len(formats) > 1:
            raise StorageError(f"{self.input} holds files of several formats. Narrow it with a pattern such as *.csv.")
        (format,) = formats
        if format == "csv":
            return read_csv(spark, patterns, len(files), self, self._options, roles)

        reader = spark.read.options(**_SAFE_OPTIONS.get(format, {})).options(**self._options)
        try:
            return self._keep_stored_types(_load(reader, format, patterns))
        except SPARK_ERRORS as error:
            is_format_guessed = not self.input_format and not any(map(format_by_ending, files))
            if not is_format_guessed or "not a Parquet file" not in str(error):
                raise
            raise StorageError(
                f"{self.input} is not Parquet, and its ending names no other format. Add --input-format, such as csv. "
                "Unpack a zip file first, and save a workbook as CSV."
            ) from error

    def _keep_stored_types(self, df: DataFrame) -> TypedRows:
        if self.column_types:
            log.warning("--column-types applies to CSV only. This input keeps its own types")
        return TypedRows(df)


def roles_in(values: JobValues) -> dict[str, Role]:
    """Return the roles that a job's settings give to its input's columns. A column with several gets the last below."""
    code_columns = [*values.get("categorical_cols", ()), *values.get("strata", ())]
    code_columns += [values[name] for name in ("id_col", "group_col", "entity_col", "by") if name in values]

    roles: dict[str, Role] = {}
    for name in values.get("exclude_cols", ()):
        roles[name] = "any"
    for name in code_columns:
        roles[name] = "code"
    roles[from_settings(LabelParams, values).label_col] = "label"
    return roles


def _find_paths(storage: Storage, pattern: str) -> list[str]:
    """Return the paths that --input stands for, and refuse it if there is none."""
    paths = storage.matches(pattern)
    if not pattern.startswith(TABLE_PREFIX) and not _is_hidden(pattern) and "*" in pattern:
        # Spark passes over a hidden name inside a folder, but would read an unfinished result that a star matches.
        paths = [path for path in paths if not _is_hidden(path)]
    if not paths:
        may_be_table = _BARE_NAME.fullmatch(pattern) and not format_by_ending(pattern)
        hint = f" For a table, write {TABLE_PREFIX}{pattern}." if may_be_table else ""
        raise StorageError(f"There is nothing at {pattern}. Check --input.{hint}")
    return paths


def _is_hidden(path: str) -> bool:
    """Return whether the name starts as those do that Spark passes over, and is no partition folder."""
    _, _, name = path.rstrip("/").rpartition("/")
    return name.startswith(("_", ".")) and "=" not in name


def _find_recorded_format(storage: Storage, paths: list[str]) -> str | None:
    for path in paths[:_PATHS_CHECKED_FOR_DELTA]:
        if format := storage.recorded_format(path):
            return format
    return None


def _load(reader: DataFrameReader, format: str | None, paths: list[str] | None) -> DataFrame:
    """Open a source now, so that its errors are raised here. One path is passed by itself, not as a list."""
    source = paths[0] if paths and len(paths) == 1 else paths
    with explain_unknown_format(format):
        df = reader.load(source, format)
        log.debug("Columns: %s", df.columns)  # Connect opens a source only when it is asked about it.
        return df
