"""One write to a catalog table, by whichever of Spark's two writers suits the catalog."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pyspark.sql import DataFrame

from imbal_spark._io.formats import TRANSACTIONAL_FORMATS, explain_unknown_format
from imbal_spark._io.storage.tables import Tables, sql_name
from imbal_spark._io.writing import delta
from imbal_spark._io.writing.partitioning import Partitioning
from imbal_spark._spark.failures import SPARK_ERRORS

SESSION_CATALOG = "spark_catalog"
"""The name of Spark's own catalog. Any other is a plug-in."""

_LOSSLESS_FORMATS = ("parquet", "orc", *TRANSACTIONAL_FORMATS)
"""A table of these formats is read back as it was written."""


@dataclass(frozen=True)
class TableWriter:
    """Writes tables in one format, with one set of options."""

    tables: Tables
    format: str | None
    """None for the catalog's default."""
    options: Mapping[str, str]

    def write(self, df: DataFrame, path: str, partitioning: Partitioning, *, replacing: bool = False) -> None:
        """Create the table `path`, or have its catalog replace it."""
        # The catalog's default may be Delta. Other formats pass over Delta's options.
        options = delta.column_mapping_options(df) if self.format in (None, "delta") else {}
        options |= self.options
        in_session_catalog = self.tables.catalog_of(path) == SESSION_CATALOG
        # Only saveAsTable gives Spark's own catalog its default format, and keeps a Delta table's properties.
        # But it always names a format, which a database refuses, and it knows no partition transforms.
        uses_save_as_table = (self.format or in_session_catalog) and not partitioning.transforms

        with explain_unknown_format(self.format):
            if uses_save_as_table:
                for_plug_in = self.format in TRANSACTIONAL_FORMATS or not in_session_catalog
                writer = partitioning.apply(df.write.options(**options), for_plug_in=for_plug_in)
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

    @contextmanager
    def created(self, df: DataFrame, path: str, partitioning: Partitioning) -> Iterator[DataFrame]:
        """Write a new table, and drop it if the `with` block fails. Spark itself leaves none if the write fails.

        The block gets the same rows, read back from the table if its format keeps them exactly.
        """
        self.write(df, path, partitioning)
        try:
            is_lossless = self.tables.recorded_format(path) in _LOSSLESS_FORMATS
            yield self.tables.read(path) if is_lossless else df
        except BaseException:
            with suppress(*SPARK_ERRORS):
                self.tables.drop(path)
            raise

    def copy(self, source: str, target: str) -> None:
        """Create the table `target` with the rows and the partitioning of `source`."""
        rows = self.tables.read(source)
        self.write(rows, target, Partitioning.of(self.tables.describe(source)))
