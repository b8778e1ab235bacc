"""What `train` returns: the model, beside its figures on rows that it has not seen. `str` gives a summary."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from imbal_spark._io.folder_output import FolderOutput
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.frames import has_files
from imbal_spark._utils.params import FLAG
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize, text_table
from imbal_spark.counts import ClassCounts
from imbal_spark.errors import StorageError
from imbal_spark.metrics.breakdown import Breakdown
from imbal_spark.metrics.multiclass import confusion_table
from imbal_spark.metrics.operating_point import side_by_side
from imbal_spark.models import store
from imbal_spark.models.model import Model
from imbal_spark.models.spark_files import session_to_save_with
from imbal_spark.report.page import Report
from imbal_spark.workflows.held_out import HeldOutResult
from imbal_spark.workflows.setup import TrainingSetup


@dataclass(frozen=True, eq=False, repr=False)
class TrainingResult(ABC):
    """The result of `train`. It prints as a summary, and shows as its report in a notebook.

    Attributes
    ----------
    model : Model
        With its threshold or cost rule, and with the held-out rows as its reference.
    test, validation : Evaluation or MulticlassEvaluation
        The figures of the test rows, which are the ones to report, and of the rows that picked the threshold.
    report : Report
        The HTML page about the test rows.
    split_counts : dict of str to ClassCounts
        The classes of the "training", "validation" and "test" rows.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> run = im.train(df, method="none", estimator=LogisticRegression(), progress=False)
    >>> run.save(f"{folder}/run")
    >>> im.load_model(spark, f"{folder}/run").threshold == run.to_dict()["threshold"]
    True
    """

    model: Model
    split_counts: Mapping[str, ClassCounts]
    setup: TrainingSetup
    validation: Any
    test: Any

    @property
    @abstractmethod
    def report(self) -> Report:
        """The HTML page about the test rows."""

    @abstractmethod
    def _figures(self) -> dict[str, Any]:
        """The test rows' figures, and `rule`, `validation` and `test`."""

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values for JSON.

        Returns
        -------
        dict
            What the job writes to metrics.json. The figures at the top level are those of the test rows.
        """
        return self._figures() | {
            **self._breakdown().to_dict(),
            "method": self.setup.settings.method,
            "splits": {name: asdict(counts) for name, counts in self.split_counts.items()},
            "model": {"features": self.model.feature_cols, **self.model.summary},
            "feature_importances": self.model.feature_importances,
        }

    @public_api()
    @translate_errors()
    def save(self, path: str, *, overwrite: bool = False, allow_pickle: bool = False) -> None:
        """Write what the job writes: `model/`, `metrics.json` and `report.html`.

        Parameters
        ----------
        path : str or Path
            A folder on any file system that the active Spark session can write. `load_model` takes the same path.
        overwrite : bool, default=False
            Replace an earlier result there, once the new one is whole. Other files are never replaced.
        allow_pickle : bool, default=False
            As for `Model.save`.
        """
        path = store.PATH.check("path", path)
        spark = session_to_save_with()
        if not FLAG.check("overwrite", overwrite) and has_files(spark, path):
            raise StorageError(f"{path} exists already. Pass overwrite=True to replace it, or choose another path.")
        write_result(self, FolderOutput.claim(spark, path, overwrite, [], has_model=True), allow_pickle=allow_pickle)

    def _breakdown(self) -> Breakdown:
        # A group's alerts are counted at a threshold, which a cost rule does not go by.
        return Breakdown.of(self.test, self.setup.rule, None if self.model.costs else self.model.threshold)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def __repr__(self) -> str:
        return str(self)

    def _describe_test(self, figures: object) -> str:
        members = pluralize(self.model.summary["members"], "member")
        return f"{self.setup.settings.method} with {members}, on the test rows\n{figures}"


def write_result(result: TrainingResult, output: FolderOutput, *, allow_pickle: bool) -> str:
    """Write the model, metrics.json and report.html. Return the report, as drawing it again would run Spark."""
    report = result.report.html()
    with output.staging() as staged:
        result.model.save(f"{staged}/model", allow_pickle=allow_pickle)
        # Spark writes the model, and this process writes the other files. Under Connect those may be two machines.
        if not output.files.exists(f"{staged}/model/manifest"):
            raise StorageError(f"The Spark server and this machine do not share {output}. Use a path that both see.")
        output.write_results(staged, result.to_dict(), report)
    return report


@dataclass(frozen=True, eq=False, repr=False)
class TwoClassResult(TrainingResult):
    """Its model has the threshold that the validation rows picked."""

    measured: HeldOutResult

    @property
    def report(self) -> Report:
        setup = self.setup
        settings = asdict(setup.splitting) | {"amount_col": setup.settings.amount_col} | setup.decision_settings()
        return Report(
            self.test,
            model=self.model,
            tuning=self.validation,
            rule=setup.threshold_rule,
            costs=self.measured.costs,
            splits=self.split_counts,
            settings=settings,
        )

    def _figures(self) -> dict[str, Any]:
        test_point = self.measured.test_point.to_dict()
        return self.test.to_dict() | {
            "rule": self.setup.decision_settings(),
            "threshold": test_point["threshold"],
            "test": test_point,
            "validation": self.measured.validation_point.to_dict(),
            **({"costs": self.measured.costs.to_dict()} if self.measured.costs else {}),
        }

    def __str__(self) -> str:
        sizes = [
            (name, sum(part.counts.values()), part.counts[self.model.pos_label])
            for name, part in self.split_counts.items()
        ]
        points = side_by_side({"validation": self.measured.validation_point, "test": self.measured.test_point})
        heading = f"The threshold, picked for {self.setup.threshold_rule or 'the least cost'}"
        if self.model.costs:
            heading = "The cost rule. Its threshold decides only a row that lacks a cost"
        paragraphs = [
            text_table(("split", "rows", "positives"), sizes),
            self._describe_test(self.test),
            f"{heading}\n{points}",
        ]
        if self.measured.costs:
            paragraphs.append(str(self.measured.costs))
        return "\n\n".join([*paragraphs, *self._breakdown().paragraphs()])


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassResult(TrainingResult):
    """There is no threshold to pick, so the validation rows are only measured, for a user who compares several runs."""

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
        return "\n\n".join([*paragraphs, *self._breakdown().paragraphs()])
