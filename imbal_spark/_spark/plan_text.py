"""Reading the text of a query plan: its nodes, and the function calls in them.

Text is the only form of a plan that classic Spark and Connect share. `explain("formatted")` prints a tree, and then a
numbered entry for each node::

    (2) Filter [codegen id : 1]
    Input [2]: [id#0L, x#1]
    Condition : (isnotnull(x#1) AND (abs(x#1) > 1.0))

A column is printed as its name and an id, such as `x#1`. The id of a column of longs ends in L.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

PYTHON_OPERATOR = re.compile(r"Python|Pandas|InArrow")
"""Finds the operators that run a Python UDF, such as ArrowEvalPython, MapInPandas and MapInArrow."""

_NODE_NUMBER = re.compile(r"^\(\d+\) ", re.MULTILINE)
_CODEGEN_ID = re.compile(r" \[codegen id.*")
_INPUT_LINE = re.compile(r"^Input(?: \[\d+\])?: .*$", re.MULTILINE)
_ID = re.compile(r"#\d")

_NEXT_SECTION = re.compile(r"\n\n(?:==|Subquery:\d)")
"""A heading that ends the last node of a section, such as "== Photon Explanation ==" or that of a subquery."""

_BRACKET = re.compile(r"(?<![\w.$#])([\w.$#]+)\(|[()]")
"""A bracket. The group is the name that stands directly before an opening one, if there is such a name."""

_COLUMN_IN_LIST = re.compile(r"(.+?)(#\d+L?)(?:, |$)")
"""The name and the id of a column in a list such as "id#0L, sum(x)#7"."""


@dataclass(frozen=True)
class PlanNode:
    """A numbered entry of `explain("formatted")`, such as "Scan parquet db.payments" and the lines below it."""

    title: str
    details: str

    @property
    def operator(self) -> str:
        """The title's first word. Photon's operators go by their names without "Photon"."""
        return self.title.partition(" ")[0].removeprefix("Photon")

    def entry(self, label: str) -> str:
        """The value in a line such as "Location: ..." or "Input [2]: ...", or "" if there is no such line."""
        found = re.search(rf"^{label}(?: \[\d+\])? ?: (.*)$", self.details, re.MULTILINE)
        return found[1] if found else ""

    @property
    def expressions(self) -> str:
        """What the node computes: its details without the list of its input columns.

        An input column with a name such as "sum(x)" would look like a call, so it is replaced by its id.
        """
        text = _INPUT_LINE.sub("", self.details)
        input_columns = self.entry("Input")[1:-1]  # without the square brackets
        for name, column_id in _COLUMN_IN_LIST.findall(input_columns):
            if "(" in name:
                text = text.replace(name + column_id, column_id)
        return text


@dataclass(frozen=True)
class Call:
    """Text of the form `name(arguments)`. Plans print strings without quotes, so it may also be a part of a string."""

    name: str
    arguments: str
    has_id: bool
    """Whether an id such as #12 follows. Then it is the name of a column, or the call of a Python function."""
    in_name: bool
    """Whether it lies within brackets that an id follows, as `abs(x)` does in the column `sum(abs(x))#7`."""

    @property
    def reads_a_column(self) -> bool:
        """Whether the arguments hold a column's id."""
        return bool(_ID.search(self.arguments))


def parse_nodes(formatted_plan: str) -> list[PlanNode]:
    """All nodes, those of subqueries and of cached plans included."""
    nodes = []
    for text in _NODE_NUMBER.split(formatted_plan)[1:]:
        entry = _NEXT_SECTION.split(text)[0]
        title, _, details = entry.partition("\n")
        nodes.append(PlanNode(_CODEGEN_ID.sub("", title).strip(), details))
    return nodes


def find_calls(text: str) -> Iterator[Call]:
    """Every pair of brackets, outer ones first. Brackets that only group an expression have the name ""."""
    end_of_column_name = 0
    for name, start, stop in _match_brackets(text):
        has_id = bool(_ID.match(text, stop + 1))
        yield Call(name, text[start:stop], has_id=has_id, in_name=stop < end_of_column_name)
        if has_id:
            end_of_column_name = max(end_of_column_name, stop)


def _match_brackets(text: str) -> list[tuple[str, int, int]]:
    """For each opening bracket: the name before it, and where its contents start and stop.

    A string constant may leave a bracket unmatched. An opening one then runs to the end, and a closing one is ignored.
    """
    name_at: dict[int, str] = {}
    stop_of: dict[int, int] = {}
    unclosed_starts: list[int] = []
    for bracket in _BRACKET.finditer(text):
        if bracket[0] != ")":
            name_at[bracket.end()] = bracket[1] or ""
            unclosed_starts.append(bracket.end())
        elif unclosed_starts:
            stop_of[unclosed_starts.pop()] = bracket.start()
    return [(name, start, stop_of.get(start, len(text))) for start, name in name_at.items()]
