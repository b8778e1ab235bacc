"""The jobs, one module each. A job reads its input, calls the library, and writes the result.

Each module has `PARAMS`, the classes that declare its settings, and `prepare(values)`. That function checks all that
it can before Spark starts, and returns the function that runs the job in a session.

To add a job, add its module here, its line to `JOBS`, its example to conf/ and its launcher to jobs/.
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
"""Each job's name, which is also that of its module, and its line in `--help`."""


@dataclass(frozen=True)
class JobResult:
    """What a job prints when it has finished."""

    summary: str
    """The text for a person."""
    data: dict[str, Any]
    """What `--json` prints instead."""


PreparedJob = Callable[["SparkSession"], JobResult]
