"""Refusing an output that lies in an input, or holds one."""

from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from pyspark.sql import SparkSession

from imbal_spark._io.storage.base import Storage
from imbal_spark._io.storage.lookup import storage_of
from imbal_spark._io.storage.paths import contains
from imbal_spark.errors import StorageError


def check_no_overlap(spark: SparkSession, output: str, inputs: Sequence[str]) -> None:
    """Refuse `output` if writing it would change one of `inputs`. Each may be a table, and an input a pattern."""
    targets = _locations(spark, storage_of(spark, output), output)
    for source in _input_locations(spark, inputs):
        if any(contains(target, source) or contains(source, target) for target in targets):
            raise StorageError(f"--output {output} overlaps the input {source}. Write somewhere else.")


def _input_locations(spark: SparkSession, inputs: Sequence[str]) -> Iterator[str]:
    for pattern in inputs:
        storage = storage_of(spark, pattern)
        for path in storage.matches(pattern):
            yield from _locations(spark, storage, path)


def _locations(spark: SparkSession, storage: Storage, path: str) -> list[str]:
    """Return the resolved path itself, and the other paths at which its data lies."""
    data_locations = []
    for location in map(unquote, storage.data_locations(path)):
        # Only local paths are resolved, because a catalog may forbid any access to its storage by path.
        if location.startswith("file:"):
            location = storage_of(spark, location).resolve(location)
        data_locations.append(location)
    return [storage.resolve(path), *data_locations]
