"""A user's DataFrame under column names that are safe everywhere.

One column name with a dot or a back-tick, or two that differ only in case, would break a pandas UDF, and any name could
break SQL text. So every operation starts with `Table.of(df)`, which renames the columns to c0, c1 and so on, and ends
with `table.restore(rows)`, which gives them their names back and drops the working columns.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import DataError, ParameterError

INTERNAL = "_imbal_"
"""The prefix of the names of working columns and UDFs. In a query plan it marks the steps that are this package's."""

_ROLE = "imbal_spark.role"
"""The metadata key that says what a column which this package added is for, whatever its name."""


@dataclass(frozen=True)
class Field:
    """A user's column. `name` is the name that they gave it, and `ref` is its safe name in `Table.df`."""

    name: str
    ref: str
    type: T.DataType
    nullable: bool
    metadata: dict[str, Any]

    @property
    def col(self) -> Column:
        """The column in `Table.df`."""
        return F.col(self.ref)

    @property
    def role(self) -> str | None:
        """What the column is for, if this package added it."""
        return self.metadata.get(_ROLE)

    def wrong_type(self, parameter: str, expects: str) -> DataError:
        """The error to raise if `parameter` names this column but `expects` another type, such as "a number"."""
        return DataError(
            f"{parameter} {quote(self.name)} has the type {type_name(self.type)}, but must be {expects}. "
            "Cast it, or name another column."
        )


@dataclass(frozen=True)
class Table:
    """The rows under safe column names (`df`), and a description of each of the user's columns (`fields`).

    `df` may have working columns too, which `fields` does not list.
    """

    df: DataFrame
    fields: tuple[Field, ...]

    @classmethod
    def of(cls, df: DataFrame, *, may_be_stream: bool = False) -> "Table":
        """Rename the columns by position. Raises `ParameterError` for anything but a Spark DataFrame."""
        # On Spark 3.5 a Connect DataFrame is no instance of pyspark.sql.DataFrame.
        if not hasattr(type(df), "isStreaming"):
            raise ParameterError(
                f"Expected a Spark DataFrame, not {type(df).__module__}.{type(df).__name__}. "
                "Make one with spark.createDataFrame or spark.read."
            )
        if not may_be_stream and df.isStreaming:
            raise ParameterError("A stream cannot be counted or resampled. Read it as a batch, or use foreachBatch.")
        fields = tuple(
            Field(field.name, f"c{position}", field.dataType, field.nullable, field.metadata)
            for position, field in enumerate(df.schema.fields)
        )
        return cls(df.toDF(*(field.ref for field in fields)), fields)

    @property
    def refs(self) -> list[str]:
        """The safe names of the user's columns, in their order."""
        return [field.ref for field in self.fields]

    def with_rows(self, df: DataFrame) -> "Table":
        """The same columns with other rows. `df` must have the safe names."""
        return replace(self, df=df)

    def narrowed(self, fields: Iterable[Field]) -> "Table":
        """The table with only these columns, each once and in the table's order."""
        refs = {field.ref for field in fields}
        kept = tuple(field for field in self.fields if field.ref in refs)
        return Table(self.df.select(*(field.ref for field in kept)), kept)

    def find(self, name: str, parameter: str) -> Field:
        """The column of that name or, failing that, the one that differs only in case, as in Spark.

        `parameter` is the setting that gave the name, for the error message.
        """
        found = [field for field in self.fields if field.name == name]
        if not found:
            found = self._find_ignoring_case(name)
        if not found:
            hint = did_you_mean(name, [field.name for field in self.fields])
            raise ParameterError(f"{parameter} names the column {quote(name)}, which the input does not have. {hint}")
        if len(found) > 1:
            raise DataError(f"{parameter} names {quote(name)}, but {len(found)} columns are called that. Rename them.")
        return found[0]

    def has(self, name: str) -> bool:
        """Whether a column has that name, ignoring case."""
        return bool(self._find_ignoring_case(name))

    def find_optional(self, name: str | None, parameter: str) -> Field | None:
        """`find`, for a setting that may be None."""
        return None if name is None else self.find(name, parameter)

    def find_all(self, names: Iterable[str], parameter: str) -> list[Field]:
        """`find`, for a setting that lists several names."""
        return [self.find(name, parameter) for name in names]

    def check_free(self, name: str, remedy: str) -> None:
        """Raise if a column of that name could not be added without clashing with one of the user's."""
        if clashes := self._find_ignoring_case(name):
            raise DataError(
                f"The result adds the column {quote(name)}, but the input has {quote(clashes[0].name)}. {remedy}"
            )

    def restore(
        self,
        rows: DataFrame,
        added: Mapping[str, tuple[str, Column]] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> DataFrame:
        """`rows` under the user's names, without working columns.

        `added` maps the name of each new column to its role and its value. The new columns also get `metadata`.
        """
        added = added or {}
        new_columns = []
        new_refs = []
        for role, value in added.values():
            ref = f"{INTERNAL}added_{role}"
            new_columns.append(value.alias(ref, metadata={_ROLE: role, **(metadata or {})}))
            new_refs.append(ref)
        if new_columns:
            rows = rows.select("*", *new_columns)
        names = [field.name for field in self.fields]
        return rows.selectExpr(*self.refs, *new_refs).toDF(*names, *added)

    def _find_ignoring_case(self, name: str) -> list[Field]:
        return [field for field in self.fields if field.name.lower() == name.lower()]


def check_session(spark: object, function_name: str) -> None:
    """Raise unless `spark`, the first argument of the named function, is a classic or a Connect session."""
    # On Spark 3.5 the two kinds have no base class in common, and importing Connect's would need grpc.
    if not any(base.__name__ == "SparkSession" for base in type(spark).__mro__):
        raise ParameterError(
            f"{function_name} needs a SparkSession as its first argument, not {type(spark).__name__}. "
            "Get one with SparkSession.builder.getOrCreate()."
        )


def is_connect(session_or_frame: object) -> bool:
    """Whether the session or the DataFrame belongs to Spark Connect."""
    return ".connect." in type(session_or_frame).__module__


def is_vector(data_type: T.DataType) -> bool:
    """Whether the type is pyspark.ml's vector. It goes by name, so that pyspark.ml need not be imported."""
    return type(data_type).__name__ == "VectorUDT"


def is_text(data_type: T.DataType) -> bool:
    """Whether the type is a string, of any length and collation."""
    return isinstance(data_type, T.StringType | T.CharType | T.VarcharType)


def type_name(data_type: T.DataType) -> str:
    """The type as a message names it."""
    return "vector" if is_vector(data_type) else data_type.simpleString()


def quote_identifier(name: str) -> str:
    """The name in back-ticks, for SQL text. Callers must check it for `${...}`, which is still a variable there."""
    return "`" + name.replace("`", "``") + "`"
