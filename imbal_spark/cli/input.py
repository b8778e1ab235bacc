"""Reading a job's input."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from imbal_spark._params import TEXT, LabelParams, build, param
from imbal_spark._spark.udfs import SPARK_ERRORS
from imbal_spark.cli.config import Values, required
from imbal_spark.cli.csv.reader import CsvSettings
from imbal_spark.cli.csv.types import Role
from imbal_spark.cli.files import places_of
from imbal_spark.cli.formats import FORMAT, OPTIONS, format_by_name, known_to_spark, needs_path
from imbal_spark.cli.places import TABLE
from imbal_spark.cli.tables import sql_name
from imbal_spark.errors import StorageError

log = logging.getLogger(__name__)

# Without merging, one file's schema would silently drop the columns that only other files have.
_SAFE_OPTIONS = {
    "parquet": {"mergeSchema": "true"},
    "orc": {"mergeSchema": "true"},
    "json": {"mode": "FAILFAST"},
    "xml": {"mode": "FAILFAST"},
}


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

    def ignoring_dates(self) -> "InputSettings":
        """For a job that has no use for dates, and so must not stop on a day such as 03/04."""
        return replace(self, date_order=self.date_order or "text")

    @property
    def paths(self) -> list[str]:
        return [self.input] if self.input else []

    def read(self, spark: SparkSession, roles: Mapping[str, Role]) -> DataFrame:
        options, path = dict(self.input_options or {}), self.input
        log.info("Reading %s", path or self.input_format)
        if path is None:
            return _loaded(spark.read.options(**options), self.input_format, None)
        places = places_of(spark, path)
        if not (paths := places.matches(path)):
            hint = f" For a table, write {TABLE}{path}." * bool(
                re.fullmatch(r"[\w.]+", path) and not format_by_name(path)
            )
            raise StorageError(f"There is nothing at {path}. Check --input.{hint}")
        if path.startswith(TABLE):
            return spark.read.options(**options).table(sql_name(path))

        files, name, is_guess = 0, self.input_format, False
        if own := next(filter(None, map(places.own_format, paths[:100])), None):
            if name not in (None, own):
                raise StorageError(f"{path} is a Delta table, whose files hold deleted rows too. Drop --input-format.")
            name = own
        elif name in (None, "csv", *_SAFE_OPTIONS):
            names = spark.read.options(**options).format("binaryFile").load(paths).inputFiles()
            if not names:
                raise StorageError(f"{path} holds no data. Check --input.")
            is_guess = not name and not any(map(format_by_name, names))
            files, (name, *others) = len(names), {name or format_by_name(each) or "parquet" for each in names}
            if others:
                raise StorageError(f"{path} holds files of several formats. Narrow it with a pattern such as *.csv.")
        assert name is not None
        if name == "csv":
            return self.read_csv(spark, paths, files, options, roles)
        reader = spark.read.options(**_SAFE_OPTIONS.get(name, {})).options(**options)
        try:
            return _loaded(reader, name, paths if len(paths) > 1 else paths[0])
        except SPARK_ERRORS as error:
            if not is_guess or "not a Parquet file" not in str(error):
                raise
            raise StorageError(
                f"{path} is not Parquet, and its ending names no other format. Add --input-format, such as csv. Unpack "
                "a zip file first, and save a workbook as CSV."
            ) from error


def _loaded(reader: DataFrameReader, name: str | None, paths: str | list[str] | None) -> DataFrame:
    with known_to_spark(name):
        df = reader.load(paths, name)
        log.debug("Columns: %s", df.columns)  # Connect opens a source only when asked about it
        return df


def roles_in(values: Values) -> dict[str, Role]:
    """What a job's settings tell of its input's columns."""
    codes = [*values.get("categorical_cols", ()), *values.get("strata", ())]
    codes += [values[name] for name in ("id_col", "group_col") if name in values]
    roles: dict[str, Role] = dict.fromkeys(codes, "code")
    return roles | {build(LabelParams, values).label_col: "label"}
