"""Precision and recall among the k highest scores of each period, by row and by entity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._spark.frames import to_pandas
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.text import pluralize
from imbal_spark.metrics.periods import period_name
from imbal_spark.metrics.records import plain_value, to_records
from imbal_spark.metrics.row_times import period_start
from imbal_spark.metrics.running_sums import sum_by_group_and_score
from imbal_spark.metrics.scored_rows import ScoredRows

_ENTITY_COLUMNS = {
    "rows": "entities",
    "positives": "positive_entities",
    "tp": "entity_tp",
    "precision": "entity_precision",
    "recall": "entity_recall",
}


@dataclass(frozen=True, eq=False)
class TopK(Tabular):
    """The result of `Evaluation.top_k`. It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    precision, recall : float
        The means over the periods in which they are defined. Each period counts the same.
    entity_precision, entity_recall : float or None
        The same among the top k entities. None without `entity_col`.
    by_period : pandas.DataFrame
        A row for each period, under a name such as "2024-03-31": its scored `rows` and its `positives`, the positives
        among its top k (`tp`), `precision` and `recall`. With `entity_col` it also has `entities`, `positive_entities`,
        `entity_tp`, `entity_precision` and `entity_recall`. Recall is NaN in a period without positives.
    k : float
        The alerts that are reviewed in each period.
    per : str
        The period.
    entity_col : str or None
        The column of the entities.

    Examples
    --------
    >>> rows = "(1, 0.9, '2024-03-01'), (0, 0.8, '2024-03-01'), (0, 0.7, '2024-03-02'), (1, 0.3, '2024-03-02')"
    >>> scored = spark.sql(f"VALUES {rows} AS t(label, probability, paid_at)")
    >>> im.evaluate(scored, time_col="paid_at").top_k(1).by_period["precision"].to_dict()
    {'2024-03-01': 1.0, '2024-03-02': 0.0}
    """

    k: float
    per: str
    entity_col: str | None
    by_period: pd.DataFrame

    @property
    def precision(self) -> float:
        return self._mean("precision")

    @property
    def recall(self) -> float:
        return self._mean("recall")

    @property
    def entity_precision(self) -> float | None:
        return self._mean("entity_precision") if self.entity_col else None

    @property
    def entity_recall(self) -> float | None:
        return self._mean("entity_recall") if self.entity_col else None

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values for JSON.

        Returns
        -------
        dict
            `k`, `per`, the means, and `by_period` as a list with a dict for each `period`. NaN is None.
        """
        names = ["k", "per", "precision", "recall"]
        if self.entity_col:
            names += ["entity_col", "entity_precision", "entity_recall"]
        figures = {name: plain_value(getattr(self, name)) for name in names}
        return figures | {"by_period": to_records(self.by_period, "period")}

    def _mean(self, column: str) -> float:
        return float(self.by_period[column].mean())

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        rows: list[Sequence[object]] = [("rows", self.precision, self.recall)]
        if self.entity_col:
            rows.append((f"by {self.entity_col}", self.entity_precision, self.entity_recall))
        title = f"top {self.k:,g} per {self.per}, mean of {pluralize(len(self.by_period), self.per)}"
        return (title, "precision", "recall"), rows

    def __repr__(self) -> str:
        return str(self)


def measure_top_k(rows: ScoredRows, k: float, per: str, *, is_weighted: bool) -> TopK:
    """One Spark action for the rows and one for any entities, beside those for `rows.timeline` and `rows.edges`."""
    starts = rows.timeline(per).starts
    in_periods = rows.df.where("weight > 0 AND time IS NOT NULL").withColumn("group", period_start(F.col("time"), per))
    figures = _measure_periods(in_periods, k, rows.edges, has_whole_weights=not is_weighted)
    entity = rows.fields.entity
    if entity:
        by_entity = _measure_periods(_merge_entities(in_periods), k, rows.edges, has_whole_weights=True)
        figures = figures.join(by_entity.rename(columns=_ENTITY_COLUMNS))
    figures = figures[figures.index.isin(starts)]  # the timeline has no placeholder dates
    figures.index = pd.Index([period_name(start, per) for start in figures.index.tolist()], name=per)
    return TopK(k, per, entity.name if entity else None, figures)


def _merge_entities(rows: DataFrame) -> DataFrame:
    """Each entity of each period as a row of weight 1, with its highest score. It is positive if any of its rows is.

    A row without an entity is an entity of its own. Those of equal score are merged into a row that weighs as many.
    """
    score_without_entity = F.when(F.col("entity").isNull(), F.col("score")).alias("score_without_entity")
    return rows.groupBy("group", "entity", score_without_entity).agg(
        F.max("score").alias("score"),
        F.expr("IF(entity IS NULL, count(*), 1) AS weight"),
        F.expr("IF(entity IS NULL, count_if(positive), IF(bool_or(positive), 1, 0)) AS positive_weight"),
        F.expr("IF(entity IS NULL, count_if(NOT positive), IF(NOT bool_or(positive), 1, 0)) AS negative_weight"),
    )


def _measure_periods(rows: DataFrame, k: float, edges: Sequence[float], *, has_whole_weights: bool) -> pd.DataFrame:
    """The figures of each `group`, by the start of its period."""
    by_score = sum_by_group_and_score(rows, edges, running=["weight"], others=["positive_weight", "negative_weight"])
    # Rows that tie at the cut share the places that are left, which is the mean over all ways to break the tie.
    share_in_top = F.greatest(F.lit(0.0), F.least(F.lit(1.0), (k - F.col("weight_above")) / F.col("weight")))
    sums = by_score.groupBy("group").agg(
        F.sum("weight").alias("rows"),
        F.sum("positive_weight").alias("positives"),
        F.sum(share_in_top * F.col("positive_weight")).alias("tp"),
        F.sum(share_in_top * F.col("negative_weight")).alias("fp"),
    )
    figures = to_pandas(sums).set_index("group").sort_index()
    figures["precision"] = figures["tp"] / (figures["tp"] + figures.pop("fp"))
    figures["recall"] = figures["tp"] / figures["positives"]
    return figures.astype({"rows": "int64", "positives": "int64"}) if has_whole_weights else figures
