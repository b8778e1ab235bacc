"""A classifier's input after its checks, and how that input is divided into folds or other parts.

Neither a group nor a set of copies may be in two parts. Without groups, each set of copies moves to one part whole.
A row cannot leave its group's part, so with groups a set keeps its rows in one part, and loses the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from pyspark.sql import DataFrame

from imbal_spark._features.choice import Feature
from imbal_spark._learning.training import FOLD, FoldPlan, plan_runs
from imbal_spark._learning.training_counts import TrainingCounts, count_training_rows, usable_rows
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError
from imbal_spark.models.copies import SET_PART, Copies, find_copies
from imbal_spark.models.row_identity import RowIdentity, choose_row_identity
from imbal_spark.split import add_fold_column, add_part_column, count_groups


@dataclass(frozen=True)
class CheckedRows:
    """Counted rows, with their features chosen."""

    table: Table
    """It reads the same in every pass, and has the unlabelled rows too."""
    label: Field
    weight: Field | None
    id_col: str | None
    group_col: str | None
    training_counts: TrainingCounts
    classes: Sequence[Label]
    """Two classes are the negative and the positive one. More are in ascending order."""
    features: Sequence[Feature]
    skipped: Mapping[str, str]
    """The columns that are no features, each with its reason."""
    copies: Copies | None = None
    """None if there are no copies, or if they were not searched for."""

    @property
    def df(self) -> DataFrame:
        """All rows, under the user's names."""
        return self.table.restore(self.table.df)

    @property
    def usable(self) -> Table:
        """The rows with a label and a weight above 0."""
        return usable_rows(self.table, self.label, self.weight)

    @property
    def usable_df(self) -> DataFrame:
        """The usable rows, under the user's names."""
        return self.table.restore(self.usable.df)

    @property
    def minority(self) -> Label:
        counts = self.training_counts.counts
        return min(counts, key=counts.__getitem__)

    def identity(self) -> RowIdentity:
        """Choose what rows are compared by in a search for copies. One Spark action."""
        n_rows = sum(self.training_counts.counts.values())
        return choose_row_identity(self.usable, n_rows, self.features, self.label.name, self.minority)

    def with_copies_found(self) -> "CheckedRows":
        return replace(self, copies=find_copies([self.usable_df], self.identity()))

    def part(self, df: DataFrame) -> "CheckedRows":
        """The same for some of the rows, with the same features. One Spark action, and one more if there are copies."""
        table = Table.of(df)
        part = replace(self, table=table, training_counts=count_training_rows(table, self.label, self.weight))
        if not self.copies:
            return part
        return replace(part, copies=self.copies.among(part.usable_df))

    def plan_folds(self) -> FoldPlan:
        """Choose the calibration folds and their runs."""
        return plan_runs(self._count_distinct_minority_rows(), self.count_fillable_folds())

    def count_fillable_folds(self) -> int:
        """The distinct minority rows, or its groups if they are fewer. Raises unless there are two."""
        distinct_rows = self._count_distinct_minority_rows()
        max_folds = distinct_rows
        unit = "distinct row, and copies of it"
        if self.group_col:
            groups_by_class = count_groups(self.usable, self.label, self.table.find(self.group_col, "group_col"))
            n_groups = min(groups_by_class.values())
            if n_groups <= distinct_rows:
                max_folds = n_groups
                unit = f"group of {quote(self.group_col)}"
        if max_folds < 2:
            raise DataError(
                f"Class {quote(self.minority)} of {quote(self.label.name)} has only one {unit}, so no part of it can "
                "be held out to calibrate on. Bring more."
            )
        return max_folds

    def with_folds(self, n_splits: int, seed: int) -> tuple[DataFrame, TrainingCounts]:
        """The usable rows with `FOLD`, and their counts."""
        if self.copies and not self.group_col:
            self._check_distinct_rows_fill(n_splits)
            equal_shares = [Fraction(1, n_splits)] * n_splits
            return self.add_parts(self.usable_df, FOLD, equal_shares, seed), self.training_counts
        folded = add_fold_column(
            self.usable_df,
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
        remaining = count_training_rows(Table.of(folded), self.label, self.weight)
        return folded, replace(remaining, unlabelled=self.training_counts.unlabelled)

    def add_parts(self, df: DataFrame, part_col: str, shares: Sequence[Fraction], seed: int) -> DataFrame:
        """Add `part_col`, which divides each class at random into parts of these shares."""
        fixed_col = None
        if self.copies and not self.group_col:
            df = self.copies.add_set_parts(df, shares, seed)
            fixed_col = SET_PART
        divided = add_part_column(
            df,
            self.label.name,
            shares,
            part_col=part_col,
            fixed_col=fixed_col,
            group_col=self.group_col,
            id_col=self.id_col,
            seed=seed,
        )
        if self.copies and self.group_col:
            return self.copies.keep_in_one_part(divided, part_col, seed)
        return divided.drop(SET_PART)

    def _count_distinct_minority_rows(self) -> int:
        """A set of copies counts as one row."""
        surplus = self.copies.surplus_minority_rows if self.copies else 0
        return self.training_counts.counts[self.minority] - surplus

    def _check_distinct_rows_fill(self, n_splits: int) -> None:
        distinct_rows = self._count_distinct_minority_rows()
        if distinct_rows < n_splits:
            raise DataError(
                f"Class {quote(self.minority)} of {quote(self.label.name)} has "
                f"{pluralize(distinct_rows, 'distinct row')} and their copies, which cannot fill {n_splits} folds. "
                "Lower n_splits, or bring more rows."
            )
