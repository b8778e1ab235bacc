"""Whether a query plan gives the same rows at every read. What is not known to do so is taken not to."""

import datetime
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from imbal_spark._spark.pinning import known_stable
from imbal_spark._spark.plan_text import Call, PlanNode, find_calls, parse_nodes
from imbal_spark._spark.table import INTERNAL

_PYTHON_OPERATOR = re.compile(r"Python|Pandas|InArrow")
_AGGREGATION_PHASE = re.compile(r"^(partial|merge|finalmerge)_")
_CLOCK = re.compile(r"\b(current_timestamp|current_date|current_time|now|localtimestamp|localtime|curdate)\(")
_ICEBERG_SCAN = re.compile(r"^IcebergScan\(|\[filters=.*, groupedBy=.*\]$", re.MULTILINE)
_ROW_WISE_LOGICAL_NODE = re.compile(r"^[ :+-]*(?:Project|Filter) (.*)$", re.MULTILINE)
_OWN_CALLS = re.compile(rf"monotonically_increasing_id\(\) AS {INTERNAL}|(partial_)?collect_list(?=\({INTERNAL}cargo)")
"""This package numbers rows and gathers lists only where their order does not reach the result."""

_SECONDS_SINCE_PLANNING = 60
"""Planning a query takes less than this, so a constant that came from the clock is at most this old."""


@dataclass(frozen=True)
class StabilityCheck:
    is_connect: bool
    function_exists: Callable[[str], bool]
    """Asks the session's catalog."""

    def find_unstable_step(self, formatted_plan: str, extended_plan: str) -> str | None:
        """The name of the first step that may give other rows on another read, or None.

        Both plans are needed. Only the formatted plan prints every column, and only the logical plans in the extended
        one still show what the optimiser has turned into constants.
        """
        nodes = parse_nodes(formatted_plan)
        if not nodes or re.search(r"\.\.\. \d+ more characters\s*$", formatted_plan):
            return "a query plan that Spark does not print in full"
        for node in nodes:
            if reason := self._check_node(node):
                return reason

        logical_plans = extended_plan.rpartition("== Physical Plan ==")[0]
        if clock := _CLOCK.search(logical_plans):
            return f"{clock[1]}()"
        hides_columns = "more field" in logical_plans
        if hides_columns and any(_holds_a_clock_reading(node.details) for node in nodes if node.operator == "Project"):
            return "the current time"
        if any(node.operator == "LocalTableScan" for node in nodes):
            # The optimiser itself computes projections and filters of local rows, anew for each action.
            analyzed = logical_plans.partition("== Analyzed Logical Plan ==")[2].partition("== Optimized")[0]
            return self._check_functions("\n".join(_ROW_WISE_LOGICAL_NODE.findall(analyzed)))
        return None

    def _check_node(self, node: PlanNode) -> str | None:
        if node.operator in known_stable.PASSIVE_OPERATORS:
            return None
        if node.operator in known_stable.COMPUTING_OPERATORS:
            return self._check_expressions(node.expressions)
        if node.operator.endswith("Scan") and self._is_stable_source(node):
            return self._check_expressions(_conditions_within(node))
        if node.operator.startswith("Window") and INTERNAL in node.entry("Arguments"):
            return None
        if _PYTHON_OPERATOR.search(node.operator) and _runs_only_own_udfs(node):
            return self._check_expressions(node.expressions, inside_python_call=True)
        # The rest of a title may hold a query or an address.
        return " ".join(re.split(r"[^\w ]", node.title)[0].split()[:2])

    def _is_stable_source(self, scan: PlanNode) -> bool:
        source = scan.title.partition(" ")[2]
        if source.startswith("ExistingRDD"):
            # Connect has no way to make an RDD but a checkpoint.
            is_checkpoint = self.is_connect or bool(re.search(r" at (localC|c)heckpoint at ", scan.details))
            return is_checkpoint or INTERNAL in scan.entry("Output")
        if source.startswith("hive "):
            return any(serde in scan.details for serde in known_stable.HIVE_FILE_FORMATS)
        # Every scan of files, Delta's included, has a location.
        return source == "OneRowRelation" or bool(scan.entry("Location") or _ICEBERG_SCAN.search(scan.details))

    def _check_expressions(self, text: str, *, inside_python_call: bool = False) -> str | None:
        if reason := self._check_functions(text, inside_python_call=inside_python_call):
            return reason
        return "the current time" if _holds_the_present(text) else None

    def _check_functions(self, text: str, *, inside_python_call: bool = False) -> str | None:
        for call in find_calls(_OWN_CALLS.sub("", text)):
            is_column_name = call.has_id or (call.in_name and not inside_python_call)
            if call.name and not is_column_name and not _is_stable_function(call) and self._is_function(call):
                return f"{call.name}()"
        return None

    def _is_function(self, call: Call) -> bool:
        """Tells a call from a text constant with brackets, such as the label "Other(unknown)"."""
        if call.reads_a_column or not call.arguments or "UDF" in call.name or call.name.endswith("invoke"):
            return True
        return call.name.isidentifier() and self.function_exists(f"`{call.name}`")


def _is_stable_function(call: Call) -> bool:
    if call.name == "staticinvoke":  # Spark 3.5 prints the class and the method as arguments
        is_built_in = call.arguments.startswith("class org.apache.spark.")
        return is_built_in and known_stable.RANDOM_HELPER_METHOD not in call.arguments
    if "." in call.name:
        owner, _, method = call.name.rpartition(".")
        is_helper = owner in known_stable.HELPER_CLASSES or method in known_stable.HELPER_METHODS
        return is_helper and method != known_stable.RANDOM_HELPER_METHOD
    if call.name.endswith("Evaluator"):  # the object of a helper method, printed with its settings
        return not call.reads_a_column
    name = _AGGREGATION_PHASE.sub("", call.name).lower()
    if name == "sum":  # exact for a column of longs, whose id ends in L; plans show no other type
        return bool(re.search(r"#\d+L$", call.arguments))
    return name in known_stable.FUNCTIONS


def _conditions_within(scan: PlanNode) -> str:
    """The conditions that a scan applies by itself, so that no Filter node shows them."""
    if scan.title.startswith("Scan hive "):
        return scan.entry("Arguments")
    return scan.entry("PartitionFilters") + scan.entry("RequiredDataFilters")


def _runs_only_own_udfs(node: PlanNode) -> bool:
    """Spark puts several Python UDFs into one node, so one of ours does not speak for the others."""
    names = [call.name for call in find_calls(node.expressions) if call.has_id]
    return bool(names) and all(name.startswith(INTERNAL) for name in names)


def _holds_the_present(expressions: str) -> bool:
    """Whether a constant looks like the present, which is what the optimiser leaves of a call to the clock."""
    now = time.time()
    # Seconds, milliseconds or microseconds since 1970.
    for digits in re.findall(r"(?<![#\d.])\d{10,16}\b", expressions):
        if abs(int(digits[:10]) - now) < _SECONDS_SINCE_PLANNING:
            return True
    return bool(re.search(rf"({_days_around_today()})[ T]\d\d:\d\d:(?!00\b(?!\.))", expressions))


def _holds_a_clock_reading(expressions: str) -> bool:
    """A wider net, for projections that the logical plan cuts short: today's date, or a time to the millisecond."""
    return bool(re.search(rf"{_days_around_today()}|\d-\d\d \d\d:\d\d:\d\d\.\d{{3}}", expressions))


def _days_around_today() -> str:
    """A pattern for today's date in any time zone."""
    today = datetime.date.today()
    return "|".join(str(today + datetime.timedelta(days=shift)) for shift in (-1, 0, 1))
