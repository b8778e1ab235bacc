"""What a query plan tells without running a job."""

import contextlib
import io
import re
import threading

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.pinning.stability import StabilityCheck
from imbal_spark._spark.plan_text import PYTHON_OPERATOR, PlanNode, parse_nodes
from imbal_spark._spark.table import is_connect

_STDOUT_LOCK = threading.Lock()
"""Standard output belongs to the whole process, so only one thread at a time may redirect it."""

_FALLBACK_PARALLELISM = 8
"""A guess at the cores of a small cluster, for a platform whose plans do not show them. It affects only speed."""

_LARGE_SOURCE_BYTES = 100 << 20
"""About one task's share of a scan. Below it, an extra Spark action is likely to cost more than it could save."""

_SOURCE_SIZE = re.compile(r"(?:Relation|Range).*sizeInBytes=([\d.]+) ([KMGTPE])iB")
_BINARY_PREFIXES = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40, "P": 1 << 50, "E": 1 << 60}

_FOLD_CHECK_MESSAGE = "Fold number must be in range"
"""CrossValidator checks its `foldCol` with an expression that holds this text."""

_TRAINING_FOLDS_FILTER = re.compile(r"Filter NOT \((?P<column>.+)#\d+L? = (cast\()?\d")
"""How CrossValidator leaves out the fold that it tests on."""


def parallelism(spark: SparkSession) -> int:
    """The number of tasks that Spark starts for work without an input, which is usually one for each core."""
    splits = re.search(r"splits=(\d+)", explain(spark.range(2), "simple"))
    return int(splits[1]) if splits else _FALLBACK_PARALLELISM


def is_large(df: DataFrame) -> bool:
    """Whether Spark expects one of the sources to have 100 MiB or more."""
    sizes = _SOURCE_SIZE.findall(explain(df, "cost"))
    return any(float(number) * _BINARY_PREFIXES[prefix] >= _LARGE_SOURCE_BYTES for number, prefix in sizes)


def runs_python(df: DataFrame) -> bool:
    """Whether reading the rows runs a Python UDF, which makes each read costly."""
    return bool(PYTHON_OPERATOR.search(explain(df, "simple")))


def fold_columns(df: DataFrame) -> list[str]:
    """The `foldCol` by which a CrossValidator chose these training rows, in a list that is otherwise empty."""
    plan = explain(df, "extended")
    if _FOLD_CHECK_MESSAGE not in plan:
        return []
    # The name is taken from the filter, as a wide plan may cut the check short. A plan prints the last step first, so
    # the first match is CrossValidator's filter and not one of the user's.
    fold_filter = _TRAINING_FOLDS_FILTER.search(plan)
    if fold_filter is None:
        return []
    return [name for name in df.columns if name == fold_filter["column"]]


def physical_nodes(df: DataFrame) -> list[PlanNode]:
    """The nodes of the physical plan."""
    return parse_nodes(explain(df, "formatted"))


def find_instability(df: DataFrame) -> str | None:
    """The name of a step that may give other rows on each read, or None if every step is known to be stable."""
    check = StabilityCheck(is_connect(df), function_exists=lambda name: df.sparkSession.catalog.functionExists(name))
    return check.find_unstable_step(explain(df, "formatted"), explain(df, "extended"))


def explain(df: DataFrame, mode: str) -> str:
    """What `df.explain` prints. Printing is the only way to get a plan that classic Spark and Connect share."""
    with _STDOUT_LOCK, contextlib.redirect_stdout(io.StringIO()) as printed:
        df.explain(mode=mode)
    return printed.getvalue()
