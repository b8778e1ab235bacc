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

log = logging.getLogger(__name__)

_DELTA_LOCATION = re.compile(r"(?:PreparedDelta|TahoeLog)FileIndex \[(.+)\]")
_ICEBERG_SNAPSHOT = re.compile(r"^IcebergScan\(.*?\bsnapshotId=(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class _VersionedTable:
    name_parts: list[str]
    snapshot: int | None = None
    """Iceberg's plan gives the version. Delta's does not."""

    @property
    def name(self) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in self.name_parts)


def at_one_version(df: DataFrame) -> DataFrame:
    """`df` fixed at its present version if it is a whole Delta or Iceberg table, and otherwise `df` itself."""
    scans = [node for node in physical_nodes(df) if node.operator.endswith("Scan")]
    table = _table_of(scans[0]) if len(scans) == 1 else None
    # Spark would take `${...}` for a variable, even in back-ticks.
    if table is None or "${" in table.name:
        return df
    try:
        return _read_again(df, table)
    except SPARK_ERRORS as error:  # a table may refuse time travel, for example if it has a row filter
        log.debug("Cannot read %s at one version: %s", table.name, error)
        return df


def _table_of(scan: PlanNode) -> _VersionedTable | None:
    """Titles are "Scan parquet NAME" for Delta, without the name if it was read by path, and "BatchScan NAME"."""
    words = scan.title.split()
    if location := _DELTA_LOCATION.fullmatch(scan.entry("Location")):
        is_named = len(words) == 3
        return _VersionedTable(_split_name(words[2]) if is_named else ["delta", location[1]])
    if snapshot := _ICEBERG_SNAPSHOT.search(scan.details):
        return _VersionedTable(_split_name(words[-1]), int(snapshot[1]))
    return None


def _split_name(name: str) -> list[str]:
    return [quoted or plain for quoted, plain in re.findall(r"`([^`]+)`|([^.`]+)", name)]


def _read_again(df: DataFrame, table: _VersionedTable) -> DataFrame:
    spark = df.sparkSession
    newest = spark.table(table.name)
    # A filter, a view or a version that the user chose for a Delta table makes the plans differ.
    if len(newest.columns) != len(df.columns) or not newest.toDF(*df.columns).sameSemantics(df):
        return df
    version = table.snapshot
    if version is None:
        version = spark.sql(f"DESCRIBE HISTORY {table.name} LIMIT 1").collect()[0]["version"]
    fixed = spark.sql(f"SELECT * FROM {table.name} VERSION AS OF {version}")
    if fixed.schema != newest.schema:  # a version has the columns of its own time
        return df
    log.info("Reading %s at version %d", table.name, version)
    return fixed.toDF(*df.columns)
