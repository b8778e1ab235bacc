"""The three sets of rows of a training job: one to fit, one to pick the threshold, and one to report on."""

import logging
from dataclasses import dataclass, replace
from fractions import Fraction

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._selection.quotas import as_fraction
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import INTERNAL
from imbal_spark._utils.params import COLUMN, SHARE, TEXT, Params, param
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.counts import ClassCounts, class_counts
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.models.copies import RowIdentity, find_copies
from imbal_spark.split import add_period_column

log = logging.getLogger(__name__)

_PART = f"{INTERNAL}split"
_NAMES = ("training", "validation", "test")
# A test input repeats the training rows if under a quarter as many of its minority rows are new as should be. With
# ten expected, chance does that once in several hundred times.
_LEAST_SHARE_OF_NEW_ROWS = 0.25
_LEAST_EXPECTED_NEW_ROWS = 10


@dataclass(frozen=True)
class Split:
    """`parts` and `counts` are by name: training, validation and test. `training` is that part, ready for a fit."""

    parts: dict[str, DataFrame]
    counts: dict[str, ClassCounts]
    training: CheckedRows
    held_out: DataFrame
    """The rows of the input that are not for training."""


@dataclass(frozen=True, kw_only=True)
class SplitSettings(Params):
    test_input: str | None = param(None, TEXT, "rows to report on, instead of a share of the input")
    test_size: float = param(0.2, SHARE, "the share of the input to report on")
    validation_size: float = param(0.2, SHARE, "the share of the input that picks the threshold")
    time_col: str | None = param(None, COLUMN, "split by this time: train on the earliest rows, report on the latest")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._shares()[0] <= 0:
            raise ParameterError("test_size and validation_size leave no rows to train on. Lower them.")

    def split(self, rows: CheckedRows, test: DataFrame | None, seed: int, detect_copies: bool) -> Split:
        """No row of one part is a copy of a row of another."""
        log.info("Splitting the rows")
        others = [] if test is None else [pin(test)]
        if others:
            self._check_labels(rows, class_counts(others[0], rows.label.name))
        if detect_copies:
            identity = rows.identity()
            rows = replace(rows, copies=find_copies([rows.usable_df, *others], identity))
            others = [self._without_training_rows(each, rows, identity) for each in others]
        # Every later pass would otherwise hash each row again to find its copies.
        dealt = pin(self._add_parts(rows, seed), always=rows.copies is not None)
        own_parts = [dealt.where(F.col(_PART) == number).drop(_PART) for number in range(len(self._shares()))]
        parts = dict(zip(_NAMES, own_parts + others, strict=True))
        counts = {name: class_counts(part, rows.label.name) for name, part in parts.items()}
        _check_parts(counts, rows)
        return Split(parts, counts, rows.part(parts["training"]), dealt.where(F.col(_PART) > 0).drop(_PART))

    def _shares(self) -> list[Fraction]:
        held_out = [self.validation_size] if self.test_input else [self.validation_size, self.test_size]
        shares = [as_fraction(share) for share in held_out]
        return [1 - sum(shares, Fraction(0)), *shares]

    def _add_parts(self, rows: CheckedRows, seed: int) -> DataFrame:
        if self.time_col is None:
            return rows.add_parts(rows.df, _PART, self._shares(), seed)
        if rows.group_col is not None:
            raise ParameterError("time_col alone decides a split by time. Leave out group_col, or time_col.")
        dealt = add_period_column(rows.df, rows.label.name, self._shares(), part_col=_PART, time_col=self.time_col)
        return rows.copies.keep_in_one_part(dealt, _PART, seed=None) if rows.copies else dealt

    def _check_labels(self, rows: CheckedRows, test_counts: ClassCounts) -> None:
        if not test_counts.counts.keys() <= rows.training_counts.counts.keys():
            raise DataError(f"The labels of {self.test_input} are not those of the input. Spell and type them alike.")

    def _without_training_rows(self, test: DataFrame, rows: CheckedRows, identity: RowIdentity) -> DataFrame:
        kept = rows.copies.without_copies_of(test, rows.df) if rows.copies else test
        total = test.count() if rows.copies else 0
        left_out = total - kept.count() if rows.copies else 0
        if 2 * left_out > total or _has_too_few_new_rows(test, rows.df, identity):
            raise DataError(
                f"The test input {self.test_input} repeats the training rows, so its figures would be too good. Give "
                "rows that the input does not have, or leave out --test-input."
            )
        if left_out:
            log.warning("Leaving out %s of the test input that the training input has too", pluralize(left_out))
        return kept


def _has_too_few_new_rows(test: DataFrame, training: DataFrame, identity: RowIdentity) -> bool:
    """This also sees repeats in a table of a few categories, where no single row can be called a copy.

    A fresh row is new about as often as a training row stands alone (Good, 1953).
    """
    known, tested = (
        identity.keys([df]).where("is_minority").groupBy("key").agg(F.count("*").alias(name))
        for df, name in ((training, "known"), (test, "tested"))
    )
    expected, new = (
        known.join(tested, "key", "full")
        .selectExpr("sum(tested) * count_if(known = 1) / sum(known)", "sum(IF(known IS NULL, tested, 0))")
        .collect()[0]
    )
    return (expected or 0) >= _LEAST_EXPECTED_NEW_ROWS and new < _LEAST_SHARE_OF_NEW_ROWS * expected


def _check_parts(counts: dict[str, ClassCounts], rows: CheckedRows) -> None:
    for name, part in counts.items():
        missing = [label for label in rows.training_counts.counts if label not in part.counts]
        if missing:
            cause = ", once copies of a row are kept on one side" if rows.copies else ""
            raise DataError(
                f"The {name} rows have no row of class {quote(missing[0])}{cause}. Change how the rows are split."
            )
