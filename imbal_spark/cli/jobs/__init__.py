"""The jobs. Each module has `PARAMS`, the classes that declare its settings, and `prepare(values)`.

`prepare` checks all that it can without Spark, and returns the function that does the work.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

JOBS = {
    "profile": "count the classes, and list the columns with their types and missing values",
    "resample": "balance a table by under-sampling, over-sampling, SMOTE or another sampler",
    "evaluate": "measure a table of scores exactly, and find the best threshold",
    "train": "split, fit a model, pick its threshold, and report on untouched rows",
    "score": "add a saved model's probabilities and predictions to a table",
    "compare": "cross-validate methods beside no resampling, and say which is best",
    "demo": "run the whole flow on generated data",
}


@dataclass(frozen=True)
class Result:
    summary: str
    data: dict[str, Any]
    """What `--json` prints."""


Work = Callable[["SparkSession"], Result]
