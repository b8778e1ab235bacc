"""Output to a catalog table.

A table that exists is replaced in the first of these ways that applies:

1. A Delta or Iceberg table with the same columns gets its new rows in one transaction.
2. A catalog that can replace a table atomically does so.
3. A managed table is swapped with a staging table, as `table_swap` describes.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from imbal_spark._io.formats import TRANSACTIONAL_FORMATS
from imbal_spark._io.marks import marks_of
from imbal_spark._io.storage.tables import Tables, name_parts, quote_identifier, sql_name
from imbal_spark._io.writing.overlap import check_no_overlap
from imbal_spark._io.writing.partitioning import Partitioning
from imbal_spark._io.writing.table_swap import new_staging_table, restore_backup, swap_table
from imbal_spark._io.writing.table_writer import SESSION_CATALOG, TableWriter
from imbal_spark.errors import StorageError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableOutput:
    """The table that a job is to write. Below, a `provider` is the format of the table that exists already."""

    spark: SparkSession
    path: str
    """`table:NAME`."""
    overwrite: bool
    format: str | None
    """None for the format of a Delta or Iceberg table that is replaced, and otherwise the catalog's default."""
    options: Mapping[str, str]

    def check(self, inputs: Sequence[str]) -> None:
        """Refuse, before any work, an output that would destroy something."""
        check_no_overlap(self.spark, self.path, inputs)
        self._check_schema_exists()
        restore_backup(self._tables, self.path)  # A job may have been killed in the middle of its swap.
        if self._tables.exists(self.path):
            self._check_replaceable()

    @contextmanager
    def written(self, df: DataFrame) -> Iterator[DataFrame]:
        """Write `df` as the table, unless the `with` block fails. It gets the same rows, read back where possible."""
        if self._tables.exists(self.path):
            writing = self._replaced_by(df)
        else:
            writing = self._writer(self.format).created(df, self.path, Partitioning())
        with writing as rows:
            yield rows

        if marks_of(self._tables.read(self.path)) != marks_of(df):
            log.warning(
                "%s keeps no column metadata, so later jobs cannot tell resampled rows, weights or scores in it from "
                "others. For that, write Parquet or Delta.",
                self.path,
            )

    @contextmanager
    def _replaced_by(self, df: DataFrame) -> Iterator[DataFrame]:
        self._check_replaceable()
        description = self._tables.describe(self.path)
        provider = description.provider
        partitioning = Partitioning.of(description)
        partitioning.check_fits(df, self.path)

        # A transaction cannot be taken back, so in the first two cases the caller's block runs before the write.
        if self._is_transactional(provider) and self._needs_only_new_rows(df, provider):
            yield df
            df.writeTo(sql_name(self.path)).options(**self.options).overwrite(F.lit(True))
        elif self._replaces_atomically(provider):
            yield df
            self._writer(self.format or provider).write(df, self.path, partitioning, replacing=True)
        else:
            self._check_not_external()
            staged = new_staging_table(self.path)
            writer = self._writer(provider if self._is_transactional(provider) else self.format)
            with writer.created(df, staged, partitioning) as rows:
                yield rows
            swap_table(writer, staged, self.path)

    @property
    def _tables(self) -> Tables:
        return Tables(self.spark)

    def _writer(self, format: str | None) -> TableWriter:
        return TableWriter(self._tables, format, self.options)

    def _check_schema_exists(self) -> None:
        *namespace, _ = name_parts(self.path)
        catalog = self._tables.catalog_of(self.path)
        if not namespace or namespace == [catalog]:
            return
        if not self.spark.catalog.databaseExists(".".join(map(quote_identifier, namespace))):
            raise StorageError(f"There is no schema {'.'.join(namespace)}. Create it, or change --output.")

    def _check_replaceable(self) -> None:
        if self._tables.table_type(self.path) not in ("MANAGED", "EXTERNAL"):
            raise StorageError(f"{self.path} is a view, which this job cannot replace safely. Name another table.")
        provider = self._tables.recorded_format(self.path)
        if not self._is_transactional(provider) and not self._replaces_atomically(provider):
            self._check_not_external()
        if not self.overwrite:
            raise StorageError(
                f"{self.path} exists already. Add --overwrite to replace it, or choose another --output."
            )

    def _check_not_external(self) -> None:
        """Refuse to swap an external table, which would come back as a managed one, away from its files."""
        if self._tables.table_type(self.path) == "EXTERNAL":
            raise StorageError(
                f"{self.path} is an external table, which this job cannot replace safely. Name another table."
            )

    def _is_transactional(self, provider: str | None) -> bool:
        """Return whether the table has a format with transactions, and is to keep it."""
        return provider in TRANSACTIONAL_FORMATS and self.format in (None, provider)

    def _needs_only_new_rows(self, df: DataFrame, provider: str | None) -> bool:
        """Return whether the table has the columns of `df`. Delta stores marks with its columns, so they must agree."""
        table = self._tables.read(self.path)
        if table.dtypes != df.dtypes:
            return False
        return provider != "delta" or marks_of(table) == marks_of(df)

    def _replaces_atomically(self, provider: str | None) -> bool:
        """Return whether the catalog keeps the old table until the new one is complete. Others drop it first."""
        # A plug-in for Spark's own catalog is planned as atomic for all tables, but is so only for those of its format.
        if self._tables.catalog_of(self.path) == SESSION_CATALOG and not self._is_transactional(provider):
            return False
        using = f"USING {quote_identifier(provider)}" if provider else ""
        plan = self.spark.sql(f"EXPLAIN CREATE OR REPLACE TABLE {sql_name(self.path)} {using} AS SELECT 1 AS one")
        return any("AtomicReplaceTableAsSelect" in text for (text,) in plan.collect())
