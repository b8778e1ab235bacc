"""A user's DataFrame under names that are safe everywhere."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import DataError, ParameterError

INTERNAL = "_imbal_"
"""Starts the names of working columns and UDFs. In a query plan it marks the steps that are this package's."""

_ROLE = "imbal_spark.role"


@dataclass(frozen=True)
class Field:
    """A user's column: `name` is theirs, and `ref` stands for it in `Table.df`."""

    name: str
    ref: str
    type: T.DataType
    nullable: bool
    metadata: dict[str, Any]

    @property
    def col(self) -> Column:
        return F.col(self.ref)

    @property
    def role(self) -> str | None:
        """What the column is for, if this package added it."""
        return self.metadata.get(_ROLE)

    def wrong_type(self, parameter: str, expects: str) -> DataError:
        return DataError(
            f"{parameter} {quote(self.name)} has the type {type_name(self.type)}, but must be {expects}. "
            "Cast it, or name another column."
        )


@dataclass(frozen=True)
class Table:
    """Columns are renamed by position, as dots, back-ticks and names that differ only in case break pandas UDFs."""

    df: DataFrame
    fields: tuple[Field, ...]

    @classmethod
    def of(cls, df: DataFrame) -> "Table":
        if not hasattr(type(df), "isStreaming"):
            raise ParameterError(
                f"Expected a Spark DataFrame, not {type(df).__module__}.{type(df).__name__}. "
                "Make one with spark.createDataFrame or spark.read."
            )
        if df.isStreaming:
            raise ParameterError("A stream cannot be counted or resampled. Read it as a batch, or use foreachBatch.")
        fields = tuple(
            Field(field.name, f"c{position}", field.dataType, field.nullable, field.metadata)
            for position, field in enumerate(df.schema.fields)
        )
        return cls(df.toDF(*(field.ref for field in fields)), fields)

    @property
    def refs(self) -> list[str]:
        return [field.ref for field in self.fields]

    def with_rows(self, df: DataFrame) -> "Table":
        return replace(self, df=df)

    def find(self, name: str, parameter: str) -> Field:
        """The column of that name; failing that, as in Spark, the one that differs only in case."""
        found = [field for field in self.fields if field.name == name] or self._like(name)
        if not found:
            hint = did_you_mean(name, [field.name for field in self.fields])
            raise ParameterError(f"{parameter} names the column {quote(name)}, which the input does not have. {hint}")
        if len(found) > 1:
            raise DataError(f"{parameter} names {quote(name)}, but {len(found)} columns are called that. Rename them.")
        return found[0]

    def has(self, name: str) -> bool:
        return bool(self._like(name))

    def find_optional(self, name: str | None, parameter: str) -> Field | None:
        return None if name is None else self.find(name, parameter)

    def find_all(self, names: Iterable[str], parameter: str) -> list[Field]:
        return [self.find(name, parameter) for name in names]

    def check_free(self, name: str, remedy: str) -> None:
        for field in self._like(name):
            raise DataError(
                f"The result adds the column {quote(name)}, but the input has {quote(field.name)}. {remedy}"
            )

    def restore(
        self,
        rows: DataFrame,
        added: Mapping[str, tuple[str, Column]] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> DataFrame:
        """`rows` under the user's names, without working columns.

        `added` maps each new name to its role and value, and these columns get the `metadata`.
        """
        added = added or {}
        new = [
            value.alias(f"{INTERNAL}added_{role}", metadata={_ROLE: role, **(metadata or {})})
            for role, value in added.values()
        ]
        kept = [*self.refs, *(f"{INTERNAL}added_{role}" for role, _ in added.values())]
        return (
            (rows.select("*", *new) if new else rows)
            .selectExpr(*kept)
            .toDF(*(field.name for field in self.fields), *added)
        )

    def _like(self, name: str) -> list[Field]:
        return [field for field in self.fields if field.name.lower() == name.lower()]


def check_session(spark: object, function_name: str) -> None:
    """Raise unless `spark`, the first argument of the named function, is a classic or a Connect session."""
    # The two kinds have no base class in common, and importing Connect's would need grpc.
    if not any(base.__name__ == "SparkSession" for base in type(spark).__mro__):
        raise ParameterError(
            f"{function_name} needs a SparkSession as its first argument, not {type(spark).__name__}. "
            "Get one with SparkSession.builder.getOrCreate()."
        )


def is_connect(session_or_frame: object) -> bool:
    return ".connect." in type(session_or_frame).__module__


def is_vector(data_type: T.DataType) -> bool:
    return type(data_type).__name__ == "VectorUDT"


def is_text(data_type: T.DataType) -> bool:
    return isinstance(data_type, T.StringType | T.CharType | T.VarcharType)


def type_name(data_type: T.DataType) -> str:
    return "vector" if is_vector(data_type) else data_type.simpleString()
