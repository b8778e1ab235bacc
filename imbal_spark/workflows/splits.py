"""The three parts of the rows that `train` uses: one to fit on, one to pick the threshold, and one to report on.

The split is at random, by groups or by time. No row of one part is a copy of a row of another, since a model would be
rewarded for having memorised it. The test rows may also come from an input of their own. A split by time may leave
a gap after the training rows, whose rows are in no part.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._selection.gap import GAP, Gap, gap_filter, gap_length, refuse_gap_without_time
from imbal_spark._selection.quotas import as_fraction
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.params import COLUMN, SHARE, TEXT, Params, param
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.counts import ClassCounts, class_counts
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.models.copies import find_copies
from imbal_spark.models.row_identity import RowIdentity
from imbal_spark.split import add_period_column

log = logging.getLogger(__name__)

PART = f"{INTERNAL}split"
_PART_NAMES = ("training", "validation", "test")
"""In the order of the numbers in the column `PART`."""

GAP_DETAILS = (
    'Set it to the time that labels take to arrive. It is a duration such as "7 days", "36h" or a `timedelta`, or for '
    "a numeric `time_col` a number in that column's unit."
)

_MAX_SHARE_OF_COPIES = 0.5
"""A test input that is mostly copies of training rows is the wrong input. With fewer, only the copies are left out."""

_MIN_SHARE_OF_NEW_ROWS = 0.25
"""A test input repeats the training rows if it has under this share of the new minority rows that it should have."""

_MIN_EXPECTED_NEW_ROWS = 10
"""With fewer, that share tells nothing. With ten expected, chance falls below it once in several hundred times."""


@dataclass(frozen=True)
class Split:
    """The rows in their three parts."""

    parts: dict[str, DataFrame]
    """By name: "training", "validation" and "test"."""
    counts: dict[str, ClassCounts]
    """The classes of each part, by the same names."""
    training: CheckedRows
    """The training part, ready for a fit."""
    held_out: DataFrame
    """The validation and test rows of the input. The rows of a separate test input are not among them."""


@dataclass(frozen=True, kw_only=True)
class SplitSettings(Params):
    """How the rows are split. `test_input` is the name that messages give to separate test rows."""

    test_input: str | None = param(None, TEXT, "rows to report on, instead of a share of the input")
    test_size: float = param(0.2, SHARE, "the share of the input to report on")
    validation_size: float = param(0.2, SHARE, "the share of the input that picks the threshold")
    time_col: str | None = param(None, COLUMN, "split by this time: train on the earliest rows, report on the latest")
    gap: Gap | None = param(
        None,
        GAP,
        "with time_col, the time before the validation rows that is not trained on, such as 7d",
        GAP_DETAILS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_gap_without_time(self.gap, self.time_col)
        training_share = self._shares()[0]
        if training_share <= 0:
            raise ParameterError("test_size and validation_size leave no rows to train on. Lower them.")

    def check_suits(self, table: Table, group_col: str | None) -> None:
        """Refuse groups in a split by time, and a gap that does not suit the time's type. Runs no Spark action."""
        if self.time_col is None:
            return
        if group_col is not None:
            raise ParameterError("time_col alone decides a split by time. Leave out group_col, or time_col.")
        if self.gap is not None:
            gap_length(self.gap, table.find(self.time_col, "time_col"))

    def split(self, rows: CheckedRows, test: DataFrame | None, *, seed: int, detect_copies: bool) -> Split:
        """Split `rows`. `test` holds the rows of `test_input`, and is None if there is none."""
        self.check_suits(rows.table, rows.group_col)
        log.info("Splitting the rows")
        if test is not None:
            test = pin(test)
            self._check_test_labels(test, rows)
        if detect_copies:
            rows, test = self._find_copies(rows, test)

        if self.time_col is None:
            return self._separate_parts(rows, rows.add_parts(rows.df, PART, self._shares(), seed), test)
        by_time = add_period_column(rows.df, rows.label.name, self._shares(), part_col=PART, time_col=self.time_col)
        return self.split_at_periods(rows, by_time, test)

    def split_at_periods(self, rows: CheckedRows, by_time: DataFrame, test: DataFrame | None = None) -> Split:
        """Split `rows` by time. `by_time` has them with their period in `PART`. Copies stay in their first period."""
        if rows.copies:
            by_time = rows.copies.keep_in_one_part(by_time, PART, seed=None)
        return self._separate_parts(rows, by_time, test)

    def _separate_parts(self, rows: CheckedRows, assigned: DataFrame, test: DataFrame | None) -> Split:
        # Without a cache, every later pass would hash each row again to find its copies.
        assigned = self._without_gap(pin(assigned, always=rows.copies is not None), rows.label.name)
        frames = [assigned.where(F.col(PART) == number).drop(PART) for number in range(len(self._shares()))]
        if test is not None:
            frames.append(test)
        parts = dict(zip(_PART_NAMES, frames, strict=True))

        counts = {name: class_counts(part, rows.label.name) for name, part in parts.items()}
        _check_every_part_has_every_class(counts, rows)
        held_out = assigned.where(F.col(PART) > 0).drop(PART)
        return Split(parts, counts, rows.part(parts["training"]), held_out)

    def _shares(self) -> list[Fraction]:
        """Return the share of the input that each part gets. With a test input, the input has only two parts."""
        held_out_shares = [as_fraction(self.validation_size)]
        if not self.test_input:
            held_out_shares.append(as_fraction(self.test_size))
        return [Fraction(1) - sum(held_out_shares), *held_out_shares]

    def _without_gap(self, assigned: DataFrame, label_col: str) -> DataFrame:
        if self.gap is None or self.time_col is None:
            return assigned
        table = Table.of(assigned)
        label = table.find(label_col, "label_col")
        time = table.find(self.time_col, "time_col")
        is_held_out = table.find(PART, "split").col > 0
        return table.restore(table.df.where(~gap_filter(table.df, label, time, self.gap, is_late=is_held_out)))

    def _check_test_labels(self, test: DataFrame, rows: CheckedRows) -> None:
        test_classes = class_counts(test, rows.label.name).counts.keys()
        if not test_classes <= rows.training_counts.counts.keys():
            raise DataError(f"The labels of {self.test_input} are not those of the input. Spell and type them alike.")

    def _find_copies(self, rows: CheckedRows, test: DataFrame | None) -> tuple[CheckedRows, DataFrame | None]:
        """Return `rows` with their copies known, and `test` without its copies of them."""
        identity = rows.identity()
        if test is None:
            return replace(rows, copies=find_copies([rows.usable_df], identity)), None
        rows = replace(rows, copies=find_copies([rows.usable_df, test], identity))
        return rows, self._without_training_rows(test, rows, identity)

    def _without_training_rows(self, test: DataFrame, rows: CheckedRows, identity: RowIdentity) -> DataFrame:
        kept = test
        n_copies = 0
        is_mostly_copies = False
        if rows.copies:
            kept = rows.copies.without_copies_of(test, rows.df)
            n_test_rows = test.count()
            n_copies = n_test_rows - kept.count()
            is_mostly_copies = n_copies > _MAX_SHARE_OF_COPIES * n_test_rows

        if is_mostly_copies or _has_too_few_new_rows(test, rows.df, identity):
            raise DataError(
                f"The test input {self.test_input} repeats the training rows, so its figures would be too good. Give "
                "rows that the input does not have, or leave out test_input."
            )
        if n_copies:
            log.warning("Leaving out %s of the test input that the training input has too", pluralize(n_copies))
        return kept


def _has_too_few_new_rows(test: DataFrame, training: DataFrame, identity: RowIdentity) -> bool:
    """Whether far fewer minority rows of `test` are new than a fresh sample would have. One Spark action.

    This also sees repeats in a table of a few categories, where no single row can be called a copy. It rests on the
    Good-Turing estimate: a fresh row is new about as often as a training row stands alone (Good, 1953).
    """

    def count_minority_rows_by_key(df: DataFrame, name: str) -> DataFrame:
        return identity.keys([df]).where("is_minority").groupBy("key").agg(F.count("*").alias(name))

    known = count_minority_rows_by_key(training, "known")
    tested = count_minority_rows_by_key(test, "tested")
    totals = known.join(tested, "key", "full").selectExpr(
        "sum(tested) * count_if(known = 1) / sum(known) AS expected_new",
        "sum(IF(known IS NULL, tested, 0)) AS found_new",
    )
    expected_new, found_new = totals.collect()[0]
    if expected_new is None or expected_new < _MIN_EXPECTED_NEW_ROWS:
        return False
    return found_new < _MIN_SHARE_OF_NEW_ROWS * expected_new


def _check_every_part_has_every_class(counts: Mapping[str, ClassCounts], rows: CheckedRows) -> None:
    for name, part in counts.items():
        missing = [label for label in rows.training_counts.counts if label not in part.counts]
        if missing:
            cause = ", once copies of a row are kept on one side" if rows.copies else ""
            raise DataError(
                f"The {name} rows have no row of class {quote(missing[0])}{cause}. Change how the rows are split."
            )
