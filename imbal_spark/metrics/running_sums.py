"""Running sums from the highest score down within each group, for any number of groups of any size.

A window over a whole group would put it in one task. So edges cut the line of scores into ranges, as in `segments`, and
a window holds one range of one group. Its first row carries the totals of the group's higher ranges.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

_PRECEDING = "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"


def sum_by_group_and_score(
    rows: DataFrame, edges: Sequence[float], running: Sequence[str], others: Sequence[str] = ()
) -> DataFrame:
    """A row for each `group` and distinct `score`, with the sums there of the columns `running` and `others`.

    For each name in `running`, the column `<name>_above` is its sum over the group's higher scores. The scores must be
    finite, and `edges` ascend. The edges balance the tasks, and move no figure.
    """
    by_score = rows.groupBy("group", "score").agg(*_sums([*running, *others]))
    by_score = by_score.selectExpr("*", f"{_range_sql(edges)} AS range")
    if edges:
        by_score = by_score.unionByName(_totals_of_higher_ranges(rows, edges, running), allowMissingColumns=True)
    window = f"PARTITION BY `group`, range ORDER BY score DESC NULLS FIRST {_PRECEDING}"
    above = [f"coalesce(sum({name}) OVER ({window}), 0D) AS {name}_above" for name in running]
    return by_score.selectExpr("*", *above).where("score IS NOT NULL")


def _totals_of_higher_ranges(rows: DataFrame, edges: Sequence[float], names: Sequence[str]) -> DataFrame:
    """A row without a score for each range of each group."""
    by_range = rows.selectExpr("*", f"{_range_sql(edges)} AS range").groupBy("group", "range").agg(*_sums(names))
    window = f"PARTITION BY `group` ORDER BY range DESC {_PRECEDING}"
    return by_range.selectExpr("`group`", "range", *(f"sum({name}) OVER ({window}) AS {name}" for name in names))


def _sums(names: Sequence[str]) -> list[Column]:
    return [F.sum(name).alias(name) for name in names]


def _range_sql(edges: Sequence[float], first_range: int = 0) -> str:
    """SQL for the number of edges below `score`, as a binary search."""
    if not edges:
        return str(first_range)
    middle = len(edges) // 2
    lower = _range_sql(edges[:middle], first_range)
    higher = _range_sql(edges[middle + 1 :], first_range + middle + 1)
    return f"IF(score <= {edges[middle]!r}D, {lower}, {higher})"
