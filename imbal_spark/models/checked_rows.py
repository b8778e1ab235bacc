"""A classifier's input after its checks, and the folds of that input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from pyspark.sql import DataFrame

from imbal_spark._features.choice import Feature
from imbal_spark._learning.training import FOLD, plan_runs
from imbal_spark._learning.training_counts import TrainingCounts, count_training_rows, usable_rows
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError
from imbal_spark.models.copies import HOME, Copies, RowIdentity, find_copies, identify_rows
from imbal_spark.split import add_fold_column, add_part_column, count_groups


@dataclass(frozen=True)
class CheckedRows:
    """`table` reads the same every time, and has the unlabelled rows too. `skipped` columns are no features."""

    table: Table
    label: Field
    weight: Field | None
    id_col: str | None
    group_col: str | None
    training_counts: TrainingCounts
    pos_label: Label
    features: Sequence[Feature]
    skipped: Mapping[str, str]
    copies: Copies | None = None

    @property
    def df(self) -> DataFrame:
        return self.table.restore(self.table.df)

    @property
    def usable(self) -> Table:
        return usable_rows(self.table, self.label, self.weight)

    @property
    def usable_df(self) -> DataFrame:
        return self.table.restore(self.usable.df)

    @property
    def minority(self) -> Label:
        return min(self.training_counts.counts, key=self.training_counts.counts.__getitem__)

    def identity(self) -> RowIdentity:
        rows = sum(self.training_counts.counts.values())
        return identify_rows(self.usable, rows, self.features, self.label.name, self.minority)

    def with_copies_found(self) -> "CheckedRows":
        return replace(self, copies=find_copies([self.usable_df], self.identity()))

    def part(self, df: DataFrame) -> "CheckedRows":
        """For some of the rows, with the same features. One Spark action, and one more if there are copies."""
        table = Table.of(df)
        census = count_training_rows(table, self.label, self.weight)
        part = replace(self, table=table, training_counts=census)
        return replace(part, copies=self.copies.among(part.usable_df)) if self.copies else part

    def plan_folds(self) -> tuple[int, list[int]]:
        """`plan_runs`, with no more folds than there are independent minority rows or groups to fill them."""
        units, name = self._minority_units()
        if units < 2:
            raise DataError(
                f"Class {quote(self.minority)} of {quote(self.label.name)} has only one {name}, so no part of it can be "
                "held out to calibrate on. Bring more."
            )
        return plan_runs(self.training_counts.counts[self.minority] - self._spare_rows(), most_folds=units)

    def with_folds(self, n_splits: int, seed: int) -> tuple[DataFrame, TrainingCounts]:
        """The usable rows with `FOLD`, and their counts. No group and no set of copies is in two folds."""
        df = self.usable_df
        if self.copies and not self.group_col:
            if (distinct := self._minority_units()[0]) < n_splits:
                raise DataError(
                    f"Class {quote(self.minority)} of {quote(self.label.name)} has {pluralize(distinct, 'distinct row')} and "
                    f"their copies, which cannot fill {n_splits} folds. Lower n_splits, or bring more rows."
                )
            return self.add_parts(df, FOLD, [Fraction(1, n_splits)] * n_splits, seed), self.training_counts
        folded = add_fold_column(
            df,
            self.label.name,
            n_splits=n_splits,
            fold_col=FOLD,
            group_col=self.group_col,
            id_col=self.id_col,
            random_state=seed,
        )
        if not self.copies:
            return folded, self.training_counts
        folded = self.copies.keep_in_one_part(folded, FOLD, seed)
        census = count_training_rows(Table.of(folded), self.label, self.weight)
        return folded, replace(census, unlabelled=self.training_counts.unlabelled)

    def add_parts(self, df: DataFrame, part_col: str, shares: Sequence[Fraction], seed: int) -> DataFrame:
        """Deal rows at random into parts of these shares. No group and no set of copies is in two parts."""
        can_move = self.copies is not None and self.group_col is None
        dealt = add_part_column(
            self.copies.with_home(df, shares, seed) if self.copies and can_move else df,
            self.label.name,
            shares,
            part_col=part_col,
            fixed_col=HOME if can_move else None,
            group_col=self.group_col,
            id_col=self.id_col,
            seed=seed,
        )
        if self.copies and not can_move:
            return self.copies.keep_in_one_part(dealt, part_col, seed)
        return dealt.drop(HOME)

    def _spare_rows(self) -> int:
        return self.copies.spare_minority_rows if self.copies else 0

    def _minority_units(self) -> tuple[int, str]:
        """How many pieces the minority can be cut into, and what a piece is."""
        distinct = self.training_counts.counts[self.minority] - self._spare_rows()
        if self.group_col:
            groups = min(count_groups(self.usable, self.label, self.table.find(self.group_col, "group_col")).values())
            if groups <= distinct:
                return groups, f"group of {quote(self.group_col)}"
        return distinct, "distinct row, and copies of it"
