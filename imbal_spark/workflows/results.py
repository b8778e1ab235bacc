"""What `train` returns: the model, beside its figures on rows that it has not seen. `str` gives a summary."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from imbal_spark._utils.text import pluralize, text_table
from imbal_spark.counts import ClassCounts
from imbal_spark.metrics.multiclass import MulticlassEvaluation, confusion_table
from imbal_spark.metrics.operating_point import side_by_side
from imbal_spark.models.model import Model
from imbal_spark.report.page import Report
from imbal_spark.workflows.held_out import HeldOutResult
from imbal_spark.workflows.setup import TrainingSetup


@dataclass(frozen=True, eq=False)
class TrainingResult(ABC):
    model: Model
    split_counts: Mapping[str, ClassCounts]
    """The classes of the "training", "validation" and "test" rows."""
    setup: TrainingSetup

    @property
    @abstractmethod
    def report(self) -> Report:
        """The HTML page about the test rows."""

    @abstractmethod
    def _figures(self) -> dict[str, Any]:
        """The test rows' figures, and `rule`, `validation` and `test`."""

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON. The figures at the top level are those of the test rows."""
        return self._figures() | {
            "method": self.setup.settings.method,
            "splits": {name: asdict(counts) for name, counts in self.split_counts.items()},
            "model": {"features": self.model.feature_cols, **self.model.summary},
        }

    def _describe_test(self, figures: object) -> str:
        members = pluralize(self.model.summary["members"], "member")
        return f"{self.setup.settings.method} with {members}, on the test rows\n{figures}"


@dataclass(frozen=True, eq=False)
class TwoClassResult(TrainingResult):
    """Its model has the threshold that the validation rows picked."""

    measured: HeldOutResult

    @property
    def report(self) -> Report:
        setup = self.setup
        settings = asdict(setup.splitting) | {"amount_col": setup.settings.amount_col} | setup.rule.given_settings()
        return Report(
            self.measured.test,
            model=self.model,
            tuning=self.measured.validation,
            rule=setup.rule,
            splits=self.split_counts,
            settings=settings,
        )

    def _figures(self) -> dict[str, Any]:
        test_point = self.measured.test_point.to_dict()
        return self.measured.test.to_dict() | {
            "rule": self.setup.rule.given_settings(),
            "threshold": test_point["threshold"],
            "test": test_point,
            "validation": self.measured.validation_point.to_dict(),
        }

    def __str__(self) -> str:
        sizes = [
            (name, sum(part.counts.values()), part.counts[self.model.pos_label])
            for name, part in self.split_counts.items()
        ]
        points = side_by_side({"validation": self.measured.validation_point, "test": self.measured.test_point})
        paragraphs = [
            text_table(("split", "rows", "positives"), sizes),
            self._describe_test(self.measured.test),
            f"The threshold, picked for {self.setup.rule}\n{points}",
        ]
        return "\n\n".join(paragraphs)


@dataclass(frozen=True, eq=False)
class MulticlassResult(TrainingResult):
    """There is no threshold to pick, so the validation rows are only measured, for a user who compares several runs."""

    validation: MulticlassEvaluation
    test: MulticlassEvaluation

    @property
    def report(self) -> Report:
        return Report(self.test, model=self.model, splits=self.split_counts, settings=asdict(self.setup.splitting))

    def _figures(self) -> dict[str, Any]:
        test = self.test.to_dict()
        return test | {"classes": self.model.classes, "rule": {}, "test": test, "validation": self.validation.to_dict()}

    def __str__(self) -> str:
        assert self.test.predictions
        sizes = [(name, sum(part.counts.values())) for name, part in self.split_counts.items()]
        paragraphs = [
            text_table(("split", "rows"), sizes),
            self._describe_test(self.test),
            text_table(*confusion_table(self.test.predictions)),
        ]
        return "\n\n".join(paragraphs)
