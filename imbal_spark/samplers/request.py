"""What a sampling method is given, and what it gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pyspark.sql import DataFrame

from imbal_spark._labels.classes import Counts
from imbal_spark._neighbors.loaded import GroupedRows
from imbal_spark._selection.groups import UNLABELLED, ClassGroups
from imbal_spark._selection.selection import Selection
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import pluralize


@dataclass(frozen=True)
class SamplingPlan(Tabular):
    """The rows of each class before and after resampling, as a sampler's `plan` and `resample` give them.

    Attributes
    ----------
    before, after : dict
        The number of rows of each class, by its label.
    unlabelled : int
        The rows without a label. They pass through unchanged.
    n_subsets : int or None
        For `EasyEnsembleSampler`, whose `after` counts all subsets together.
    is_weighted : bool
        Whether the rows get weights that stand for those that are dropped, so that the base rate stays as it was.

    Examples
    --------
    >>> print(im.RandomUnderSampler(sampling_strategy=0.5).plan(df))
    class  before  after
    0         900    200
    1         100    100
    """

    before: Counts
    after: Counts
    unlabelled: int
    n_subsets: int | None = None
    is_weighted: bool = False

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        rows = [(str(label), size, self.after[label]) for label, size in self.before.items()]
        if self.unlabelled:
            rows.append(("(no label)", self.unlabelled, self.unlabelled))
        after = f"after, in {pluralize(self.n_subsets, 'subset')}" if self.n_subsets else "after"
        return ("class", "before", after), rows


@dataclass(frozen=True)
class CountedRows:
    """The result of a method whose class counts are known only afterwards."""

    rows: DataFrame
    counts: Counts


@dataclass(frozen=True)
class SamplingRequest:
    """A checked and counted input, and the rows that each class should have."""

    table: Table
    """It reads the same in every pass. Its columns have safe names, which `table.restore` turns back."""
    groups: ClassGroups
    """The counts. A group is one class in one stratum, so without `strata` it is a class."""
    targets: Counts
    id_field: Field | None
    salt: int
    """Made from the seed. Every random choice must derive from it."""

    @property
    def group_targets(self) -> Ints:
        """Each group's share of its class's target. Unlabelled rows keep their number."""
        return self.groups.allocate(self.targets, self.groups.unlabelled, self.salt)

    @property
    def changing_classes(self) -> list[Label]:
        """The classes whose target is not their present size."""
        return [label for label, size in self.groups.counts.items() if size != self.targets[label]]

    @property
    def changing_targets(self) -> Ints:
        """For each group of `select_labelled`: its target if its class changes, and otherwise 0."""
        labelled = self.select_labelled()
        return np.where(np.isin(labelled.classes, self.positions_of(self.changing_classes)), labelled.targets, 0)

    @property
    def adds_rows(self) -> bool:
        return any(self.targets[label] > size for label, size in self.groups.counts.items())

    def positions_of(self, labels: Iterable[Label]) -> list[int]:
        """Array code names a class by its position among the sorted labels."""
        return [self.groups.classes.index(label) for label in labels]

    def select_all(self) -> Selection:
        """All rows, unlabelled ones too, in a random order that the salt fixes."""
        return Selection.of(self.table, self.groups, self.id_field, self.salt)

    def select_classes(self, labels: Sequence[Label]) -> GroupedRows:
        """The rows of these classes, in a random order that the salt fixes."""
        groups = self.groups
        is_selected = np.isin(groups.class_of, self.positions_of(labels))
        selection = replace(
            self.select_all(),
            table=self.table.with_rows(self.table.df.where(groups.in_classes(labels))),
            ids=groups.ids[is_selected],
            sizes=groups.sizes[is_selected],
        )
        return GroupedRows(
            selection,
            classes=groups.class_of[is_selected],
            strata=groups.stratum_of[is_selected],
            targets=self.group_targets[is_selected],
            source=self.table.df,
        )

    def select_labelled(self) -> GroupedRows:
        return self.select_classes(self.groups.classes)

    def describe_labelled_group(self, group: int) -> str:
        """For an error message: a group, given by its position among those of `select_labelled`."""
        labelled_groups = np.flatnonzero(self.groups.class_of != UNLABELLED)
        return self.groups.describe(self.table, int(labelled_groups[group]))

    def rows_outside(self, labels: Sequence[Label]) -> DataFrame:
        """The rows of all other classes, and the unlabelled rows, under the safe names."""
        return self.table.df.where(~self.groups.in_classes(labels).eqNullSafe(True))

    def unchanged_rows(self) -> DataFrame:
        """The input under the user's names."""
        return self.table.restore(self.table.df)
