"""A report's table of the areas under the curves, with their intervals."""

from imbal_spark._utils.html import html_table
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.multiclass import MulticlassEvaluation
from imbal_spark.report.formatting import format_area, format_area_interval, scrolling


def areas_table(result: Evaluation) -> str:
    average_precision = format_area(result.average_precision), format_area_interval(result.average_precision_interval)
    roc_auc = format_area(result.roc_auc), format_area_interval(result.roc_auc_interval)
    rows = [
        ("Average precision", *average_precision, format_area(result.base_rate)),
        ("ROC AUC", *roc_auc, format_area(0.5)),
    ]
    return scrolling(html_table(("", "area", "95% interval", "guessing"), rows))


def class_intervals_table(result: MulticlassEvaluation) -> str:
    rows = [
        (str(label), format_area_interval(each.average_precision_interval), format_area_interval(each.roc_auc_interval))
        for label, each in result.by_class.items()
    ]
    return scrolling(html_table(("95% intervals", "average precision", "ROC AUC"), rows))
