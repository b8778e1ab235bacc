"""Spark's data formats: their names, file endings and options."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePosixPath

from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._utils.params import ParamType
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError

TRANSACTIONAL_FORMATS = ("delta", "iceberg")
"""These replace their own rows in one transaction, and keep their history."""

_FORMAT_BY_ENDING = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".orc": "orc",
    ".avro": "avro",
}

_FORMAT_BY_SPELLING = {name: name for name in _FORMAT_BY_ENDING.values()} | {"delta": "delta", "jsonl": "json"}
"""The formats that are known to be stored at a path, by what a user may type in any case."""

_UNKNOWN_FORMAT_MESSAGES = ("DATA_SOURCE_NOT_FOUND", "Failed to find data source")
"""Spark's error holds one of these if it does not have a format."""

FORMAT = ParamType(
    "the name of a Spark format, such as parquet, csv, json, orc or delta",
    lambda value: isinstance(value, str) and value != "",
    lambda value: _FORMAT_BY_SPELLING.get(value.lower(), value),
)
OPTIONS = ParamType(
    "a dict of options, such as {compression: zstd}",
    lambda value: isinstance(value, Mapping) and all(isinstance(option, str) for option in value.values()),
    dict,
)


def format_by_ending(path: str) -> str | None:
    """Return the format that a path's ending names, such as "csv" for `rows.TSV.gz`."""
    uncompressed = path.lower().rstrip("/").removesuffix(".gz").removesuffix(".bz2")
    return _FORMAT_BY_ENDING.get(PurePosixPath(uncompressed).suffix)


def needs_path(format: str | None, options: Mapping[str, str] | None) -> bool:
    """Return False for what may be a database: a format that is not one of files, with options that say where it is."""
    if not format or not options:
        return True
    return format in _FORMAT_BY_SPELLING or any(name.lower() == "path" for name in options)


@contextmanager
def explain_unknown_format(format: str | None) -> Iterator[None]:
    """Turn Spark's error for a format that it does not have into one that names the remedy."""
    try:
        yield
    except SPARK_ERRORS as error:
        if not any(message in str(error) for message in _UNKNOWN_FORMAT_MESSAGES):
            raise
        raise ParameterError(
            f"This Spark does not have the format {quote(format)}. Check its name, or add its package, as with "
            "spark-submit --packages."
        ) from error
