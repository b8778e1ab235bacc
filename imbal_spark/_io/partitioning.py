"""How a table divides its rows, read from the old table so that the new one can be written the same way."""

import re
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, DataFrameWriter, DataFrameWriterV2
from pyspark.sql import functions as F

from imbal_spark._io.tables import Description, quoted, quoted_if_needed
from imbal_spark._utils.text import quote_all
from imbal_spark.errors import StorageError

_QUOTED_NAME = r"`(?:[^`]|``)+`"
_TRANSFORM = re.compile(r"(?P<function>\w+)\((?:(?P<number>\d+), )?(?P<column>.+)\)")
_TIME_TRANSFORMS = ("years", "months", "days", "hours")


@dataclass(frozen=True)
class Partitioning:
    columns: tuple[str, ...] = ()
    transforms: tuple[str, ...] = ()
    """Instead of `columns`, if any is more than a column: days(paid_at), bucket(16, id)."""
    cluster_columns: tuple[str, ...] = ()
    buckets: int = 0
    bucket_columns: tuple[str, ...] = ()
    sort_columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: Description) -> "Partitioning":
        def names_under(heading: str) -> tuple[str, ...]:
            return tuple(_unquoted(name) for name, _ in table.sections.get(heading, ()))

        def names_in(detail: str) -> tuple[str, ...]:
            return tuple(map(_unquoted, re.findall(_QUOTED_NAME, table.detail(detail))))

        return cls(
            columns=names_under("# Partition Information"),
            transforms=tuple(text for _, text in table.sections.get("# Partitioning", ()) if text),
            cluster_columns=names_under("# Clustering Information"),
            buckets=int(table.detail("Num Buckets") or 0),
            bucket_columns=names_in("Bucket Columns"),
            sort_columns=names_in("Sort Columns"),
        )

    def check_fits(self, df: DataFrame, output: str) -> None:
        present = {name.lower() for name in df.columns}
        needed = (*self.columns, *self.bucket_columns, *self.sort_columns)
        missing = [name for name in needed if name.lower() not in present]
        if missing:
            raise StorageError(
                f"{output} is partitioned by {quote_all(missing)}, which the result does not have. "
                "Choose another --output, or drop that table first."
            )

    def apply(self, writer: DataFrameWriter, for_plug_in: bool = False) -> DataFrameWriter:
        """For the table of a catalog plug-in Spark parses these names as SQL, and otherwise it takes them as text."""
        spell = quoted_if_needed if for_plug_in else str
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
        transforms = [F.col(quoted(name)) for name in self.columns] + list(map(_transform, self.transforms))
        if transforms:
            writer = writer.partitionedBy(*transforms)
        if self.cluster_columns:
            writer = writer.clusterBy(*map(quoted, self.cluster_columns))
        return writer


def _unquoted(name: str) -> str:
    """A catalog plug-in describes a name such as `sales region` in back-ticks, and Spark's own catalog without."""
    return name[1:-1].replace("``", "`") if re.fullmatch(_QUOTED_NAME, name) else name


def _transform(text: str) -> Column:
    call = _TRANSFORM.fullmatch(text)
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
