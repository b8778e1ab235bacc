"""A model's features from a pandas DataFrame, read as `binding` reads them from Spark. It needs no pyspark."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from imbal_spark._features.calendar import ENDS_IN_A_ZONE
from imbal_spark._features.columns import Categories, FeatureColumn, Numbers, Vectors
from imbal_spark._features.encoder import ModelFeature, absent_columns_error
from imbal_spark._features.spelling import spell_level
from imbal_spark._features.stacking import stack_arrays, stack_vectors
from imbal_spark._utils.arrays import Floats
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError, ParameterError

_STARTS_WITH_A_DATE = re.compile(r"\s*\d{4}-\d")
"""Other text is a missing time, as it is in Spark. pandas would guess the order of its day and month."""

_LARGEST_EXACT_INTEGER = 2**53
"""A double rounds whole numbers beyond it."""

_UTC_OFFSET = re.compile(r"(?:UTC|GMT|UT)?([-+])(\d\d?):?(\d\d)?")
"""A time zone such as +02:00 or GMT+2. The groups are its sign, hours and minutes."""

_NUMBER_KINDS = "biuf"
"""NumPy's letters for booleans, integers and floats."""


def find_columns(df: pd.DataFrame, names: Sequence[str]) -> list[pd.Series]:
    """The columns of these names or, failing that, those that differ only in case, as in Spark."""
    if not isinstance(df, pd.DataFrame):
        raise ParameterError(
            f"Expected a pandas DataFrame with the model's columns, not {type(df).__module__}.{type(df).__name__}. "
            "For one row, pass pandas.DataFrame([row])."
        )
    given_names = df.columns.tolist()
    exact_names = set(given_names)
    matches = [
        [name] if name in exact_names else [given for given in given_names if str(given).lower() == name.lower()]
        for name in names
    ]
    if not all(matches):
        raise absent_columns_error([name for name, found in zip(names, matches, strict=True) if not found])
    columns = [df[found[0] if len(found) == 1 else found] for found in matches]
    repeated = [name for name, column in zip(names, columns, strict=True) if column.ndim > 1]
    if repeated:
        raise DataError(f"The model needs {quote(repeated[0])}, but several columns are called that. Rename them.")
    return columns


def read_feature(column: pd.Series, learnt: ModelFeature) -> FeatureColumn:
    if learnt.kind == "number":
        return Numbers(read_numbers(column), is_integer=False)
    if learnt.kind == "category":
        return _read_category(column, learnt)
    if learnt.kind == "time":
        return Numbers(_read_local_seconds(column, learnt), is_integer=True)
    cells = [None if is_null else cell for cell, is_null in zip(column, column.isna(), strict=True)]
    try:
        if learnt.kind == "array":
            return Numbers(stack_arrays(learnt.name, cells), is_integer=False)
        return _read_vectors(cells, learnt.name)
    except (TypeError, KeyError):
        raise _wrong_type(column, f"{learnt.kind}s of numbers") from None


def read_numbers(column: pd.Series) -> Floats:
    values = column.to_numpy()
    if values.dtype.kind in _NUMBER_KINDS:
        return values.astype(float, copy=False)
    if values.dtype.kind != "O":
        raise _wrong_type(column, "numbers")
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (ValueError, TypeError):
        raise _wrong_type(column, "numbers") from None


def _read_category(column: pd.Series, learnt: ModelFeature) -> Categories:
    codes, values = pd.factorize(column)
    if values.dtype.kind == "f" and (codes < 0).any() and (abs(values) > _LARGEST_EXACT_INTEGER).any():
        raise DataError(
            f"{quote(column.name)} has codes too long for a float, as which pandas holds whole numbers beside a gap. "
            "Give them as text."
        )
    levels = []
    for value in values.tolist():
        is_fractional = isinstance(value, float | np.floating | Decimal)
        if isinstance(value, bool | np.bool_):
            text = str(value).lower()
        else:
            text = "0" if is_fractional and value == 0 else str(value)  # -0.0 is no level of its own.
        levels.append(spell_level(text, learnt.level_type, is_fractional=is_fractional))
    return Categories(codes.astype(np.int64), np.array([*levels, None], object))


def _read_local_seconds(column: pd.Series, learnt: ModelFeature) -> Floats:
    """Seconds since 1970 on the model's clock. A time without a zone of its own is taken as it is."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(_find_zone(learnt.time_zone)).dt.tz_localize(None)
    times = column.to_numpy()
    if times.dtype.kind != "M":
        codes, values = pd.factorize(times)
        if len(values) and times.dtype.kind in _NUMBER_KINDS:
            raise _wrong_type(column, "times")
        times = np.array([*(_as_local_time(value, learnt.time_zone) for value in values), None], "datetime64[s]")[codes]
    return np.where(np.isnat(times), np.nan, times.astype("datetime64[s]").astype(np.int64))


def _as_local_time(value: Any, time_zone: str) -> Any:
    """A date, a time or its text, on the clock of `time_zone`. None if it is none of those."""
    if isinstance(value, str) and not _STARTS_WITH_A_DATE.match(value):
        return None
    try:
        if isinstance(value, str):
            ends_in_zone = re.search(ENDS_IN_A_ZONE, value)
            zone_start = ends_in_zone.end() - 1 if ends_in_zone else len(value)
            zone = _find_zone(value[zone_start:].strip()) if ends_in_zone else None
            value = pd.Timestamp(value[:zone_start]).to_pydatetime(warn=False).replace(tzinfo=zone)
        if getattr(value, "tzinfo", None):
            value = value.astimezone(_find_zone(time_zone)).replace(tzinfo=None)
        return np.datetime64(value)
    except (ValueError, TypeError, ZoneInfoNotFoundError):
        return None


def _find_zone(name: str) -> tzinfo:
    """A time zone as Java names it. pandas would read GMT+2 with the opposite sign."""
    if offset := _UTC_OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups("0")
        return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes)))
    return timezone.utc if name in ("Z", "UTC") else ZoneInfo(name)


def _read_vectors(cells: Sequence[Any], name: str) -> Vectors:
    """A cell is one of pyspark.ml's vectors, the dict that Parquet holds for one, or a list of all its values."""
    sizes = np.full(len(cells), np.nan)
    indices: list[Any] = [None] * len(cells)
    values = list(cells)
    for row, cell in enumerate(cells):
        parts = cell if isinstance(cell, Mapping) else getattr(cell, "__dict__", {})
        if parts.get("indices") is not None:
            sizes[row] = parts["size"]
            indices[row] = parts["indices"]
        if parts:
            values[row] = parts["array"] if "array" in parts else parts["values"]
    return stack_vectors(name, sizes, indices, values)


def _wrong_type(column: pd.Series, expects: str) -> DataError:
    return DataError(f"The model needs {expects} in {quote(column.name)}, but it holds other values. Convert them.")
