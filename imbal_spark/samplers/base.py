"""What every sampler shares: checks, counts, targets and the mark on the result. A method supplies `_resample`."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NoReturn

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._labels.mark import Change, mark_resampled
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.hashing import make_salt
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils import limits
from imbal_spark._utils.params import COLUMNS, LABELS, Label, LabelParams, ParamType, SeedParams, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.request import CountedRows, SamplingPlan, SamplingRequest
from imbal_spark.samplers.targets import (
    STRATEGY,
    Direction,
    Strategy,
    check_direction,
    check_stray_classes,
    target_counts,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class BaseSampler(LabelParams, ABC):
    """Anything that prepares training rows by their classes."""

    @public_api()
    def fit_resample(self, df: DataFrame) -> DataFrame:
        """Return the resampled rows.

        Parameters
        ----------
        df : DataFrame
            The training rows, with the label and the features in one table. Unlabelled rows pass through.

        Returns
        -------
        DataFrame
            A lazy DataFrame that reads the same every time. If the rows changed, its label column has the metadata key
            "imbal_spark.resampled", and this library refuses to measure or calibrate on it.

        Notes
        -----
        One Spark action counts the classes. The notes of each sampler name any further ones.

        Examples
        --------
        >>> im.RandomUnderSampler().fit_resample(df).count()
        200
        """
        return self.resample(df)[0]

    @public_api()
    @translate_errors()
    def plan(self, df: DataFrame) -> SamplingPlan:
        """Return the class counts that `fit_resample(df)` would give.

        Parameters
        ----------
        df : DataFrame
            The training rows.

        Returns
        -------
        SamplingPlan
            The rows of each class before and after.

        Notes
        -----
        One Spark action, on the label and strata columns. Where the counts depend on distances, as for the cleaning
        methods, this runs the whole search; call `resample` then, to get the rows as well.

        Examples
        --------
        >>> im.SMOTE(sampling_strategy=0.5).plan(df).after
        {0: 900, 1: 450}
        """
        if self._counts_decide_the_plan:
            return self._plan(self._make_request(df, pin_input=False))
        return self.resample(df)[1]

    @public_api()
    @translate_errors()
    def resample(self, df: DataFrame) -> tuple[DataFrame, SamplingPlan]:
        """Return the results of `fit_resample(df)` and `plan(df)` together, for the cost of one.

        Parameters
        ----------
        df : DataFrame
            The training rows.

        Returns
        -------
        rows : DataFrame
            The resampled rows.
        plan : SamplingPlan
            The rows of each class before and after.

        Examples
        --------
        >>> rows, plan = im.RandomOverSampler().resample(df)
        >>> plan.after
        {0: 900, 1: 900}
        """
        request = self._make_request(df, pin_input=True)
        plan = self._plan(request)
        _check_output_size(plan, request)

        rows = self._resample(request)
        if isinstance(rows, CountedRows):
            plan = replace(plan, after=rows.counts)
            rows = rows.rows

        if change := self._describe_change(request, plan):
            # Where weights undo the change of counts, only a mark that says so may give them.
            before = {} if plan.is_weighted and change != "weighted" else plan.before
            rows = mark_resampled(rows, request.groups.label, change, before, plan.after)
        return rows, plan

    def fit(self, *arguments: object) -> NoReturn:
        """Raise an error, since a sampler fits nothing. A stock Pipeline calls this or `copy`, and shows the remedy."""
        raise ParameterError(
            f"{type(self).__name__} resamples training rows only, which a stock Pipeline cannot do. Use "
            "imbal_spark.ml.Pipeline, or call fit_resample."
        )

    copy = fit

    @property
    def added_weight_col(self) -> str | None:
        """The column of weights that the result gets, which an estimator must then read. None for most samplers."""
        return None

    @abstractmethod
    def _resample(self, request: SamplingRequest) -> DataFrame | CountedRows:
        """Return the resampled rows under the user's column names, with their counts unless those are the targets."""

    def _check_columns(self, table: Table) -> None:
        """Refuse what the schema alone shows to be wrong, before any Spark job."""

    def _plan(self, request: SamplingRequest) -> SamplingPlan:
        """Return the counts afterwards, and refuse what the counts show to be impossible."""
        return SamplingPlan(request.groups.counts, request.targets, request.groups.unlabelled)

    @property
    def _counts_decide_the_plan(self) -> bool:
        """False if the counts afterwards are known only once `_resample` has run."""
        return True

    def _describe_change(self, request: SamplingRequest, plan: SamplingPlan) -> Change | None:
        """What the mark says was done to the rows, if anything.

        Only a method that drops rows at random may say "dropped", since class weights can undo only that. One whose
        own weights make up for the dropped rows says "weighted".
        """
        if request.adds_rows:
            return "added"
        return "selected" if plan.after != plan.before else None

    def _make_request(self, df: DataFrame, *, pin_input: bool) -> SamplingRequest:
        table = Table.of(df)
        label = table.find(self.label_col, "label_col")
        strata, id_field = self._find_strata_and_id(table)
        self._check_columns(table)
        if pin_input:
            table = table.with_rows(pin(table.df))

        log.info("Counting classes")
        groups = ClassGroups.count(table, label, strata)
        groups.require_classes()
        return SamplingRequest(table, groups, self._choose_targets(groups.counts), id_field, self._salt(groups.rows))

    def _find_strata_and_id(self, table: Table) -> tuple[list[Field], Field | None]:
        return [], None

    def _choose_targets(self, counts: Counts) -> Counts:
        return counts

    def _salt(self, n_rows: int) -> int:
        return 0


# A stock Pipeline refuses a stage that is no Estimator, without saying what to do. This way it calls `fit`, which does.
Estimator.register(BaseSampler)  # type: ignore[type-abstract]


@dataclass(frozen=True, kw_only=True)
class Sampler(SeedParams, BaseSampler):
    """A sampler that brings each class to a target count."""

    direction: ClassVar[Direction]
    """Whether classes grow or shrink to their targets."""

    sampling_strategy: Strategy = param(
        "auto",
        STRATEGY,
        "a name, the ratio minority / majority afterwards, or final counts as {class: rows}",
        'The names "minority", "majority", "not minority", "not majority" and "all" say which classes grow to the '
        'largest class or shrink to the smallest, and "auto" is all that can. A ratio needs two classes. A function '
        "gets the present counts as a dict, and returns the final ones.",
    )
    skip_classes: Sequence[Label] = param((), LABELS, "classes to leave as they are, and out of sampling_strategy")
    strata: Sequence[str] = param(
        (),
        COLUMNS,
        "columns whose groups each keep their share of a class",
        "The share holds to within one row, and neighbours are sought within a stratum.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_direction(self.sampling_strategy, self.direction)

    def _find_strata_and_id(self, table: Table) -> tuple[list[Field], Field | None]:
        return table.find_all(self.strata, "strata"), table.find_optional(self.id_col, "id_col")

    def _choose_targets(self, counts: Counts) -> Counts:
        considered = self._without_skipped(counts)
        if not considered:
            return counts
        targets = target_counts(considered, self.sampling_strategy, self.direction)
        if self.direction == "under" and isinstance(self.sampling_strategy, str):
            check_stray_classes(considered, targets)
        return counts | targets

    def _without_skipped(self, counts: Counts) -> Counts:
        skipped = {find_class(label, counts, "skip_classes") for label in self.skip_classes}
        return {label: size for label, size in counts.items() if label not in skipped}

    def _salt(self, n_rows: int) -> int:
        # The direction and the row count keep steps independent that share a seed.
        return make_salt(self.random_state, self.direction, n_rows)


def sampler_of_type(sampler_type: type) -> ParamType:
    """The type of a parameter that is another sampler."""
    return ParamType(
        f"imbal_spark's {sampler_type.__name__}", lambda value: isinstance(value, sampler_type), parse=None
    )


def _check_output_size(plan: SamplingPlan, request: SamplingRequest) -> None:
    n_rows = sum(plan.after.values())
    if n_rows > max(limits.MAX_OUTPUT_ROWS, request.groups.rows):
        raise ParameterError(
            f"The result would have {n_rows:,} rows, above the limit of {limits.MAX_OUTPUT_ROWS:,}. Ask for fewer."
        )
