"""What deciding by each row's own costs brings, beside the best single threshold and beside doing nothing.

Array code: no Spark.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from imbal_spark._utils.html import Tabular
from imbal_spark.metrics.operating_point import OperatingPoint


class Alternatives(NamedTuple):
    """Three ways to decide, on the same rows. Each point has its cost."""

    no_alerts: OperatingPoint
    threshold: OperatingPoint
    rule: OperatingPoint

    def savings(self, point: OperatingPoint) -> float:
        """The share of the cost of doing nothing that the point saves."""
        assert point.cost is not None
        return 1 - point.cost / self.no_alerts.cost if self.no_alerts.cost else 0.0


@dataclass(frozen=True)
class CostComparison(Tabular):
    rule: str
    """The rule as a condition."""
    validation: Alternatives
    test: Alternatives

    @property
    def keeps_rule(self) -> bool:
        """Whether the rule is the cheaper on the validation rows. If both cost the same, the simpler one stays."""
        return self.validation.savings(self.validation.rule) > self.validation.savings(self.validation.threshold)

    def kept(self, part: Alternatives) -> OperatingPoint:
        return part.rule if self.keeps_rule else part.threshold

    def to_dict(self) -> dict[str, Any]:
        def figures(part: Alternatives) -> dict[str, Any]:
            return {
                name: {"alerts": point.total_alerts, "cost": point.cost, "savings": part.savings(point)}
                for name, point in part._asdict().items()
            }

        kept = "rule" if self.keeps_rule else "threshold"
        return {"rule": self.rule, "kept": kept, "validation": figures(self.validation), "test": figures(self.test)}

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        names = ("no alerts", "best threshold", "cost rule")
        rows = [
            [
                name,
                f"{self.validation.savings(validation):.1%}",
                f"{self.test.savings(test):.1%}",
                f"{test.cost:,.2f}",
                round(test.total_alerts),
            ]
            for name, validation, test in zip(names, self.validation, self.test, strict=True)
        ]
        return ("", "validation savings", "test savings", "test cost", "test alerts"), rows

    def _notes(self) -> list[str]:
        kept = "cost rule" if self.keeps_rule else "threshold"
        return [f"The cost rule alerts where {self.rule}. The validation rows favour the {kept}, so the model has it."]
