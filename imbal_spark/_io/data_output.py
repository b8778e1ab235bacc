"""Writing a job's rows, in any format, to a folder, a table or a database.

A job calls `DataOutputSettings.claim` before any work, `DataOutput.suited_to` once it has read its input, and
`DataOutput.written` with its result.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from imbal_spark._io.csv import writer as csv_writer
from imbal_spark._io.folder_output import FolderOutput, OutputSettings
from imbal_spark._io.formats import FORMAT, OPTIONS, explain_unknown_format, format_by_ending, needs_path
from imbal_spark._io.marks import save_marks
from imbal_spark._io.storage.base import TABLE_PREFIX
from imbal_spark._io.writing import delta
from imbal_spark._io.writing.table_output import TableOutput
from imbal_spark._spark.frames import to_pandas
from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.plans import is_large
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import FLAG, TEXT, param, required
from imbal_spark.errors import ParameterError

_MICROSECOND_OPTIONS = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
"""By default Spark writes a time as text to the millisecond only."""

_TEXT_FORMAT_OPTIONS = {
    "csv": csv_writer.OPTIONS | _MICROSECOND_OPTIONS,
    "json": {"ignoreNullFields": "false"} | _MICROSECOND_OPTIONS,
}
"""The options with which these formats lose no value."""

_FORMATS_WITH_METADATA = ("parquet", "delta")
"""These store column metadata themselves. Other formats get a side file of marks."""

_LOSSLESS_FORMATS = ("parquet", "orc", "json")
"""Spark reads these back as they were written. CSV is not among them, as its formulas are escaped."""

_DOTTED_NAME = re.compile(r"\w+(\.\w+){1,2}")
"""Matches `shop.orders` and `main.shop.orders`, which may be meant as tables."""

_TSV_ENDING_LENGTH = len(".tsv.bz2")
"""The last characters of a path, in which ".tsv" stands if it is the ending or is followed by a compression's."""

_SAMPLED_ROWS = 2000
"""Enough rows to tell a measurement from a code, and few enough to read in a moment."""

_DISTINCT_SHARE_OF_MEASUREMENTS = 0.9
"""A column is taken for a measurement only if nearly all sampled values differ, as a dictionary pays if they repeat."""


@dataclass(frozen=True, kw_only=True)
class DataOutputSettings(OutputSettings):
    """The settings of a job that writes rows."""

    output: str | None = param(None, TEXT, "the folder to write, or table:NAME")
    output_format: str | None = param(None, FORMAT, "any Spark format; by default the ending tells, or else parquet")
    output_options: Mapping[str, str] | None = param(None, OPTIONS, "options of Spark's writer, such as {sep: ';'}")
    escape_formulas: bool = param(True, FLAG, "CSV: put an apostrophe before text that a spreadsheet would run")

    def _check_output(self) -> None:
        if needs_path(self.output_format, self.output_options):
            required(self.output, "output")
        if self.output is None and self.overwrite:
            raise ParameterError(f"A {self.output_format} output cannot be replaced safely. Leave out --overwrite.")

    def claim(self, spark: SparkSession, inputs: Sequence[str]) -> "DataOutput":
        """Refuse, before any work, an output that would destroy something."""
        user_options = dict(self.output_options or {})
        if self.output is None:
            return DataOutput(None, self.output_format, user_options)
        if self.output.startswith(TABLE_PREFIX):
            return self._claim_table(spark, self.output, inputs, user_options)
        return self._claim_folder(spark, self.output, inputs, user_options)

    def _claim_table(
        self, spark: SparkSession, path: str, inputs: Sequence[str], user_options: dict[str, str]
    ) -> "DataOutput":
        options = _TEXT_FORMAT_OPTIONS.get(self.output_format or "", {}) | user_options
        table = TableOutput(spark, path, self.overwrite, self.output_format, options)
        table.check(inputs)
        return DataOutput(table, self.output_format, options)

    def _claim_folder(
        self, spark: SparkSession, path: str, inputs: Sequence[str], user_options: dict[str, str]
    ) -> "DataOutput":
        format = self.output_format or format_by_ending(path)
        if not format and _may_be_table(spark, path):
            raise ParameterError(f"--output {path} may be a table or a folder. Write {TABLE_PREFIX}{path} or ./{path}.")
        folder = FolderOutput.claim(spark, path, self.overwrite, inputs, may_be_delta=format in (None, "delta"))
        if not format:
            format = "delta" if folder.replaces_delta else "parquet"
        return DataOutput(folder, format, _default_options(format, path) | user_options, self.escape_formulas)


@dataclass(frozen=True)
class DataOutput:
    """Where and how a job's rows are written."""

    destination: FolderOutput | TableOutput | None
    """A folder, a table, or None for a database, which the options name."""
    format: str | None
    """None for a catalog's default."""
    options: Mapping[str, str]
    escape_formulas: bool = False

    def suited_to(self, df: DataFrame) -> "DataOutput":
        """Refuse columns of `df` that CSV cannot hold, and return this output with options that suit such rows."""
        if self.format == "csv":
            csv_writer.check_writable(df)
        if self.format != "parquet" or not is_large(df):
            return self
        # Parquet spends a sixth of its time on dictionaries for measurements, and then drops them.
        no_dictionaries = {f"parquet.enable.dictionary#{name}": "false" for name in _find_measurements(df)}
        return replace(self, options=no_dictionaries | dict(self.options))

    @contextmanager
    def written(self, df: DataFrame) -> Iterator[DataFrame]:
        """Write `df`, unless the `with` block fails. The block gets the same rows, read back where possible."""
        destination = self.destination
        if isinstance(destination, TableOutput):
            with replace(destination, options=self.options).written(df) as rows:
                yield rows
        elif destination is None or destination.is_written_in_place:
            yield df  # This write cannot be taken back, so the block runs before it.
            self.write(df, destination.path if destination else None)
        else:
            with destination.staging() as staged:
                self.write(df, staged)
                yield self._read_back(df, staged)

    def write(self, df: DataFrame, path: str | None) -> None:
        """Write to the folder `path`, or without a path to the database."""
        folder = self.destination if isinstance(self.destination, FolderOutput) else None
        rows = df
        if self.format == "csv" and self.escape_formulas:
            rows = csv_writer.escape_formulas(df)

        writer = rows.write
        with explain_unknown_format(self.format):
            if self.format == "delta":
                writer = writer.options(**delta.column_mapping_options(df))
            if folder and folder.replaces_delta:
                partitioning = delta.folder_partitioning(df.sparkSession, folder.path)
                partitioning.check_fits(df, str(folder))
                writer = partitioning.apply(writer).mode("overwrite").options(**delta.OVERWRITE_OPTIONS)
            writer.options(**self.options).save(path, self.format)

        if folder and path and self.format not in _FORMATS_WITH_METADATA:
            save_marks(folder.files, path, df)

    def _read_back(self, df: DataFrame, path: str) -> DataFrame:
        """Return the rows as a scan of what was written, which saves computing them again, unless that alters them."""
        if self.format not in _LOSSLESS_FORMATS:
            return df
        reader = df.sparkSession.read.schema(df.schema).options(**self.options)
        return reader.load(escape_glob(path), self.format)


def _may_be_table(spark: SparkSession, path: str) -> bool:
    """Return whether the path has the three parts of a table's name, or two of which the first is a schema."""
    if not _DOTTED_NAME.fullmatch(path):
        return False
    namespace, _, _ = path.rpartition(".")
    return "." in namespace or spark.catalog.databaseExists(f"`{namespace}`")


def _default_options(format: str, path: str) -> dict[str, str]:
    """Return the options that lose no value, and for text the compression and separator that the ending names."""
    if format not in _TEXT_FORMAT_OPTIONS:
        return {}
    options = dict(_TEXT_FORMAT_OPTIONS[format])
    options["compression"] = "gzip" if path.lower().endswith(".gz") else "none"
    if ".tsv" in path.lower()[-_TSV_ENDING_LENGTH:]:
        options["sep"] = "\t"
    return options


def _find_measurements(df: DataFrame) -> list[str]:
    """Return the names of the double columns whose first values hardly repeat. One Spark action."""
    table = Table.of(df)
    # The name goes into a Parquet option, so it must be a plain word.
    doubles = [field for field in table.fields if field.type == T.DoubleType() and re.fullmatch(r"\w+", field.name)]
    refs = [field.ref for field in doubles]
    # The constant keeps the selection from being empty.
    sample = to_pandas(table.df.selectExpr("0", *refs).limit(_SAMPLED_ROWS))
    distinct_needed = _DISTINCT_SHARE_OF_MEASUREMENTS * len(sample)
    return [field.name for field in doubles if sample[field.ref].nunique() > distinct_needed]
