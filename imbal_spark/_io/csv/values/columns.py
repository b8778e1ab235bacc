"""The columns of a CSV input while they are still text, with what the kinds of their cells show."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, Row

from imbal_spark._io.csv.rows.parsing import ORIGIN_COLUMNS
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._io.csv.values.kinds import GAP_KINDS, KindAndUnit, KindCounts, is_among_sql


@dataclass(frozen=True)
class TextColumn:
    """One column, before it has a type."""

    name: str
    ref: str
    """Its name in `TextTable.rows`, such as `c3`, which is safe in SQL."""
    role: Role | None
    counts: KindCounts

    @property
    def filled_counts(self) -> dict[KindAndUnit, int]:
        """The counts of its cells that hold a value."""
        return {(kind, unit): n_cells for (kind, unit), n_cells in self.counts.items() if kind not in GAP_KINDS}

    @property
    def kinds(self) -> set[str]:
        """The kinds of its cells that hold a value."""
        return {kind for kind, _ in self.filled_counts}

    @property
    def units(self) -> set[str]:
        """The units of its cells that hold a value, with "" for those that have none."""
        return {unit for _, unit in self.filled_counts}

    def count_cells(self, kinds: Collection[str]) -> int:
        """Return the number of its cells of these kinds, whatever their unit."""
        return sum(n_cells for (kind, _), n_cells in self.counts.items() if kind in kinds)


@dataclass(frozen=True)
class TextTable:
    """All columns. One whose own cells leave a choice open may follow the others."""

    rows: DataFrame
    """The `ORIGIN_COLUMNS`, and the trimmed cells."""
    columns: Sequence[TextColumn]
    sep: str
    settings: CsvSettings
    locate: Callable[[Row], str]
    """Says where a row stands, for a message."""

    def find_example(self, column: TextColumn, wanted: Sequence[KindAndUnit]) -> Row:
        """Return the `ORIGIN_COLUMNS` and the `cell` of a row that has one of these kinds there. One Spark action."""
        rows = self.rows.where(is_among_sql(column.ref, wanted))
        return rows.selectExpr(*ORIGIN_COLUMNS, f"{column.ref} AS cell").take(1)[0]
