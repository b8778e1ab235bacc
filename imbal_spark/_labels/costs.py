"""A cost matrix, as users give it: `{true class: {predicted class: cost}}`.

Array code: no Spark.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from imbal_spark._labels.classes import find_class
from imbal_spark._utils.params import AMOUNT, Label, ParamType
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError

CostMatrix = Mapping[Any, Mapping[Any, float]]


def parse_numbers(text: Any) -> Any:
    """A number, or a dict of them at any depth, from text."""
    if isinstance(text, Mapping):
        return {key: parse_numbers(value) for key, value in text.items()}
    return float(text)


def is_dict_of(value: Any, value_type: ParamType) -> bool:
    return isinstance(value, Mapping) and all(map(value_type.accepts, value.values()))


COST_MATRIX = ParamType(
    "a dict {true class: {predicted class: cost}}",
    lambda value: isinstance(value, Mapping) and all(is_dict_of(row, AMOUNT) for row in value.values()),
    convert=lambda value: {true_class: dict(row) for true_class, row in value.items()},
    parse=parse_numbers,
)


def costs_by_class(cost_matrix: CostMatrix, classes: Sequence[Label]) -> dict[Label, dict[Label, float]]:
    """The same matrix, with the classes themselves in place of their names."""
    return {
        find_class(true, classes, "cost_matrix"): {
            find_class(predicted, classes, "cost_matrix"): float(cost) for predicted, cost in row.items()
        }
        for true, row in cost_matrix.items()
    }


def complete_costs(cost_matrix: CostMatrix, classes: Sequence[Label]) -> list[list[float]]:
    """A row for each true class and a column for each predicted one. Only a right prediction may be left out."""
    costs = costs_by_class(cost_matrix, classes)
    for true in classes:
        costs.setdefault(true, {}).setdefault(true, 0.0)
        absent = [predicted for predicted in classes if predicted not in costs[true]]
        if absent:
            raise ParameterError(
                f"cost_matrix has no cost for predicting {quote(absent[0])} where the class is {quote(true)}. "
                "Give every mistake a cost."
            )
    return [[costs[true][predicted] for predicted in classes] for true in classes]
