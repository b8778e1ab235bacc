"""Reading a job's input."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from imbal_spark._io.csv.reader import read_csv
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._io.csv.types import TypedRows
from imbal_spark._io.files import places_of
from imbal_spark._io.formats import FORMAT, OPTIONS, format_by_name, known_to_spark, needs_path
from imbal_spark._io.marks import restore_marks
from imbal_spark._io.places import TABLE
from imbal_spark._io.tables import sql_name
from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._utils.params import TEXT, JobValues, LabelParams, from_settings, param, required
from imbal_spark.errors import StorageError

log = logging.getLogger(__name__)

# Without merging, one file's schema would silently drop the columns that only other files have.
_SAFE_OPTIONS = {
    "parquet": {"mergeSchema": "true"},
    "orc": {"mergeSchema": "true"},
    "json": {"mode": "FAILFAST"},
    "xml": {"mode": "FAILFAST"},
}
_FILE_FORMATS = ("csv", "avro", "text", *_SAFE_OPTIONS)
# Each place costs a call to the file system, and a pattern over Delta tables shows one among its first matches.
_PLACES_ASKED = 100


@dataclass(frozen=True, kw_only=True)
class InputSettings(CsvSettings):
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
        """For a job that uses only the columns that it names, and so must not stop on 03/04 or on a word in another."""
        return replace(self, date_order=self.date_order or "text", uses_every_column=False)

    @property
    def paths(self) -> list[str]:
        return [self.input] if self.input else []

    def read(self, spark: SparkSession, roles: Mapping[str, Role]) -> DataFrame:
        """The input, for a job that reads it many times. `roles` apply to CSV, whose columns have no types."""
        rows = self.scan(spark, roles)
        is_parsed = rows.missing is not None
        return pin(rows.df, always=True) if is_parsed else rows.df

    def scan(self, spark: SparkSession, roles: Mapping[str, Role]) -> TypedRows:
        """The input, of which no copy is kept."""
        options = dict(self.input_options or {})
        path = self.input
        log.info("Reading %s", path or self.input_format)
        if path is None:
            return self._as_stored(_loaded(spark.read.options(**options), self.input_format, None))
        places = places_of(spark, path)
        paths = places.matches(path)
        if not path.startswith(TABLE) and not _is_hidden(path) and "*" in path:
            paths = [each for each in paths if not _is_hidden(each)]
        if not paths:
            may_be_table = re.fullmatch(r"[\w.]+", path) and not format_by_name(path)
            hint = f" For a table, write {TABLE}{path}." if may_be_table else ""
            raise StorageError(f"There is nothing at {path}. Check --input.{hint}")
        if path.startswith(TABLE):
            return self._as_stored(spark.read.options(**options).table(sql_name(path)))
        if own := next(filter(None, map(places.own_format, paths[:_PLACES_ASKED])), None):
            if self.input_format not in (None, own):
                raise StorageError(f"{path} is a Delta table, whose files hold deleted rows too. Drop --input-format.")
            rows = self._as_stored(_loaded(spark.read.options(**options), own, paths))
        elif self.input_format in (None, *_FILE_FORMATS):
            # Spark takes each path for a pattern, also a name that a pattern has matched.
            rows = self._scan_files(spark, [escape_glob(each) for each in paths], options, roles)
        else:
            rows = self._as_stored(_loaded(spark.read.options(**options), self.input_format, paths))
        return rows._replace(df=restore_marks(spark, paths, rows.df))

    def _scan_files(
        self, spark: SparkSession, patterns: list[str], options: Mapping[str, str], roles: Mapping[str, Role]
    ) -> TypedRows:
        files = spark.read.options(**options).format("binaryFile").load(patterns).inputFiles()
        if not files:
            raise StorageError(f"{self.input} holds no data. Check --input.")
        name, *others = {self.input_format or format_by_name(file) or "parquet" for file in files}
        if others:
            raise StorageError(f"{self.input} holds files of several formats. Narrow it with a pattern such as *.csv.")
        if name == "csv":
            return read_csv(spark, patterns, len(files), self, options, roles)
        reader = spark.read.options(**_SAFE_OPTIONS.get(name, {})).options(**options)
        try:
            return self._as_stored(_loaded(reader, name, patterns))
        except SPARK_ERRORS as error:
            is_guess = not self.input_format and not any(map(format_by_name, files))
            if not is_guess or "not a Parquet file" not in str(error):
                raise
            raise StorageError(
                f"{self.input} is not Parquet, and its ending names no other format. Add --input-format, such as csv. "
                "Unpack a zip file first, and save a workbook as CSV."
            ) from error

    def _as_stored(self, df: DataFrame) -> TypedRows:
        if self.column_types:
            log.warning("--column-types applies to CSV only. This input keeps its own types")
        return TypedRows(df)


def _is_hidden(path: str) -> bool:
    """Spark passes over such a name inside a folder, but would read an unfinished result that a pattern matches."""
    name = path.rstrip("/").rpartition("/")[2]
    return name.startswith(("_", ".")) and "=" not in name


def _loaded(reader: DataFrameReader, name: str | None, paths: list[str] | None) -> DataFrame:
    with known_to_spark(name):
        df = reader.load(paths[0] if paths and len(paths) == 1 else paths, name)
        log.debug("Columns: %s", df.columns)  # Connect opens a source only when asked about it
        return df


def roles_in(values: JobValues) -> dict[str, Role]:
    """What a job's settings tell of its input's columns."""
    codes = [*values.get("categorical_cols", ()), *values.get("strata", ())]
    codes += [values[name] for name in ("id_col", "group_col") if name in values]
    roles: dict[str, Role] = dict.fromkeys(values.get("exclude_cols", ()), "any")
    roles |= dict.fromkeys(codes, "code")
    return roles | {from_settings(LabelParams, values).label_col: "label"}
