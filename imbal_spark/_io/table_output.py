"""Output to a catalog table.

No table is renamed. Some catalogs refuse that, and Spark's in-memory one loses a renamed table's partitions.
"""

import logging
import uuid
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from imbal_spark._io import delta
from imbal_spark._io.formats import known_to_spark
from imbal_spark._io.marks import marks_of
from imbal_spark._io.overlap import check_no_overlap
from imbal_spark._io.partitioning import Partitioning
from imbal_spark._io.places import TABLE, TRANSACTIONAL_FORMATS
from imbal_spark._io.tables import Tables, name_parts, quoted, sql_name
from imbal_spark._spark.failures import SPARK_ERRORS, root_cause
from imbal_spark.errors import StorageError

log = logging.getLogger(__name__)

_SESSION_CATALOG = "spark_catalog"
# With its ending, a working table's name then has at most 63 bytes. PostgreSQL cuts a longer name off in silence, which
# would give two working tables the same one.
_LONGEST_STEM = 32
_FAITHFUL_FORMATS = ("parquet", "orc", *TRANSACTIONAL_FORMATS)


@dataclass(frozen=True)
class TableOutput:
    spark: SparkSession
    path: str
    overwrite: bool
    format: str | None
    """None for the format of a Delta or Iceberg table that is replaced, and otherwise the catalog's default."""
    options: Mapping[str, str]

    @property
    def _tables(self) -> Tables:
        return Tables(self.spark)

    def check(self, inputs: Sequence[str]) -> None:
        """Refuse, before any work, an output that would destroy something."""
        check_no_overlap(self.spark, self.path, inputs)
        *namespace, _ = name_parts(self.path)
        is_schema = namespace not in ([], [self._tables.catalog_of(self.path)])
        if is_schema and not self.spark.catalog.databaseExists(".".join(map(quoted, namespace))):
            raise StorageError(f"There is no schema {'.'.join(namespace)}. Create it, or change --output.")
        self._put_back()  # a job may have been killed in the middle of its swap
        if self._tables.exists(self.path):
            self._check_replaceable()

    @contextmanager
    def written(self, df: DataFrame) -> Iterator[DataFrame]:
        """Write `df` as the table, unless the block fails. Gives the same rows, read back if that is cheaper."""
        if not self._tables.exists(self.path):
            with self._created(df, self.path, Partitioning()) as rows:
                yield rows
        else:
            self._check_replaceable()
            old = self._tables.describe(self.path)
            partitioning = Partitioning.of(old)
            partitioning.check_fits(df, self.path)
            # A transaction cannot be taken back, so the block comes before it.
            if self._is_transactional(old.provider) and self._has_columns_of(df, old.provider):
                yield df
                df.writeTo(sql_name(self.path)).options(**self.options).overwrite(F.lit(True))
            elif self._replaces_atomically(old.provider):
                yield df
                replace(self, format=self.format or old.provider).write(df, self.path, partitioning, replacing=True)
            else:
                self._check_managed()
                staged = self._aside(f"unfinished_{uuid.uuid4().hex[:12]}")
                output = replace(self, format=old.provider) if self._is_transactional(old.provider) else self
                with output._created(df, staged, partitioning) as rows:
                    yield rows
                output._swap(staged)
        if marks_of(self._read(self.path)) != marks_of(df):
            log.warning(
                "%s keeps no column metadata, so later jobs cannot tell resampled rows, weights or scores in it from "
                "others. For that, write Parquet or Delta.",
                self.path,
            )

    def write(self, df: DataFrame, path: str, partitioning: Partitioning, replacing: bool = False) -> None:
        """Create the table `path`, or have its catalog replace it."""
        # The catalog's default may be Delta. Other formats pass over Delta's options.
        options = delta.column_mapping_options(df) if self.format in (None, "delta") else {}
        options |= self.options
        in_session_catalog = self._tables.catalog_of(path) == _SESSION_CATALOG
        with known_to_spark(self.format):
            # Only saveAsTable gives Spark's own catalog its default format, and keeps a Delta table's properties.
            # But it always names a format, which a database refuses, and it knows no partition transforms.
            if (self.format or in_session_catalog) and not partitioning.transforms:
                for_plug_in = self.format in TRANSACTIONAL_FORMATS or not in_session_catalog
                writer = partitioning.apply(df.write.options(**options), for_plug_in)
                if replacing:
                    writer = writer.mode("overwrite").options(**delta.OVERWRITE_OPTIONS)
                writer.saveAsTable(sql_name(path), self.format)
                return
            writer_v2 = partitioning.apply_v2(df.writeTo(sql_name(path)).options(**options))
            if self.format:
                writer_v2 = writer_v2.using(self.format)
            if replacing:
                writer_v2.createOrReplace()
            else:
                writer_v2.create()

    def _check_replaceable(self) -> None:
        if self._kind() not in ("MANAGED", "EXTERNAL"):
            raise StorageError(f"{self.path} is a view, which this job cannot replace safely. Name another table.")
        provider = self._tables.own_format(self.path)
        if not self._is_transactional(provider) and not self._replaces_atomically(provider):
            self._check_managed()
        if not self.overwrite:
            raise StorageError(
                f"{self.path} exists already. Add --overwrite to replace it, or choose another --output."
            )

    def _check_managed(self) -> None:
        if self._kind() == "EXTERNAL":
            raise StorageError(
                f"{self.path} is an external table, which this job cannot replace safely. Name another table."
            )

    def _kind(self) -> str:
        return self.spark.catalog.getTable(sql_name(self.path)).tableType

    def _is_transactional(self, provider: str | None) -> bool:
        return provider in TRANSACTIONAL_FORMATS and self.format in (None, provider)

    def _has_columns_of(self, df: DataFrame, provider: str | None) -> bool:
        """Whether the table needs only new rows. Delta stores marks with its columns, so they must agree too."""
        table = self._read(self.path)
        return table.dtypes == df.dtypes and (provider != "delta" or marks_of(table) == marks_of(df))

    def _replaces_atomically(self, provider: str | None) -> bool:
        """Whether the catalog keeps the old table until the new one is whole. Other catalogs drop it first."""
        # A plug-in for Spark's own catalog is planned as atomic for all tables, but is so only for those of its format.
        if self._tables.catalog_of(self.path) == _SESSION_CATALOG and not self._is_transactional(provider):
            return False
        using = f"USING {quoted(provider)}" if provider else ""
        plan = self.spark.sql(f"EXPLAIN CREATE OR REPLACE TABLE {sql_name(self.path)} {using} AS SELECT 1 AS one")
        return any("AtomicReplaceTableAsSelect" in text for (text,) in plan.collect())

    @contextmanager
    def _created(self, df: DataFrame, path: str, partitioning: Partitioning) -> Iterator[DataFrame]:
        """Write a new table, and drop it if the block fails. Spark itself leaves none if the write fails."""
        self.write(df, path, partitioning)
        try:
            yield self._read(path) if self._tables.own_format(path) in _FAITHFUL_FORMATS else df
        except BaseException:
            with suppress(*SPARK_ERRORS):
                self._tables.drop(path)
            raise

    def _swap(self, staged: str) -> None:
        """Copy the whole result in `staged` to its place. Whatever fails, it and the earlier rows are both kept."""
        replaced = self._aside("replaced")
        try:
            self._tables.drop(replaced)
            self._in_default_format()._copy(self.path, replaced)
            self._tables.drop(self.path)
            self._copy(staged, self.path)
        except BaseException as error:
            with suppress(*SPARK_ERRORS):
                self._put_back()
            if not isinstance(error, SPARK_ERRORS):
                raise
            earlier = f", and the earlier rows in {replaced}" if self._tables.exists(replaced) else ""
            raise StorageError(
                f"Cannot replace {self.path}: {root_cause(error)} The new result is kept in {staged}{earlier}."
            ) from error
        self._tables.drop(replaced)
        self._tables.drop(staged)

    def _put_back(self) -> None:
        """Return the earlier rows that were copied aside, if nothing has taken their place."""
        replaced = self._aside("replaced")
        if self._tables.exists(replaced) and not self._tables.exists(self.path):
            self._in_default_format()._copy(replaced, self.path)
            self._tables.drop(replaced)

    def _in_default_format(self) -> "TableOutput":
        """For the earlier rows, which the format of the new ones may be unable to hold."""
        return replace(self, format=None, options={})

    def _copy(self, source: str, target: str) -> None:
        self.write(self._read(source), target, Partitioning.of(self._tables.describe(source)))

    def _read(self, path: str) -> DataFrame:
        return self.spark.table(sql_name(path))

    def _aside(self, state: str) -> str:
        *namespace, name = name_parts(self.path)
        encoded = name.encode()
        if len(encoded) > _LONGEST_STEM:
            checksum = f"_{zlib.crc32(encoded):08x}"
            name = encoded[: _LONGEST_STEM - len(checksum)].decode(errors="ignore") + checksum
        return TABLE + ".".join(map(quoted, (*namespace, f"{name}__imbal_{state}")))
