"""Spark's data formats: their names, file endings and options."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePosixPath

from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._utils.params import ParamType
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError

_ENDINGS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".csv", ".tsv", ".txt"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".orc": "orc",
    ".avro": "avro",
}
_SPELLINGS = {name: name for name in (*_ENDINGS.values(), "delta")} | {"jsonl": "json"}

FORMAT = ParamType(
    "the name of a Spark format, such as parquet, csv, json, orc or delta",
    lambda value: isinstance(value, str) and value != "",
    lambda value: _SPELLINGS.get(value.lower(), value),
)
OPTIONS = ParamType(
    "a dict of options, such as {compression: zstd}",
    lambda value: isinstance(value, Mapping) and all(isinstance(each, str) for each in value.values()),
    dict,
)


def format_by_name(path: str) -> str | None:
    plain = path.lower().rstrip("/").removesuffix(".gz").removesuffix(".bz2")
    return _ENDINGS.get(PurePosixPath(plain).suffix)


def needs_path(name: str | None, options: Mapping[str, str] | None) -> bool:
    """A database has none: its options say where it is."""
    return not (name and options) or name in _SPELLINGS or "path" in map(str.lower, options)


@contextmanager
def known_to_spark(name: str | None) -> Iterator[None]:
    try:
        yield
    except SPARK_ERRORS as error:
        if not any(sign in str(error) for sign in ("DATA_SOURCE_NOT_FOUND", "Failed to find data source")):
            raise
        raise ParameterError(
            f"This Spark does not have the format {quote(name)}. Check its name, or add its package, as with "
            "spark-submit --packages."
        ) from error
