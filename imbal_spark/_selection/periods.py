"""Consecutive periods with equally many labelled rows, from which forward-chaining folds are made."""

from dataclasses import dataclass
from fractions import Fraction

from pyspark.sql import Column
from pyspark.sql import functions as F

from imbal_spark._labels.column import aggregate_by_class
from imbal_spark._selection.split_input import SplitInput
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError


@dataclass(frozen=True)
class EqualPeriods:
    """The periods of a table. None of them is empty."""

    number: Column
    """Each row's period, from 0, for the rows of `SplitInput.table`."""
    missing_class: str | None
    """Says which period is the first to lack a class. None if every period has every class."""

    @classmethod
    def of(cls, source: SplitInput, time_col: str, n_periods: int) -> "EqualPeriods":
        """Cut the rows, as evenly as equal times allow. Two Spark actions for each cut, and one more.

        The first period takes the rows that are left over, as in scikit-learn's `TimeSeriesSplit`.
        """
        too_few_times = DataError(
            f"The labelled rows have too few different times in {quote(time_col)} for {n_periods} periods of like "
            "size. Lower n_splits, or use a finer time."
        )
        n_labelled = source.groups.rows - source.groups.unlabelled
        if n_labelled < n_periods:
            raise too_few_times
        later_shares = [Fraction(n_labelled // n_periods, n_labelled)] * (n_periods - 1)
        number = source.period_number(time_col, [1 - sum(later_shares, Fraction(0)), *later_shares])

        sizes = F.array(*(F.count_if(number == period) for period in range(n_periods))).alias("sizes")
        by_class, _ = aggregate_by_class(source.table.df, source.groups.label, sizes)
        missing = [[name for name, row in by_class.items() if not row["sizes"][period]] for period in range(n_periods)]
        if any(len(classes) == len(by_class) for classes in missing):
            raise too_few_times
        for period, classes in enumerate(missing, start=1):
            if classes:
                where = f"Period {period} of {n_periods} by {quote(time_col)}"
                return cls(number, f"{where} has no row of class {quote(classes[0])}")
        return cls(number, None)
