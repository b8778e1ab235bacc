"""What each outcome costs, and the rule that alerts where an alert is expected to cost no more than silence.

That rule is Bayes minimum risk (Bahnsen and others, 2013). The arithmetic here serves NumPy's arrays and Spark's
columns alike: the caller gives the function that turns a column's name into either.

Array code: no Spark.
"""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from imbal_spark._utils.params import AMOUNT, COLUMN, AmountParams, ParamType, param
from imbal_spark.errors import ParameterError

Cost = float | str
"""A number, or the name of a column that has one for each row."""


def _parse_cost(text: str) -> Cost:
    try:
        return float(text)
    except ValueError:
        return text


_COST = ParamType(
    f"{AMOUNT.expects}, or a column name",
    lambda value: AMOUNT.accepts(value) or COLUMN.accepts(value),
    convert=lambda value: value if isinstance(value, str) else float(value),
    parse=_parse_cost,
)


class Outcomes(NamedTuple):
    """What a row costs in each cell of the confusion matrix, without the review of its alert."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any
    review: Any


@dataclass(frozen=True, kw_only=True)
class Costs(AmountParams):
    """These fields are saved with a model."""

    cost_alert: Cost | None = param(None, _COST, "the cost of reviewing an alert, right or wrong; a number or a column")
    cost_fp: Cost | None = param(None, _COST, "the cost of a false alarm; a number or a column")
    cost_fn: Cost | None = param(
        None, _COST, "the cost of a miss, or with amount_col a factor on its amount; a number or a column"
    )
    cost_tp: Cost | None = param(None, _COST, "the cost of a positive row that is caught; a number or a column")
    cost_tn: Cost | None = param(None, _COST, "the cost of a negative row without an alert; a number or a column")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cost_alert is None and self.cost_fp is None:
            raise ParameterError("The costs need a price for alerts. Give cost_fp, cost_alert or both.")
        if self.cost_fn is None and self.amount_col is None:
            raise ParameterError("The costs need a price for misses. Give cost_fn, or an amount_col.")

    def given_settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def columns(self) -> list[str]:
        """The columns that the costs are read from."""
        return list(dict.fromkeys(value for value in asdict(self).values() if isinstance(value, str)))

    def outcomes(self, column: Callable[[str], Any]) -> Outcomes:
        def value(cost: Cost | None, default: float = 0.0) -> Any:
            if cost is None:
                return default
            return column(cost) if isinstance(cost, str) else cost

        miss = value(self.cost_fn, 1.0) * value(self.amount_col, 1.0)
        return Outcomes(value(self.cost_tp), value(self.cost_fp), miss, value(self.cost_tn), value(self.cost_alert))

    def expected_saving(self, probability: Any, column: Callable[[str], Any]) -> Any:
        """How much less a row is expected to cost with an alert than without. The rule alerts from 0 on."""
        costs = self.outcomes(column)
        return probability * (costs.fn - costs.tp) - (1 - probability) * (costs.fp - costs.tn) - costs.review

    def as_threshold(self) -> float:
        """Where all costs are numbers, the rule is this threshold on the probability."""
        saving_if_negative, saving_if_positive = (self.expected_saving(outcome, float) for outcome in (0.0, 1.0))
        if saving_if_negative > max(0.0, saving_if_positive):
            raise ParameterError("With these costs, alerts would pay most on negative rows. Check which is which.")
        if saving_if_positive <= saving_if_negative:
            return math.inf
        return saving_if_negative / (saving_if_negative - saving_if_positive)

    def __str__(self) -> str:
        """The rule as a condition, such as "probability x amount >= 5"."""

        def text(*costs: Cost | None, between: str) -> str:
            return between.join(cost if isinstance(cost, str) else f"{cost:g}" for cost in costs if cost is not None)

        def difference(first: str, second: Cost | None) -> str:
            return first if second is None else f"({text(first or 0.0, second, between=' - ')})"

        gain = difference(text(self.cost_fn, self.amount_col, between=" x "), self.cost_tp)
        loss = difference(text(self.cost_fp, between=""), self.cost_tn)
        price = text(self.cost_alert, f"(1 - probability) x {loss}" if loss else None, between=" + ")
        return f"probability x {gain} >= {price}"
