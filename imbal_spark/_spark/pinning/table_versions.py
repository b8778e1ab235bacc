"""Reading a Delta or Iceberg table at one version, as each Spark action would otherwise read the newest.

The DataFrame API cannot change the scan inside a plan. It can only read the table anew, which is the same thing if
the DataFrame is the whole table and nothing else.
"""

import logging
import re
from dataclasses import dataclass

from pyspark.sql import DataFrame

from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.plan_text import PlanNode
from imbal_spark._spark.plans import physical_nodes
from imbal_spark._spark.table import quote_identifier

log = logging.getLogger(__name__)

_DELTA_LOCATION = re.compile(r"(?:PreparedDelta|TahoeLog)FileIndex \[(.+)\]")
_ICEBERG_SNAPSHOT = re.compile(r"^IcebergScan\(.*?\bsnapshotId=(\d+)", re.MULTILINE)
_NAME_PART = re.compile(r"`([^`]+)`|([^.`]+)")


@dataclass(frozen=True)
class _VersionedTable:
    """A table that keeps its past versions."""

    name_parts: list[str]
    """Its catalog, schema and name; or "delta" and a path."""
    snapshot: int | None = None
    """The version that the plan reads. Iceberg's plan shows it, and Delta's does not."""

    @property
    def name(self) -> str:
        """The name as SQL text."""
        return ".".join(quote_identifier(part) for part in self.name_parts)


def at_one_version(df: DataFrame) -> DataFrame:
    """`df` fixed at its present version if it is a whole Delta or Iceberg table, and otherwise `df` itself."""
    scans = [node for node in physical_nodes(df) if node.operator.endswith("Scan")]
    if len(scans) != 1:
        return df
    table = _find_versioned_table(scans[0])
    # Spark would take `${...}` for a variable, even in back-ticks.
    if table is None or "${" in table.name:
        return df
    try:
        return _read_at_present_version(df, table)
    except SPARK_ERRORS as error:  # a table may refuse time travel, for example if it has a row filter
        log.debug("Cannot read %s at one version: %s", table.name, error)
        return df


def _find_versioned_table(scan: PlanNode) -> _VersionedTable | None:
    """The Delta or Iceberg table that a scan reads, if it reads one."""
    title_words = scan.title.split()
    if location := _DELTA_LOCATION.fullmatch(scan.entry("Location")):
        match title_words:
            case [_, _, name]:  # "Scan parquet NAME"
                return _VersionedTable(_split_name(name))
            case _:  # the table was read by its path
                return _VersionedTable(["delta", location[1]])
    if snapshot := _ICEBERG_SNAPSHOT.search(scan.details):
        name = title_words[-1]  # "BatchScan NAME"
        return _VersionedTable(_split_name(name), int(snapshot[1]))
    return None


def _split_name(name: str) -> list[str]:
    """The parts of a dotted name, without any back-ticks around them."""
    return [quoted or plain for quoted, plain in _NAME_PART.findall(name)]


def _read_at_present_version(df: DataFrame, table: _VersionedTable) -> DataFrame:
    """Read the table anew with `VERSION AS OF`, or return `df` if that would not give the same rows and columns."""
    spark = df.sparkSession
    newest = spark.table(table.name)
    # A filter, a view or a version that the user chose for a Delta table makes the plans differ.
    if len(newest.columns) != len(df.columns) or not newest.toDF(*df.columns).sameSemantics(df):
        return df
    version = table.snapshot
    if version is None:
        version = spark.sql(f"DESCRIBE HISTORY {table.name} LIMIT 1").collect()[0]["version"]
    fixed = spark.sql(f"SELECT * FROM {table.name} VERSION AS OF {version}")
    if fixed.schema != newest.schema:  # a version has the columns that the table had when it was written
        return df
    log.info("Reading %s at version %d", table.name, version)
    return fixed.toDF(*df.columns)
