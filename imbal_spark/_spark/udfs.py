"""Python functions and values on their way to executors, and their results and errors on the way back."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

import pandas as pd
from pyspark import cloudpickle
from pyspark.sql import DataFrame

from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import INTERNAL


def wrap_udf(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`function`, pickled now, in a wrapper that can say what to do if an executor lacks a package.

    It must give the same rows for the same rows: its name tells later steps that they need no copy of its result.
    """
    pickled = cloudpickle.dumps(function)

    def run(data):  # type: ignore[no-untyped-def]
        try:
            loaded = pickle.loads(pickled)
        except ImportError as error:
            raise ImportError(
                f"The executors cannot import {error.name}. Install imbal-spark and its dependencies on every node, "
                "or ship them with spark-submit's --py-files or --archives; scripts/package.sh builds both."
            ) from None
        return loaded(data)

    # Spark reads the kind of a UDF from its annotations.
    run.__name__ = f"{INTERNAL}{function.__name__}"
    run.__annotations__ = dict(zip(("data", "return"), function.__annotations__.values(), strict=True))
    return run


def collect_pickles(df: DataFrame) -> list[Any]:
    with translate_errors():
        return [pickle.loads(row[0]) for row in df.collect()]


def pickled_row(value: Any, **columns: int) -> pd.DataFrame:
    """One row, with `value` in its last column `data`."""
    return pd.DataFrame({**{name: [number] for name, number in columns.items()}, "data": [pickle.dumps(value)]})


def iter_groups(batches: Iterable[pd.DataFrame], key: str) -> Iterator[tuple[Any, Iterator[pd.DataFrame]]]:
    """The groups of a partition that is sorted by `key`, each as a stream of pieces."""
    pieces = (piece for batch in batches for piece in batch.groupby(key, sort=False))
    return ((name, (piece for _, piece in group)) for name, group in groupby(pieces, lambda pair: pair[0]))
