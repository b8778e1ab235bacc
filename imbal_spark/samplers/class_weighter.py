"""Cost-sensitive learning by weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._labels.weights import CLASS_FACTORS, factor_by_class, numeric_column
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import AMOUNT, COLUMN, POSITIVE, Label, ParamType, param
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.base import BaseSampler, Request


def _numbers(text: Any) -> Any:
    if isinstance(text, Mapping):
        return {key: _numbers(value) for key, value in text.items()}
    return text if text == "balanced" else float(text)


def _is_table(value: Any, cell: ParamType) -> bool:
    return isinstance(value, Mapping) and all(map(cell.accepts, value.values()))


_CLASS_WEIGHT = ParamType(
    '"balanced", or a dict of weights above 0',
    lambda value: value == "balanced" if isinstance(value, str) else _is_table(value, POSITIVE),
    lambda value: value if isinstance(value, str) else dict(value),
    _numbers,
)
_COST_MATRIX = ParamType(
    "a dict {true class: {predicted class: cost}}",
    lambda value: isinstance(value, Mapping) and all(_is_table(row, AMOUNT) for row in value.values()),
    lambda value: {true: dict(row) for true, row in value.items()},
    _numbers,
)


@dataclass(frozen=True, kw_only=True)
class ClassWeighter(BaseSampler):
    """Keep the rows as they are, and add a weight for each. An unlabelled row's weight is null.

    By default each class gets the same total weight, as with scikit-learn's "balanced". With a `cost_matrix`, a
    class weighs the mean extra cost of mistaking it for another (Elkan, 2001). Runs no action after the count.
    """

    class_weight: str | Mapping[Any, float] = param(
        "balanced", _CLASS_WEIGHT, "balanced, or weights as {class: weight}; other classes weigh 1"
    )
    cost_matrix: Mapping[Any, Mapping[Any, float]] | None = param(
        None, _COST_MATRIX, "costs as {true class: {predicted class: cost}}, instead of class_weight"
    )
    weight_col: str | None = param(None, COLUMN, "a column of row weights; never a feature")
    output_col: str = param("sample_weight", COLUMN, "the added column: the class's weight times weight_col")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cost_matrix is not None and self.class_weight != "balanced":
            raise ParameterError("class_weight and cost_matrix both set the weights. Give one of them.")

    def _check_columns(self, table: Table) -> None:
        numeric_column(table, self.weight_col, "weight_col")
        table.check_free(self.output_col, "Pass another output_col, or drop that column.")

    def _resample(self, request: Request) -> DataFrame:
        table, label = request.table, request.groups.label
        factors = self.factors(request.groups.counts)
        weight = numeric_column(table, self.weight_col, "weight_col")
        value = factor_by_class(factors, label)
        earlier = weight.metadata.get(CLASS_FACTORS, {}) if weight else {}
        recorded = {str(name): factor * earlier.get(str(name), 1.0) for name, factor in factors.items()}
        value = value * weight.col.cast("double") if weight else value
        return table.restore(table.df, {self.output_col: ("weight", value)}, {CLASS_FACTORS: recorded})

    def factors(self, counts: Counts) -> dict[Label, float]:
        """The weight of each class, where the classes have these numbers of rows."""
        if self.cost_matrix is not None:
            return self._from_costs(self.cost_matrix, counts)
        if isinstance(self.class_weight, str):
            return {label: sum(counts.values()) / (len(counts) * rows) for label, rows in counts.items()}
        given = {find_class(label, counts, "class_weight"): float(each) for label, each in self.class_weight.items()}
        return dict.fromkeys(counts, 1.0) | given

    @staticmethod
    def _from_costs(matrix: Mapping[Any, Mapping[Any, float]], counts: Counts) -> dict[Label, float]:
        factors = dict.fromkeys(counts, 0.0)
        for name, row in matrix.items():
            true = find_class(name, counts, "cost_matrix")
            costs = {find_class(predicted, counts, "cost_matrix"): cost for predicted, cost in row.items()}
            right = costs.pop(true, 0)
            factors[true] = sum(costs.values()) / (len(counts) - 1) - right
        for label in (label for label, factor in factors.items() if factor <= 0):
            raise ParameterError(
                f"In cost_matrix, mistaking class {quote(label)} costs no more than getting it right. Give it a cost."
            )
        return factors
