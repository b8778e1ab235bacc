"""The figures of each group of rows, all from one query however many groups there are.

A figure that a group's rows leave undefined, such as an area with one class only, is NaN.
"""

from collections.abc import Mapping

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._utils import limits
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError
from imbal_spark.metrics.periods import period_name
from imbal_spark.metrics.running_sums import sum_by_group_and_score
from imbal_spark.metrics.scored_rows import ScoredRows

_P = "sum(positive_weight)"
_N = "sum(negative_weight)"


def measure_groups(rows: ScoredRows, *, is_probability: bool) -> pd.DataFrame:
    """The figures that need no threshold. One Spark action, beside any for `rows.edges`."""
    counted = rows.df.selectExpr("*", "IF(positive IS NULL, 0, 1) AS labelled", "IF(positive, 1, 0) AS positives")
    by_score = sum_by_group_and_score(
        counted, rows.edges, running=["positive_weight", "negative_weight"], others=["labelled", "positives"]
    )
    tp = "(positive_weight_above + positive_weight)"
    precision = f"try_divide({tp}, {tp} + negative_weight_above + negative_weight)"
    # A pair of a positive and a negative counts 1 if the positive scores higher, and a half if they tie.
    ordered_pairs = "negative_weight * (positive_weight_above + positive_weight / 2)"
    squared_error = "positive_weight * pow(1 - score, 2) + negative_weight * pow(score, 2)"
    figures = {
        "rows": "sum(labelled)",
        "positives": "sum(positives)",
        "base_rate": f"try_divide({_P}, {_P} + {_N})",
        "average_precision": f"IF({_N} > 0, try_divide(sum(positive_weight * {precision}), {_P}), NULL)",
        "roc_auc": f"try_divide(sum({ordered_pairs}), {_P} * {_N})",
        "brier_score": f"try_divide(sum({squared_error}), {_P} + {_N})" if is_probability else "double(NULL)",
    }
    return _collect_by_group(rows, by_score, figures).astype({"rows": "int64", "positives": "int64"})


def measure_groups_at(rows: ScoredRows, threshold: float, *, is_weighted: bool, has_unlabelled: bool) -> pd.DataFrame:
    """The figures at one threshold. One Spark action."""
    with_alerts = rows.df.withColumn("is_alert", F.col("score") >= threshold)
    tp = "sum(IF(is_alert, positive_weight, 0))"
    alerts = "sum(IF(is_alert, positive_weight + negative_weight, 0))"
    counts = {"total_alerts": "sum(IF(is_alert, weight, 0))"} if has_unlabelled else {}
    counts |= {"alerts": alerts, "tp": tp}
    rates = {"precision": f"try_divide({tp}, {alerts})", "recall": f"try_divide({tp}, {_P})"}
    figures = _collect_by_group(rows, with_alerts, counts | rates)
    return figures if is_weighted else figures.astype(dict.fromkeys(counts, "int64"))


def _collect_by_group(rows: ScoredRows, df: DataFrame, figures: Mapping[str, str]) -> pd.DataFrame:
    """The SQL aggregates `figures` of each group of `df`, in ascending order of the groups and with null last."""
    aggregated = df.groupBy("group").agg(*(F.expr(sql).alias(name) for name, sql in figures.items()))
    collected = aggregated.limit(limits.MAX_EVALUATED_GROUPS + 1).collect()
    if len(collected) > limits.MAX_EVALUATED_GROUPS:
        raise DataError(
            f"by {quote(rows.fields.by)} gives more than {limits.MAX_EVALUATED_GROUPS:,} groups. "
            "Name a column with fewer values, or cut this one into bands."
        )
    collected.sort(key=lambda row: (row["group"] is None, row["group"]))
    groups = [row["group"] for row in collected]
    if per := rows.fields.group_period:
        groups = [None if start is None else period_name(start, per) for start in groups]
    # As objects, integers stay exact beside a null.
    index = pd.Index(groups, dtype=object, name=rows.fields.by)
    return pd.DataFrame([row[1:] for row in collected], index=index, columns=list(figures), dtype=float)
