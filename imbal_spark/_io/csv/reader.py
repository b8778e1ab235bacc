"""Reading CSV files: the driver inspects each file's head, and Spark checks, parses and types the rows."""

import logging
from collections.abc import Mapping
from functools import partial

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from imbal_spark._io.csv.rows.checking import check_records
from imbal_spark._io.csv.rows.heads import Structure, inspect_heads
from imbal_spark._io.csv.rows.parsing import parse_cells
from imbal_spark._io.csv.rows.scan import FileScan
from imbal_spark._io.csv.rows.separator import USUAL_SEPARATORS
from imbal_spark._io.csv.rows.totals import find_totals
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._io.csv.types import ParsedRows, TypedRows, assign_types
from imbal_spark._spark.failures import translate_errors
from imbal_spark._utils.text import quote

log = logging.getLogger(__name__)


def read_csv(
    spark: SparkSession,
    paths: list[str],
    n_files: int,
    settings: CsvSettings,
    options: Mapping[str, str],
    roles: Mapping[str, Role],
) -> TypedRows:
    """Read the files twice, to check the rows and to find the types, and return a scan that reads them again.

    From here on the names in `options` and `roles` are in lower case, because Spark ignores their case.
    """
    options = {name.lower(): value for name, value in options.items()}
    settings = settings.with_options(options)
    roles = {name.lower(): role for name, role in roles.items()}
    null_value = options.get("nullvalue", "")
    scan = FileScan(spark, paths, options)

    with translate_errors():
        structure = inspect_heads(scan, n_files, settings, options, roles)
        records, summaries = check_records(scan, structure)
        locate = partial(scan.locate, dialect=structure.dialect)

        if not settings.keep_totals:
            for row in find_totals(records, summaries, structure, null_value, roles):
                log.warning("%s is dropped as a row of totals, unless --keep-totals: %s", locate(row), quote(row.text))
                records = records.where((F.col("file") != row.file) | (F.col("text") != row.text))

        is_plain = _is_plain(scan, structure, options)
        parsed = ParsedRows(
            df=parse_cells(records, structure, null_value),
            names=[*structure.names, *scan.partition_names],
            sep=structure.dialect.sep,
            locate=locate,
            n_plain_rows=sum(summary.n_rows for summary in summaries) if is_plain else 0,
        )
        return assign_types(parsed, roles, settings)


def _is_plain(scan: FileScan, structure: Structure, options: Mapping[str, str]) -> bool:
    """Return whether one pattern can match a record's text cell by cell, in the order of the columns."""
    dialect = structure.dialect
    has_usual_dialect = dialect.sep in USUAL_SEPARATORS and dialect.quote == '"' and "nullvalue" not in options
    has_one_order = all(layout.names == structure.names for layout in structure.layouts.values())
    return has_usual_dialect and has_one_order and not scan.partition_names
