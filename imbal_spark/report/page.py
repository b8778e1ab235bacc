"""The report of an evaluation: a decision first, and then what it rests on."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from imbal_spark._utils.params import NUMBER, optional
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import quote
from imbal_spark.counts import ClassCounts
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.breakdown import Breakdown
from imbal_spark.metrics.cost_comparison import CostComparison
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.multiclass import MulticlassEvaluation
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.plots import PLOTS
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.model import Model
from imbal_spark.report.areas import areas_table
from imbal_spark.report.breakdown import breakdown_sections
from imbal_spark.report.classes import class_sections, class_sizes_table
from imbal_spark.report.data import data_section, settings_table
from imbal_spark.report.decision import costs_section, decision_section
from imbal_spark.report.document import Document, check_type
from imbal_spark.report.importances import importances_section
from imbal_spark.report.operating_points import operating_points_section


@public_api()
@dataclass(frozen=True)
class Report(Document):
    """One HTML page on an evaluation, which opens offline and shows in a notebook.

    It states a decision and what that brings, with 95% intervals. Other thresholds, the curves and the data follow.
    An evaluation with `by` also shows its groups.
    For more than two classes it shows each class's figures and the confusion matrix, and has no threshold.

    Parameters
    ----------
    result : Evaluation or MulticlassEvaluation
        The result of `evaluate` on the rows to report on.
    threshold : float, optional
        The threshold of the decision. By default it is the model's, or else the one of best F1.
    model : Model, optional
        The model that scored the rows. The page then lists its method, features and settings.
    tuning : Evaluation, optional
        The result of `evaluate` on validation rows, on which thresholds are then picked. Without it they are picked on
        the reported rows, and the page says so.
    rule : ThresholdRule, optional
        How the threshold was picked, which the page then says. With the metric "cost" it shows costs too. With `per`
        it shows the alerts per period and each period's top `max_alerts`, if `result` has a `time_col`.
    costs : object, optional
        What `train` has measured of a cost rule beside the threshold. The page then sets the two side by side.
    splits : dict of str to ClassCounts, optional
        The result of `class_counts` for each set of rows to list, such as "train" and "test".
    settings : dict, optional
        Further names and values to list.

    Notes
    -----
    Creating a report runs nothing. Drawing it runs a small Spark action for each threshold that is not on the curve,
    and those of `top_k` and `by_group_at` where it shows their figures.

    Examples
    --------
    >>> scored = spark.sql("VALUES (1, 0.9), (0, 0.8), (1, 0.7), (0, 0.3), (0, 0.1) AS t(label, probability)")
    >>> report = im.Report(im.evaluate(scored), threshold=0.7)
    >>> "3 alerts in 5 rows, which catch 2 of 2 cases" in report.html()
    True
    >>> report.save(f"{folder}/report.html")
    """

    result: Evaluation | MulticlassEvaluation
    _: KW_ONLY
    threshold: float | None = None
    model: Model | None = None
    tuning: Evaluation | None = None
    rule: ThresholdRule | None = None
    costs: CostComparison | None = None
    splits: Mapping[str, ClassCounts] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.result, MulticlassEvaluation):
            remedy = "Pass what evaluate returns, or use ComparisonReport for compare."
            check_type("result", self.result, Evaluation, remedy)
        elif (self.threshold, self.tuning, self.rule) != (None, None, None):
            raise ParameterError("threshold, tuning and rule are for two classes. Leave them out.")
        optional(NUMBER).check("threshold", self.threshold)
        if self.model is not None:
            check_type("model", self.model, Model, "Pass what a classifier's fit, or load_model, returns.")
        if self.tuning is not None:
            check_type("tuning", self.tuning, Evaluation, "Pass what evaluate returns for the validation rows.")
        if self.rule is not None:
            check_type("rule", self.rule, ThresholdRule, "Make one with imbal_spark.ThresholdRule.")
        if self.costs is not None:
            check_type("costs", self.costs, CostComparison, "Leave it out, and use the report that train returns.")
        check_type("splits", self.splits, Mapping, 'Pass a dict such as {"test": class_counts(test)}.')
        for name, counts in self.splits.items():
            check_type(f"splits[{quote(name)}]", counts, ClassCounts, "Pass what class_counts returns.")
        check_type("settings", self.settings, Mapping, "Pass a dict of names and values.")

    def _title(self) -> str:
        if isinstance(self.result, MulticlassEvaluation):
            return f"Telling the classes of {self.result.label_col} apart"
        return f"Finding the rows where {self.result.label_col} is {quote(self.result.pos_label)}"

    def _sections(self) -> list[str]:
        result = self.result
        if isinstance(result, MulticlassEvaluation):
            data = class_sizes_table(self.splits) + settings_table(self.model, self.settings)
            groups = breakdown_sections(Breakdown.of(result))
            sections = [*class_sections(result, self.model), *groups, importances_section(self.model)]
            return [*sections, f"<h2>The data</h2>{data}" if data else ""]
        tuning = self.tuning or result
        per = self.rule.per if self.rule and result.time_col else None
        point = result.at(self._decision_threshold(tuning), per=per)
        by_rule = self.costs is not None and self.costs.keeps_rule
        return [
            "<h2>The decision</h2>",
            decision_section(result, point, self.rule, self.costs, has_tuning_rows=self.tuning is not None),
            costs_section(self.costs, self.model),
            "<h2>Other operating points</h2>",
            operating_points_section(result, {"least cost" if by_rule else "chosen": point}, tuning, self.rule),
            *breakdown_sections(Breakdown.of(result, self.rule, None if by_rule else point.threshold)),
            importances_section(self.model),
            "<h2>Curves</h2>",
            areas_table(result),
            _curves_section(result, point),
            "<h2>The data</h2>",
            data_section(result, self.splits, self.model, self.settings),
        ]

    def _decision_threshold(self, tuning: Evaluation) -> float:
        if self.threshold is not None:
            return self.threshold
        if self.model and self.model.threshold is not None:
            return self.model.threshold
        return tuning.best_threshold("f1").threshold


def _curves_section(result: Evaluation, point: OperatingPoint) -> str:
    kinds = list(PLOTS)
    if result.brier_score is None:  # the scores are no probabilities
        kinds.remove("calibration")
    charts = "".join(result.plot(kind, point).svg for kind in kinds)
    return f'<div class="plots">{charts}</div>'
