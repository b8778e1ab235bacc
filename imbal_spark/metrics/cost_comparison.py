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

    def savings(self, point: OperatingPoint) -> float | None:
        """The share of the cost of doing nothing that the point saves. None if doing nothing costs nothing."""
        assert point.cost is not None
        assert self.no_alerts.cost is not None
        return 1 - point.cost / self.no_alerts.cost if self.no_alerts.cost > 0 else None


@dataclass(frozen=True)
class CostComparison(Tabular):
    rule: str
    """The rule as a condition."""
    validation: Alternatives
    test: Alternatives
    leaks: bool
    """Whether the rule's columns give the label away, so that its figures would not hold on new rows."""

    @property
    def keeps_rule(self) -> bool:
        """Whether the rule is the cheaper on the validation rows. If both cost the same, the simpler one stays."""
        assert self.validation.rule.cost is not None
        assert self.validation.threshold.cost is not None
        return not self.leaks and self.validation.rule.cost < self.validation.threshold.cost

    def kept(self, part: Alternatives) -> OperatingPoint:
        return part.rule if self.keeps_rule else part.threshold

    def to_dict(self) -> dict[str, Any]:
        def figures(part: Alternatives) -> dict[str, Any]:
            return {
                name: {"alerts": point.total_alerts, "cost": point.cost, "savings": part.savings(point)}
                for name, point in part._asdict().items()
            }

        kept = "rule" if self.keeps_rule else "threshold"
        parts = {"validation": figures(self.validation), "test": figures(self.test)}
        return {"rule": self.rule, "kept": kept, "leaks": self.leaks, **parts}

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        names = ("no alerts", "best threshold", "cost rule")
        rows = []
        for name, validation, test in zip(names, self.validation, self.test, strict=True):
            savings = [self.validation.savings(validation), self.test.savings(test)]
            shares = ["" if share is None else f"{share:.1%}" for share in savings]
            rows.append([name, *shares, f"{test.cost:,.2f}", round(test.total_alerts)])
        return ("", "validation savings", "test savings", "test cost", "test alerts"), rows[: 2 if self.leaks else 3]

    def _notes(self) -> list[str]:
        if self.leaks:
            return [
                f"The model has the threshold, and not the cost rule ({self.rule}). The rule could alert on few "
                "negative rows, so its columns seem to be filled in only once the label is known. If new rows have "
                "them too, name them in trusted_cols."
            ]
        kept = "cost rule" if self.keeps_rule else "threshold"
        return [f"The cost rule alerts where {self.rule}. The validation rows favour the {kept}, so the model has it."]
