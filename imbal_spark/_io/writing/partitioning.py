"""How a table divides its rows, read from the old table so that the new one can be written the same way."""

import re
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, DataFrameWriter, DataFrameWriterV2
from pyspark.sql import functions as F

from imbal_spark._io.storage.tables import TableDescription, quote_identifier, quote_if_needed
from imbal_spark._utils.text import quote_all
from imbal_spark.errors import StorageError

_QUOTED_NAME = re.compile(r"`(?:[^`]|``)+`")
"""Matches a name in back-ticks, inside which a back-tick is doubled."""

_TRANSFORM_CALL = re.compile(r"(?P<function>\w+)\((?:(?P<number>\d+), )?(?P<column>.+)\)")
"""Matches `days(paid_at)` and `bucket(16, id)`."""

_TIME_TRANSFORMS = ("years", "months", "days", "hours")
"""Each of these is also a function of `pyspark.sql.functions`."""


@dataclass(frozen=True)
class Partitioning:
    """The partitions, clustering and buckets of a table. By default it has none."""

    columns: tuple[str, ...] = ()
    transforms: tuple[str, ...] = ()
    """These stand instead of `columns` if any partition is more than a column, such as `days(paid_at)`."""
    cluster_columns: tuple[str, ...] = ()
    buckets: int = 0
    bucket_columns: tuple[str, ...] = ()
    sort_columns: tuple[str, ...] = ()
    """The order of the rows within a bucket."""

    @classmethod
    def of(cls, table: TableDescription) -> "Partitioning":
        def names_in_section(heading: str) -> tuple[str, ...]:
            return tuple(_unquote_name(name) for name, _ in table.sections.get(heading, ()))

        def names_in_detail(detail: str) -> tuple[str, ...]:
            return tuple(_unquote_name(name) for name in _QUOTED_NAME.findall(table.detail(detail)))

        return cls(
            columns=names_in_section("# Partition Information"),
            transforms=tuple(text for _, text in table.sections.get("# Partitioning", ()) if text),
            cluster_columns=names_in_section("# Clustering Information"),
            buckets=int(table.detail("Num Buckets") or 0),
            bucket_columns=names_in_detail("Bucket Columns"),
            sort_columns=names_in_detail("Sort Columns"),
        )

    def check_fits(self, df: DataFrame, output: str) -> None:
        """Refuse rows that lack a column by which `output` is divided."""
        present = {name.lower() for name in df.columns}
        needed = (*self.columns, *self.bucket_columns, *self.sort_columns)
        missing = [name for name in needed if name.lower() not in present]
        if missing:
            raise StorageError(
                f"{output} is partitioned by {quote_all(missing)}, which the result does not have. "
                "Choose another --output, or drop that table first."
            )

    def apply(self, writer: DataFrameWriter, *, for_plug_in: bool = False) -> DataFrameWriter:
        """Pass this partitioning to `df.write`.

        For the table of a catalog plug-in Spark parses the names as SQL, and otherwise it takes them as they are.
        """
        spell = quote_if_needed if for_plug_in else str
        if self.columns:
            writer = writer.partitionBy(*map(spell, self.columns))
        if self.cluster_columns:
            writer = writer.clusterBy(*map(spell, self.cluster_columns))
        if self.buckets:
            writer = writer.bucketBy(self.buckets, *self.bucket_columns)
        if self.sort_columns:
            writer = writer.sortBy(*self.sort_columns)
        return writer

    def apply_v2(self, writer: DataFrameWriterV2) -> DataFrameWriterV2:
        """Pass this partitioning to `df.writeTo`."""
        partitions = [F.col(quote_identifier(name)) for name in self.columns]
        partitions += [_parse_transform(text) for text in self.transforms]
        if partitions:
            writer = writer.partitionedBy(*partitions)
        if self.cluster_columns:
            writer = writer.clusterBy(*map(quote_identifier, self.cluster_columns))
        return writer


def _unquote_name(name: str) -> str:
    """Remove the back-ticks in which a catalog plug-in describes an odd name. Spark's own catalog adds none."""
    if _QUOTED_NAME.fullmatch(name):
        return name[1:-1].replace("``", "`")
    return name


def _parse_transform(text: str) -> Column:
    call = _TRANSFORM_CALL.fullmatch(text)
    if call is None:
        return F.col(text)
    if call["function"] == "bucket":
        return F.bucket(int(call["number"]), call["column"])
    if call["function"] in _TIME_TRANSFORMS:
        return getattr(F, call["function"])(call["column"])
    raise StorageError(
        f"The table is partitioned by {text}, which Spark's writer cannot give to a table with other columns. "
        "Choose another --output, or drop that table first."
    )
