"""What a query plan tells without running a job."""

import contextlib
import datetime
import io
import re
import threading
import time

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.table import OWN, is_connect

_PRINTING = threading.Lock()

# Steps and functions whose result depends on timing, on the order of rows, or on code that Spark cannot see.
_STEP = re.compile(r"Limit|Offset|TakeOrdered|TopK|Sample|Window|Python|Pandas|InArrow|Map(Partitions|Elements)|Script")
_OUTSIDE_SOURCE = re.compile(r"JDBC|ExistingRDD|ExternalRDD|^Scan$")
_FUNCTION = re.compile(
    r"\b(rand|randn|random|randstr|uniform|uuid|shuffle|monotonically_increasing_id|spark_partition_id|"
    r"reflect|java_method|udf(:\w+)?)\(",
    re.IGNORECASE,
)
_AGGREGATE = re.compile(r"^Functions \[\d+\]: \[(.*)\]$", re.MULTILINE)
_EXACT_AGGREGATE = re.compile(r"(partial_|merge_|finalmerge_)?(count|min|max)\(")
_CLOCK = re.compile(r"\b(current_timestamp|current_date|current_time|now|localtimestamp|curdate)\(")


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


def instability(df: DataFrame) -> str | None:
    """The step that may give other rows on each read, or None if there is none."""
    # Only the formatted plan prints every column, and only the logical plan still names the clock.
    for step in re.split(r"^\(\d+\) ", _explain(df, "formatted"), flags=re.MULTILINE)[1:]:
        if reason := _unstable_step(step, is_connect(df)):
            return reason
    logical = _explain(df, "extended")
    clock = _CLOCK.search(logical.rpartition("== Physical Plan ==")[0])
    return f"{clock[1]}()" if clock else None


def _unstable_step(step: str, connect: bool) -> str | None:
    title, _, details = step.partition("\n")
    name = re.sub(r" \[codegen id.*", "", title).strip()
    if _OUTSIDE_SOURCE.search(name):
        # Connect has no way to make an RDD but a checkpoint.
        is_copy = (connect and "ExistingRDD" in name) or re.search(r" at (localC|c)heckpoint at ", details)
        return None if OWN in details or is_copy else name
    if "Scan" in name:
        return None
    if _STEP.search(name):
        arguments = details.partition("Arguments:")[2]
        return None if OWN in arguments else name
    if function := _FUNCTION.search(details.replace(f"monotonically_increasing_id() AS {OWN}", "")):
        return f"{function[1]}()"
    for functions in _AGGREGATE.findall(details):
        for call in re.findall(r"(?:^|\), )(\w+\()", functions):
            if not _EXACT_AGGREGATE.fullmatch(call):
                return f"{call})"
    return "the current time" if _holds_the_time(details) else None


def _holds_the_time(expressions: str) -> bool:
    """Whether a constant looks like the present, which is what the optimiser leaves of a call to the clock."""
    now = time.time()
    for digits in re.findall(r"(?<![#\d.])\d{10,16}\b", expressions):
        if abs(int(digits[:10]) - now) < 60:
            return True
    days = (datetime.date.fromtimestamp(now + shift) for shift in (-86400, 0, 86400))
    return any(re.search(rf"{day}[ T]\d\d:\d\d:(?!00\b(?!\.))", expressions) for day in days)
