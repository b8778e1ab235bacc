"""Cost-sensitive learning by weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._labels.costs import COST_MATRIX, CostMatrix, costs_by_class, is_dict_of, parse_numbers
from imbal_spark._labels.weights import factor_by_class
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import POSITIVE, Label, ParamType, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.base import BaseSampler
from imbal_spark.samplers.request import SamplingRequest
from imbal_spark.samplers.weights import WeightParams

_CLASS_WEIGHT = ParamType(
    '"balanced", or a dict of weights above 0',
    lambda value: value == "balanced" if isinstance(value, str) else is_dict_of(value, POSITIVE),
    convert=lambda value: value if isinstance(value, str) else dict(value),
    parse=lambda text: text if text == "balanced" else parse_numbers(text),
)


@public_api()
@dataclass(frozen=True, kw_only=True)
class ClassWeighter(WeightParams, BaseSampler):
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
        COST_MATRIX,
        "costs as {true class: {predicted class: cost}}, instead of class_weight",
        "A class then weighs the mean extra cost of mistaking it for another.",
    )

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

    @property
    def added_weight_col(self) -> str:
        return self.output_col

    def _resample(self, request: SamplingRequest) -> DataFrame:
        factors = self.factors(request.groups.counts)
        weight = factor_by_class(factors, request.groups.label)
        class_factors = {str(label): factor for label, factor in factors.items()}
        return self._restore_with_weights(request.table, request.table.df, weight, class_factors)

    def _check_columns(self, table: Table) -> None:
        self._check_weight_columns(table)


def _weigh_by_costs(cost_matrix: CostMatrix, counts: Counts) -> dict[Label, float]:
    factors = dict.fromkeys(counts, 0.0)
    for true_class, costs in costs_by_class(cost_matrix, list(counts)).items():
        cost_if_right = costs.pop(true_class, 0)
        factors[true_class] = sum(costs.values()) / (len(counts) - 1) - cost_if_right

    weightless = [label for label, factor in factors.items() if factor <= 0]
    if weightless:
        raise ParameterError(
            f"In cost_matrix, mistaking class {quote(weightless[0])} costs no more than getting it right. "
            "Give it a cost."
        )
    return factors
