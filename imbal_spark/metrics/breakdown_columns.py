"""The columns by which an evaluation is broken down: a row's time, its entity and its group."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.times import is_time
from imbal_spark._labels.column import label_sql
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils.params import COLUMN, Params, param
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.periods import PERIODS
from imbal_spark.metrics.row_times import local_time, period_start, require_calendar_time
from imbal_spark.metrics.threshold import ThresholdRule


@dataclass(frozen=True, kw_only=True)
class TimeParams(Params):
    time_col: str | None = param(
        None,
        COLUMN,
        "each row's time, for figures per hour, day, week or month",
        "It holds timestamps, dates, or text such as 2024-03-31 12:30:00. Periods follow the session's time zone.",
    )


@dataclass(frozen=True, kw_only=True)
class BreakdownColumns(TimeParams):
    """The arguments of `evaluate` that break its figures down."""

    entity_col: str | None = param(
        None,
        COLUMN,
        "the card or customer of each row, for the top k of those in each period",
        "It needs `time_col`. See `Evaluation.top_k`.",
    )
    by: str | None = param(
        None,
        COLUMN,
        "a column whose groups are each measured; or with time_col hour, day, week or month",
        "A column of that name comes before the period. See `Evaluation.by_group`.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.entity_col and not self.time_col:
            raise ParameterError("entity_col is for the top k of each period. Give time_col too.")

    def check_rule(self, rule: ThresholdRule) -> None:
        """Refuse a job's settings if these columns and its rule do not go together. It needs no Spark."""
        rule.check_times(has_times=self.time_col is not None)
        if self.entity_col and not rule.per:
            raise ParameterError("entity_col is for the top k of each period. Give max_alerts and per too.")

    def check_input(self, df: DataFrame, rule: ThresholdRule) -> None:
        """Refuse a column that is missing, or whose type does not suit it or the rule. Runs no Spark action."""
        time = self.find_fields(Table.of(df)).time
        if rule.per:
            require_calendar_time(time, rule.per)

    def find_fields(self, table: Table) -> "BreakdownFields":
        time = table.find_optional(self.time_col, "time_col")
        if time and not (is_time(time.type) or is_text(time.type) or isinstance(time.type, T.NumericType)):
            raise time.wrong_type("time_col", "a timestamp or a date")
        entity = _find_key(table, self.entity_col, "entity_col")
        if self.by is not None and self.by in PERIODS and not table.has(self.by):
            return BreakdownFields(require_calendar_time(time, self.by), entity, group_period=self.by)
        return BreakdownFields(time, entity, group=_find_key(table, self.by, "by"))


@dataclass(frozen=True)
class BreakdownFields:
    """Those columns in one table. Groups are the values of `group`, or else the periods that `group_period` names."""

    time: Field | None = None
    entity: Field | None = None
    group: Field | None = None
    group_period: str | None = None

    @property
    def by(self) -> str | None:
        return self.group.name if self.group else self.group_period

    @property
    def fields(self) -> list[Field]:
        """The columns that are read, each once."""
        return list({field.ref: field for field in (self.time, self.entity, self.group) if field}.values())

    def values(self, df: DataFrame) -> list[Column]:
        """Those of the columns `time`, `entity` and `group` that there are, from rows that have `fields`."""
        columns = {}
        if self.time and not isinstance(self.time.type, T.NumericType):
            columns["time"] = local_time(df, self.time)
        if self.entity:
            # A blank would make one entity of all rows that have none.
            columns["entity"] = F.expr(label_sql(self.entity)) if is_text(self.entity.type) else _key(self.entity)
        if self.group:
            columns["group"] = _key(self.group)
        if self.group_period:
            columns["group"] = period_start(columns["time"], self.group_period)
        return [value.alias(name) for name, value in columns.items()]


def _find_key(table: Table, name: str | None, parameter: str) -> Field | None:
    field = table.find_optional(name, parameter)
    if field and not (is_text(field.type) or is_time(field.type) or _is_number_or_boolean(field)):
        raise field.wrong_type(parameter, "text, a number, a boolean or a date")
    return field


def _is_number_or_boolean(field: Field) -> bool:
    return isinstance(field.type, T.NumericType | T.BooleanType)


def _key(field: Field) -> Column:
    """The value to group by, with null for NaN. A time becomes text, which Python's own time zone cannot shift."""
    return F.expr(label_sql(field)) if _is_number_or_boolean(field) else field.col.cast("string")
