"""Whether a query plan is stable: whether it gives the same rows at every read.

The check reads the text of the plan, and runs no job. A plan is stable if all of these hold:

- Each source is a scan of files, of a checkpoint or of constant rows.
- Each operator and each function is listed in `known_stable`, or is a step of this package, known by its `INTERNAL`
  name.
- Nothing depends on the current time (see `clock`).

Whatever the check does not know counts as unstable, since a needless copy costs only time.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from imbal_spark._spark.broadcast import PAYLOAD_PART
from imbal_spark._spark.pinning import clock, known_stable
from imbal_spark._spark.plan_text import PYTHON_OPERATOR, Call, PlanNode, find_calls, parse_nodes
from imbal_spark._spark.table import INTERNAL

_CUT_SHORT = re.compile(r"\.\.\. \d+ more characters\s*$")
_CHECKPOINT_ORIGIN = re.compile(r" at (localC|c)heckpoint at ")
_ICEBERG_SCAN = re.compile(r"^IcebergScan\(|\[filters=.*, groupedBy=.*\]$", re.MULTILINE)

_AGGREGATION_PHASE = re.compile(r"^(partial|merge|finalmerge)_")
"""What a physical plan puts before an aggregate's name, as in `partial_count`."""

_COLUMN_OF_LONGS = re.compile(r"#\d+L$")
"""The id of a column of longs ends in L. Plans show no other type."""

_LOGICAL_PROJECT_OR_FILTER = re.compile(r"^[ :+-]*(?:Project|Filter) (.*)$", re.MULTILINE)

_OWN_CALLS = re.compile(rf"monotonically_increasing_id\(\) AS {INTERNAL}|(partial_)?collect_list(?=\({PAYLOAD_PART})")
"""This package numbers rows and collects lists only where their order does not reach the result."""

_CURRENT_TIME = "the current time"


@dataclass(frozen=True)
class StabilityCheck:
    """The check, with what it needs to know of a session.

    Each `find` method returns the name of the first step that may give other rows on another read, or None.
    """

    is_connect: bool
    function_exists: Callable[[str], bool]
    """Asks the session's catalog whether it has a function of this name."""

    def find_unstable_step(self, formatted_plan: str, extended_plan: str) -> str | None:
        """Check what `explain` prints in the modes "formatted" and "extended".

        Both are needed. Only the formatted plan prints every column, and only the logical plans in the extended one
        still show what the optimiser has turned into constants.
        """
        nodes = parse_nodes(formatted_plan)
        if not nodes or _CUT_SHORT.search(formatted_plan):
            return "a query plan that Spark does not print in full"
        for node in nodes:
            if step := self._find_in_node(node):
                return step
        logical_plans = extended_plan.rpartition("== Physical Plan ==")[0]
        return self._find_among_constants(logical_plans, nodes)

    def _find_among_constants(self, logical_plans: str, nodes: list[PlanNode]) -> str | None:
        """Check what the optimiser computes itself, anew for each action, and leaves as constants in the `nodes`."""
        if clock_call := clock.find_clock_call(logical_plans):
            return clock_call

        omits_columns = "more field" in logical_plans
        projections = (node for node in nodes if node.operator == "Project")
        if omits_columns and any(clock.may_come_from_clock(node.details) for node in projections):
            return _CURRENT_TIME

        if any(node.operator == "LocalTableScan" for node in nodes):
            # Projections and filters of local rows are computed during planning, so no physical node shows them.
            after_heading = logical_plans.partition("== Analyzed Logical Plan ==")[2]
            analyzed_plan = after_heading.partition("== Optimized")[0]
            return self._find_in_calls("\n".join(_LOGICAL_PROJECT_OR_FILTER.findall(analyzed_plan)))
        return None

    def _find_in_node(self, node: PlanNode) -> str | None:
        if node.operator in known_stable.PASSIVE_OPERATORS:
            return None
        if node.operator in known_stable.COMPUTING_OPERATORS:
            return self._find_in_expressions(node.expressions)
        if node.operator.endswith("Scan") and self._is_stable_source(node):
            return self._find_in_expressions(_pushed_down_filters(node))
        if node.operator.startswith("Window") and INTERNAL in node.entry("Arguments"):
            return None  # a window of this package's, whose result does not depend on the order of ties
        if PYTHON_OPERATOR.search(node.operator) and _runs_only_own_udfs(node):
            return self._find_in_expressions(node.expressions, inside_python_call=True)
        return _short_title(node)

    def _is_stable_source(self, scan: PlanNode) -> bool:
        source = scan.title.partition(" ")[2]
        if source.startswith("ExistingRDD"):
            # Connect has no way to make an RDD but a checkpoint.
            is_checkpoint = self.is_connect or bool(_CHECKPOINT_ORIGIN.search(scan.details))
            is_own_table = INTERNAL in scan.entry("Output")
            return is_checkpoint or is_own_table
        if source.startswith("hive "):
            return any(serde in scan.details for serde in known_stable.HIVE_FILE_FORMATS)
        if source == "OneRowRelation":
            return True
        # Every scan of files, Delta's included, has a location.
        return bool(scan.entry("Location") or _ICEBERG_SCAN.search(scan.details))

    def _find_in_expressions(self, text: str, *, inside_python_call: bool = False) -> str | None:
        if step := self._find_in_calls(text, inside_python_call=inside_python_call):
            return step
        return _CURRENT_TIME if clock.has_present_time(text) else None

    def _find_in_calls(self, text: str, *, inside_python_call: bool = False) -> str | None:
        """A Python call is printed like a column's name, `f(abs(x#1))#2`, but the calls inside it are real."""
        for call in find_calls(_OWN_CALLS.sub("", text)):
            is_column_name = call.has_id or (call.in_name and not inside_python_call)
            if not call.name or is_column_name or _is_stable_function(call):
                continue
            if self._is_real_call(call):
                return f"{call.name}()"
        return None

    def _is_real_call(self, call: Call) -> bool:
        """Tell a call from a string constant with brackets, such as the label "Other(unknown)"."""
        if call.reads_a_column or not call.arguments or "UDF" in call.name or call.name.endswith("invoke"):
            return True
        return call.name.isidentifier() and self.function_exists(f"`{call.name}`")


def _is_stable_function(call: Call) -> bool:
    if call.name == "staticinvoke":  # Spark 3.5 prints the class and the method as arguments
        is_built_in = call.arguments.startswith("class org.apache.spark.")
        return is_built_in and known_stable.RANDOM_HELPER_METHOD not in call.arguments
    if "." in call.name:
        class_name, _, method = call.name.rpartition(".")
        is_helper = class_name in known_stable.HELPER_CLASSES or method in known_stable.HELPER_METHODS
        return is_helper and method != known_stable.RANDOM_HELPER_METHOD
    if call.name.endswith("Evaluator"):  # the object of a helper method, printed with its settings
        return not call.reads_a_column
    name = _AGGREGATION_PHASE.sub("", call.name).lower()
    if name == "sum":  # a sum of longs is exact, but one of doubles depends on their order
        return bool(_COLUMN_OF_LONGS.search(call.arguments))
    return name in known_stable.FUNCTIONS


def _pushed_down_filters(scan: PlanNode) -> str:
    """The conditions that a scan applies by itself, so that no Filter node shows them."""
    if scan.title.startswith("Scan hive "):
        return scan.entry("Arguments")
    return scan.entry("PartitionFilters") + scan.entry("RequiredDataFilters")


def _runs_only_own_udfs(node: PlanNode) -> bool:
    """Whether every UDF of the node is this package's. Spark may put ours and the user's into one node."""
    udf_names = [call.name for call in find_calls(node.expressions) if call.has_id]
    return bool(udf_names) and all(name.startswith(INTERNAL) for name in udf_names)


def _short_title(node: PlanNode) -> str:
    """The first two words, such as "Scan JDBCRelation". The rest may hold a query or an address, unfit for a log."""
    before_punctuation = re.split(r"[^\w ]", node.title)[0]
    return " ".join(before_punctuation.split()[:2])
