"""Cost-sensitive learning by weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._labels.weights import CLASS_FACTORS, factor_by_class, numeric_column
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import AMOUNT, COLUMN, POSITIVE, Label, ParamType, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.base import BaseSampler
from imbal_spark.samplers.request import SamplingRequest

CostMatrix = Mapping[Any, Mapping[Any, float]]


def _parse_numbers(text: Any) -> Any:
    if isinstance(text, Mapping):
        return {key: _parse_numbers(value) for key, value in text.items()}
    return text if text == "balanced" else float(text)


def _is_dict_of(value: Any, value_type: ParamType) -> bool:
    return isinstance(value, Mapping) and all(map(value_type.accepts, value.values()))


_CLASS_WEIGHT = ParamType(
    '"balanced", or a dict of weights above 0',
    lambda value: value == "balanced" if isinstance(value, str) else _is_dict_of(value, POSITIVE),
    convert=lambda value: value if isinstance(value, str) else dict(value),
    parse=_parse_numbers,
)
_COST_MATRIX = ParamType(
    "a dict {true class: {predicted class: cost}}",
    lambda value: isinstance(value, Mapping) and all(_is_dict_of(row, AMOUNT) for row in value.values()),
    convert=lambda value: {true_class: dict(row) for true_class, row in value.items()},
    parse=_parse_numbers,
)


@public_api()
@dataclass(frozen=True, kw_only=True)
class ClassWeighter(BaseSampler):
    """Keep the rows as they are, and add a weight for each. An unlabelled row's weight is null.

    By default each class gets the same total weight, as with scikit-learn's "balanced".

    Notes
    -----
    No Spark action runs after the count of the classes.

    References
    ----------
    For `cost_matrix`: Elkan (2001), "The foundations of cost-sensitive learning".

    Examples
    --------
    >>> weighted = im.ClassWeighter().fit_resample(df)
    >>> weighted.where("label = 1").first().sample_weight
    5.0
    """

    class_weight: str | Mapping[Any, float] = param(
        "balanced", _CLASS_WEIGHT, "balanced, or weights as {class: weight}; other classes weigh 1"
    )
    cost_matrix: CostMatrix | None = param(
        None,
        _COST_MATRIX,
        "costs as {true class: {predicted class: cost}}, instead of class_weight",
        "A class then weighs the mean extra cost of mistaking it for another.",
    )
    weight_col: str | None = param(None, COLUMN, "a column of row weights; never a feature")
    output_col: str = param("sample_weight", COLUMN, "the added column: the class's weight times weight_col")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cost_matrix is not None and self.class_weight != "balanced":
            raise ParameterError("class_weight and cost_matrix both set the weights. Give one of them.")

    @public_api()
    def factors(self, counts: Counts) -> dict[Label, float]:
        """Return the weight of each class.

        Parameters
        ----------
        counts : dict
            The number of rows of each class.

        Returns
        -------
        dict
            The weight of each class, by its label.

        Examples
        --------
        >>> im.ClassWeighter().factors({"ok": 80, "fraud": 20})
        {'ok': 0.625, 'fraud': 2.5}
        """
        if self.cost_matrix is not None:
            return _weigh_by_costs(self.cost_matrix, counts)
        if isinstance(self.class_weight, str):
            n_rows = sum(counts.values())
            return {label: n_rows / (len(counts) * size) for label, size in counts.items()}
        given = {find_class(name, counts, "class_weight"): float(weight) for name, weight in self.class_weight.items()}
        return dict.fromkeys(counts, 1.0) | given

    def _resample(self, request: SamplingRequest) -> DataFrame:
        table = request.table
        factors = self.factors(request.groups.counts)
        weight = factor_by_class(factors, request.groups.label)

        # The column records its class factors, so that calibration and metrics can take them out again.
        recorded = {str(label): factor for label, factor in factors.items()}
        if row_weight := numeric_column(table, self.weight_col, "weight_col"):
            weight = weight * row_weight.col.cast("double")
            earlier = row_weight.metadata.get(CLASS_FACTORS, {})
            recorded = {name: factor * earlier.get(name, 1.0) for name, factor in recorded.items()}
        return table.restore(table.df, {self.output_col: ("weight", weight)}, {CLASS_FACTORS: recorded})

    def _check_columns(self, table: Table) -> None:
        numeric_column(table, self.weight_col, "weight_col")
        table.check_free(self.output_col, "Pass another output_col, or drop that column.")


def _weigh_by_costs(cost_matrix: CostMatrix, counts: Counts) -> dict[Label, float]:
    factors = dict.fromkeys(counts, 0.0)
    for name, row in cost_matrix.items():
        true_class = find_class(name, counts, "cost_matrix")
        costs = {find_class(predicted, counts, "cost_matrix"): cost for predicted, cost in row.items()}
        cost_if_right = costs.pop(true_class, 0)
        factors[true_class] = sum(costs.values()) / (len(counts) - 1) - cost_if_right

    weightless = [label for label, factor in factors.items() if factor <= 0]
    if weightless:
        raise ParameterError(
            f"In cost_matrix, mistaking class {quote(weightless[0])} costs no more than getting it right. "
            "Give it a cost."
        )
    return factors
