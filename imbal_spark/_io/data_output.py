"""Writing a job's rows, in any format, to a path or a table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from imbal_spark._io import delta
from imbal_spark._io.csv import writer as csv_writer
from imbal_spark._io.formats import FORMAT, OPTIONS, format_by_name, known_to_spark, needs_path
from imbal_spark._io.marks import save_marks
from imbal_spark._io.output import Output, OutputSettings
from imbal_spark._io.places import TABLE
from imbal_spark._io.table_output import TableOutput
from imbal_spark._spark.frames import to_pandas
from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.plans import is_large
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import FLAG, TEXT, param, required
from imbal_spark.errors import ParameterError

# Enough rows to tell a measurement from a code, and few enough to read in a moment.
_SAMPLED_ROWS = 2000
_TIMES = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
_FAITHFUL_OPTIONS = {"csv": csv_writer.OPTIONS | _TIMES, "json": {"ignoreNullFields": "false"} | _TIMES}
_FORMATS_WITH_METADATA = ("parquet", "delta")
# Spark reads these back as they were written. CSV is not among them: its formulas are escaped.
_FAITHFUL_FORMATS = ("parquet", "orc", "json")


@dataclass(frozen=True, kw_only=True)
class DataOutputSettings(OutputSettings):
    output: str | None = param(None, TEXT, "the folder to write, or table:NAME")
    output_format: str | None = param(None, FORMAT, "any Spark format; by default the ending tells, or else parquet")
    output_options: Mapping[str, str] | None = param(None, OPTIONS, "options of Spark's writer, such as {sep: ';'}")
    escape_formulas: bool = param(True, FLAG, "CSV: put an apostrophe before text that a spreadsheet would run")

    def _check_place(self) -> None:
        if needs_path(self.output_format, self.output_options):
            required(self.output, "output")
        if self.output is None and self.overwrite:
            raise ParameterError(f"A {self.output_format} output cannot be replaced safely. Leave out --overwrite.")

    def claim(self, spark: SparkSession, inputs: Sequence[str]) -> "DataOutput":
        """Refuse, before any work, an output that would destroy something."""
        path = self.output
        given = dict(self.output_options or {})
        if path is None:
            return DataOutput(None, self.output_format, given)
        if path.startswith(TABLE):
            options = _FAITHFUL_OPTIONS.get(self.output_format or "", {}) | given
            table = TableOutput(spark, path, self.overwrite, self.output_format, options)
            table.check(inputs)
            return DataOutput(table, self.output_format, options)

        named = self.output_format or format_by_name(path)
        if not named and re.fullmatch(r"\w+(\.\w+){1,2}", path) and _is_schema(spark, path.rpartition(".")[0]):
            raise ParameterError(f"--output {path} may be a table or a folder. Write {TABLE}{path} or ./{path}.")
        folder = Output.claim(spark, path, self.overwrite, inputs, format=named)
        options = dict(_FAITHFUL_OPTIONS.get(named or "", {}))
        if named in _FAITHFUL_OPTIONS:
            options["compression"] = "gzip" if path.lower().endswith(".gz") else "none"
            options |= {"sep": "\t"} if ".tsv" in path.lower()[-8:] else {}
        name = named or ("delta" if folder.replaces_delta else "parquet")
        return DataOutput(folder, name, options | given, self.escape_formulas)


@dataclass(frozen=True)
class DataOutput:
    place: Output | TableOutput | None
    """None for a database, which the options name."""
    format: str | None
    """None for a catalog's default."""
    options: Mapping[str, str]
    escape_formulas: bool = False

    def suited_to(self, df: DataFrame) -> "DataOutput":
        """For rows like these. Parquet spends a sixth of its time on dictionaries for measurements, and drops them."""
        if self.format == "csv":
            csv_writer.check_writable(df)
        if self.format != "parquet" or not is_large(df):
            return self
        table = Table.of(df)
        fields = [each for each in table.fields if each.type == T.DoubleType() and re.fullmatch(r"\w+", each.name)]
        first = to_pandas(table.df.selectExpr("0", *(each.ref for each in fields)).limit(_SAMPLED_ROWS))
        varied = (each.name for each in fields if first[each.ref].nunique() > 0.9 * len(first))
        return replace(
            self, options={f"parquet.enable.dictionary#{name}": "false" for name in varied} | dict(self.options)
        )

    @contextmanager
    def written(self, df: DataFrame) -> Iterator[DataFrame]:
        """Write `df` as the output, unless the block fails. Gives the same rows, read back if that is cheaper."""
        if isinstance(self.place, TableOutput):
            with replace(self.place, options=self.options).written(df) as rows:
                yield rows
        elif self.place is None or self.place.is_written_in_place:
            yield df  # this write cannot be taken back, so the block comes before it
            self.write(df, self.place.path if self.place else None)
        else:
            with self.place.staging() as path:
                self.write(df, path)
                yield self._read_back(df, path)

    def write(self, df: DataFrame, path: str | None) -> None:
        """Write to a folder or a database."""
        rows = csv_writer.escape_formulas(df) if self.format == "csv" and self.escape_formulas else df
        writer = rows.write
        folder = self.place if isinstance(self.place, Output) else None
        with known_to_spark(self.format):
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
        if self.format not in _FAITHFUL_FORMATS:
            return df
        return df.sparkSession.read.schema(df.schema).options(**self.options).load(escape_glob(path), self.format)


def _is_schema(spark: SparkSession, name: str) -> bool:
    return "." in name or spark.catalog.databaseExists(f"`{name}`")
