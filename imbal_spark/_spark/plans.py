"""What a query plan tells without running a job."""

import contextlib
import io
import re
import threading

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.pinning.stability import StabilityCheck
from imbal_spark._spark.plan_text import PlanNode, parse_nodes
from imbal_spark._spark.table import is_connect

_PRINTING = threading.Lock()


def _explain(df: DataFrame, mode: str) -> str:
    # Printing is the one way to get a plan that classic Spark and Connect share.
    with _PRINTING, contextlib.redirect_stdout(io.StringIO()) as text:
        df.explain(mode=mode)
    return text.getvalue()


def parallelism(spark: SparkSession) -> int:
    """The tasks that Spark starts for work without an input: one a core."""
    found = re.search(r"splits=(\d+)", _explain(spark.range(2), "simple"))
    return int(found[1]) if found else 8


def is_large(df: DataFrame) -> bool:
    """Whether Spark expects one of the sources to have 100 MiB or more."""
    sizes = re.findall(r"(?:Relation|Range).*sizeInBytes=([\d.]+) (\w)iB", _explain(df, "cost"))
    return any(unit not in "KM" or (unit == "M" and float(size) >= 100) for size, unit in sizes)


def runs_python(df: DataFrame) -> bool:
    return bool(re.search("Python|Pandas|InArrow", _explain(df, "simple")))


def fold_columns(df: DataFrame) -> list[str]:
    """The column that a CrossValidator cut these rows by."""
    plan = _explain(df, "extended")
    # Its check of the column may be cut from a wide plan's list of columns, but its filter is the last of that form.
    last = re.search(r"Filter NOT \((.+)#\d+L? = (cast\()?\d", plan) if "Fold number must be in range" in plan else None
    return [name for name in df.columns if last and name == last[1]]


def physical_nodes(df: DataFrame) -> list[PlanNode]:
    return parse_nodes(_explain(df, "formatted"))


def find_instability(df: DataFrame) -> str | None:
    """The step that may give other rows on each read, or None if every step is known to be stable."""
    check = StabilityCheck(is_connect(df), lambda name: df.sparkSession.catalog.functionExists(name))
    return check.find_unstable_step(_explain(df, "formatted"), _explain(df, "extended"))
