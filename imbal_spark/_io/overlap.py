"""Refusing an output that lies in an input, or holds one."""

from collections.abc import Sequence
from urllib.parse import unquote

from pyspark.sql import SparkSession

from imbal_spark._io.files import places_of
from imbal_spark._io.places import Places
from imbal_spark.errors import StorageError


def check_no_overlap(spark: SparkSession, output: str, inputs: Sequence[str]) -> None:
    targets = _locations(spark, places_of(spark, output), output)
    for pattern in inputs:
        places = places_of(spark, pattern)
        sources = (source for match in places.matches(pattern) for source in _locations(spark, places, match))
        for source in sources:
            if any(contains(target, source) or contains(source, target) for target in targets):
                raise StorageError(f"--output {output} overlaps the input {source}. Write somewhere else.")


def contains(folder: str, path: str) -> bool:
    return f"{path}/".removeprefix("file:").startswith(f"{folder.rstrip('/')}/".removeprefix("file:"))


def _locations(spark: SparkSession, places: Places, path: str) -> list[str]:
    """The place itself, and where its data lies."""
    holdings = map(unquote, places.holdings(path))
    # Only local paths are resolved: a catalog may forbid any access to its storage by path.
    resolved = [places_of(spark, each).resolve(each) if each.startswith("file:") else each for each in holdings]
    return [places.resolve(path), *resolved]
