"""What every sampler shares: checks, counts and targets. A method supplies only its own step."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NoReturn

import numpy as np
from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from imbal_spark._features.choice import Feature, FeatureParams
from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._labels.mark import Change, mark_resampled
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._selection.selection import Selection
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.hashing import make_salt
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Ints
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import COLUMNS, LABELS, Label, LabelParams, SeedParams, param
from imbal_spark._utils.text import pluralize
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.targets import (
    STRATEGY,
    Direction,
    Strategy,
    check_direction,
    check_stray_classes,
    target_counts,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SamplingPlan(Tabular):
    """The rows of each class before and after resampling. Unlabelled rows pass through."""

    before: Counts
    after: Counts
    unlabelled: int
    n_subsets: int | None = None
    """For EasyEnsemble, whose `after` counts all subsets together."""

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        lines = [(str(label), rows, self.after[label]) for label, rows in self.before.items()]
        after = f"after, in {pluralize(self.n_subsets, 'subset')}" if self.n_subsets else "after"
        return ("class", "before", after), lines + [("(no label)", self.unlabelled, self.unlabelled)] * bool(
            self.unlabelled
        )


@dataclass(frozen=True)
class Outcome:
    """The result of a method whose counts are known only afterwards."""

    rows: DataFrame
    counts: Counts


@dataclass(frozen=True)
class Request:
    """A counted input, and the rows that each class should have."""

    table: Table
    groups: ClassGroups
    targets: Counts
    id_field: Field | None
    salt: int

    @property
    def group_targets(self) -> Ints:
        return self.groups.allocate(self.targets, self.groups.unlabelled, self.salt)

    @property
    def changing(self) -> list[Label]:
        return [label for label, rows in self.groups.counts.items() if rows != self.targets[label]]

    @property
    def grows(self) -> bool:
        return any(self.targets[label] > rows for label, rows in self.groups.counts.items())

    def everything(self) -> Selection:
        return Selection.of(self.table, self.groups, self.id_field, self.salt)

    def only(self, labels: Sequence[Label]) -> tuple[Selection, Bools]:
        """A selection among the rows of these classes, and which of the groups it has."""
        groups = self.groups
        chosen = np.isin(groups.class_of, [groups.classes.index(label) for label in labels])
        table = self.table.with_rows(self.table.df.where(groups.in_classes(labels)))
        return replace(self.everything(), table=table, ids=groups.ids[chosen], sizes=groups.sizes[chosen]), chosen

    def growth(self) -> tuple[Selection, Ints, Ints]:
        """A selection among the classes that grow, and for each of its groups the class and the rows to add."""
        selection, growing = self.only(self.changing)
        return selection, self.groups.class_of[growing], self.group_targets[growing] - selection.sizes

    def without(self, labels: Sequence[Label]) -> DataFrame:
        return self.table.df.where(~self.groups.in_classes(labels).eqNullSafe(True))


@dataclass(frozen=True, kw_only=True)
class BaseSampler(LabelParams, ABC):
    @translate_errors()
    def plan(self, df: DataFrame) -> SamplingPlan:
        """The counts that `fit_resample(df)` would give.

        One Spark action, on the label and strata columns; or the whole search, if the counts depend on distances.
        """
        return self._plan(self._request(df, pin_input=False)) if self._counts_tell_the_plan else self.resample(df)[1]

    def fit_resample(self, df: DataFrame) -> DataFrame:
        """The resampled rows, as a lazy DataFrame that reads the same every time.

        If the rows changed, the label column gets the metadata key "imbal_spark.resampled", and this library refuses
        to measure or calibrate on them.

        Counts the classes, and then runs the actions that the class's own documentation names.
        """
        return self.resample(df)[0]

    @translate_errors()
    def resample(self, df: DataFrame) -> tuple[DataFrame, SamplingPlan]:
        """`fit_resample(df)` and `plan(df)` together, from one count."""
        request = self._request(df, pin_input=True)
        plan = self._plan(request)
        if (rows := sum(plan.after.values())) > max(limits.MAX_OUTPUT_ROWS, request.groups.rows):
            raise ParameterError(
                f"The result would have {rows:,} rows, above the limit of {limits.MAX_OUTPUT_ROWS:,}. Ask for fewer."
            )
        result = self._resample(request)
        if isinstance(result, Outcome):
            plan = replace(plan, after=result.counts)
            result = result.rows
        if change := self._change(request, plan):
            result = mark_resampled(result, request.groups.label, change, plan.before, plan.after)
        return result, plan

    def fit(self, *arguments: object) -> NoReturn:
        """A sampler fits nothing. A stock Pipeline calls this or `copy`, and so shows the message."""
        raise ParameterError(
            f"{type(self).__name__} resamples training rows only, which a stock Pipeline cannot do. Use "
            "imbal_spark.ml.Pipeline, or call fit_resample."
        )

    copy = fit

    @property
    def _counts_tell_the_plan(self) -> bool:
        return True

    def _request(self, df: DataFrame, pin_input: bool) -> Request:
        table = Table.of(df)
        label = table.find(self.label_col, "label_col")
        strata, id_field = self._strata_and_id(table)
        self._check_columns(table)
        if pin_input:
            table = table.with_rows(pin(table.df))
        log.info("Counting classes")
        groups = ClassGroups.count(table, label, strata)
        groups.require_classes()
        return Request(table, groups, self._targets(groups.counts), id_field, self._salt(groups.rows))

    def _strata_and_id(self, table: Table) -> tuple[list[Field], Field | None]:
        return [], None

    def _targets(self, counts: Counts) -> Counts:
        return counts

    def _salt(self, rows: int) -> int:
        return 0

    def _check_columns(self, table: Table) -> None:
        """Refuse what the schema alone shows to be wrong, before any Spark job."""

    def _plan(self, request: Request) -> SamplingPlan:
        """The counts afterwards. Refuses what the counts show to be impossible."""
        return SamplingPlan(request.groups.counts, request.targets, request.groups.unlabelled)

    @abstractmethod
    def _resample(self, request: Request) -> DataFrame | Outcome:
        """The method's own step."""

    def _change(self, request: Request, plan: SamplingPlan) -> Change | None:
        """What the step did to the rows, if anything. Only a method that draws at random may say "dropped"."""
        if request.grows:
            return "added"
        return "selected" if plan.after != plan.before else None


# Otherwise a stock Pipeline would refuse a sampler without saying what to do.
Estimator.register(BaseSampler)  # type: ignore[type-abstract]


@dataclass(frozen=True, kw_only=True)
class Sampler(SeedParams, BaseSampler):
    """A sampler that brings each class to a target count."""

    direction: ClassVar[Direction]

    sampling_strategy: Strategy = param(
        "auto", STRATEGY, "a name, the ratio minority / majority afterwards, or final counts as {class: rows}"
    )
    skip_classes: Sequence[Label] = param((), LABELS, "classes to leave as they are, and out of sampling_strategy")
    strata: Sequence[str] = param((), COLUMNS, "columns whose groups each keep their share of a class")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_direction(self.sampling_strategy, self.direction)

    def _strata_and_id(self, table: Table) -> tuple[list[Field], Field | None]:
        return table.find_all(self.strata, "strata"), table.find_optional(self.id_col, "id_col")

    def _targets(self, counts: Counts) -> Counts:
        considered = self._considered(counts)
        if not considered:
            return counts
        targets = target_counts(considered, self.sampling_strategy, self.direction)
        if self.direction == "under" and isinstance(self.sampling_strategy, str):
            check_stray_classes(considered, targets)
        return counts | targets

    def _considered(self, counts: Counts) -> Counts:
        skipped = {find_class(label, counts, "skip_classes") for label in self.skip_classes}
        return {label: rows for label, rows in counts.items() if label not in skipped}

    def _salt(self, rows: int) -> int:
        return make_salt(self.random_state, self.direction, rows)


@dataclass(frozen=True, kw_only=True)
class FeatureSampler(FeatureParams, Sampler):
    """A sampler that looks at the features."""

    def _check_columns(self, table: Table) -> None:
        self.check_feature_columns(table)

    def _features(self, request: Request) -> list[Feature]:
        groups = request.groups
        return self.choose_features(request.table, [groups.label, request.id_field, *groups.strata])[0]
