"""Python functions and values on their way to executors, and their results on the way back."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import pandas as pd
from pyspark import cloudpickle
from pyspark.sql import DataFrame

from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import INTERNAL


def wrap_udf(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Prepare `function` to be run as a UDF. Every UDF of this package goes through here.

    - It is pickled now. Connect would pickle it only when an action runs, by which time its variables may have changed.
    - If an executor cannot import what it needs, the error says how to ship the package.
    - Its name gets the prefix `INTERNAL`, which tells the stability check that its result needs no copy. So it must
      give the same rows whenever it gets the same rows.

    `function` takes one argument, and has annotations for that and for its result.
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

    run.__name__ = f"{INTERNAL}{function.__name__}"
    # Spark reads the kind of a UDF from its annotations.
    argument_type, return_type = function.__annotations__.values()
    run.__annotations__ = {"data": argument_type, "return": return_type}
    return run


def pickled_row(value: Any, **columns: int) -> pd.DataFrame:
    """A UDF's result of one row: the given columns, and then `value`, pickled, in the column `data`."""
    row = {name: [number] for name, number in columns.items()}
    return pd.DataFrame({**row, "data": [pickle.dumps(value)]})


def collect_pickles(df: DataFrame) -> list[Any]:
    """The values that are pickled in the first column. One Spark action."""
    with translate_errors():
        return [pickle.loads(row[0]) for row in df.collect()]


def iter_groups(batches: Iterable[pd.DataFrame], key: str) -> Iterator[tuple[Any, Iterator[pd.DataFrame]]]:
    """Yield each value of the column `key` with its rows, from the batches of a partition that is sorted by `key`.

    A group may span batches. Its rows come as a stream of frames, so it need not fit in memory, and that stream must be
    read before the next group is.
    """
    keyed_frames = chain.from_iterable(batch.groupby(key, sort=False) for batch in batches)
    for value, group in groupby(keyed_frames, key=itemgetter(0)):
        yield value, (frame for _, frame in group)
