"""Cross-validating several classifiers on the same folds.

Each fold has rows to train on, validation rows that pick the threshold, and test rows to report on. `random_folds` and
`time_folds` say which rows those are.
"""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.weights import numeric_column
from imbal_spark._learning.training import FOLD
from imbal_spark._selection.gap import GAP, Gap, refuse_gap_without_time
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import COLUMN, AmountParams, integer, param
from imbal_spark.errors import DataError
from imbal_spark.metrics.breakdown_columns import BreakdownColumns
from imbal_spark.metrics.comparison import BASELINE, Comparison
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.workflows.held_out import HeldOutScorer
from imbal_spark.workflows.leaks import describe_leaks
from imbal_spark.workflows.random_folds import RandomFold, RandomFolds
from imbal_spark.workflows.splits import GAP_DETAILS
from imbal_spark.workflows.time_folds import TimeFold, TimeFolds

log = logging.getLogger(__name__)

_MULTICLASS_RULE = ThresholdRule(metric="balanced_accuracy")
"""It names what the predictions of more than two classes are measured by."""


@dataclass(frozen=True, kw_only=True)
class FoldSettings(AmountParams):
    """The settings of a cross-validation that belong neither to the classifiers nor to the threshold rule."""

    n_splits: int = param(
        5,
        integer(3),
        "the number of folds",
        "At least three are needed: one to report on, one to pick the threshold, and one to train on. With `time_col` "
        "the rows are cut into `n_splits + 2` periods.",
    )
    time_col: str | None = param(
        None,
        COLUMN,
        "make the folds by this time: each trains on earlier rows, and reports on later ones",
        "Every method gets it as its own `time_col`. It cannot be combined with `group_col`.",
    )
    gap: Gap | None = param(
        None,
        GAP,
        "with time_col, the time before each validation period that is not trained on, such as 7d",
        GAP_DETAILS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_gap_without_time(self.gap, self.time_col)


def cross_validate(
    df: DataFrame, classifiers: Mapping[str, Classifier], settings: FoldSettings, rule: ThresholdRule
) -> Comparison:
    """Measure each of `classifiers` on each fold. One of them is called `BASELINE`.

    A classifier that the rows do not allow is left out, with its reason. The baseline's failure is raised.
    """
    baseline = classifiers[BASELINE]
    table = Table.of(df)
    numeric_column(table, settings.amount_col, "amount_col")
    for classifier in classifiers.values():
        classifier.check_feature_columns(table)
    breakdown = BreakdownColumns(time_col=settings.time_col)
    breakdown.check_rule(rule)
    breakdown.check_input(df, rule)
    folds = _make_folds(df, baseline, settings)
    classes = folds.checked.classes
    scorer = HeldOutScorer(
        label_col=baseline.label_col,
        weight_col=baseline.weight_col,
        amount_col=settings.amount_col,
        rule=rule,
        breakdown=breakdown,
    )
    scorer.check_suits(classes, classifiers.values())

    records = []
    failures: dict[str, str] = {}
    each_fold: Iterable[RandomFold | TimeFold] = folds
    for number, fold in enumerate(each_fold):
        if number == 0 and (leaks := fold.find_leaks()):
            log.warning("%s Name it in exclude_cols, unless new rows have it too", describe_leaks(leaks))
        for name, classifier in classifiers.items():
            if name in failures:
                continue
            log.info("Fold %d of %d: %s", number + 1, settings.n_splits, name)
            try:
                figures = _fit_and_measure(classifier, fold, scorer)
            except DataError as error:
                if name == BASELINE:
                    raise
                log.warning("Leaving %s out: %s", name, error)
                failures[name] = str(error)
            else:
                records.append({"method": name, "fold": number, **figures})

    has_two_classes = len(classes) == 2
    return Comparison(
        folds=pd.DataFrame([record for record in records if record["method"] not in failures]),
        failures=failures,
        rule=rule if has_two_classes else _MULTICLASS_RULE,
        label_col=folds.checked.label.name,
        pos_label=classes[1] if has_two_classes else None,
        counts=folds.counts,
        time_col=settings.time_col,
        gap=settings.gap,
        periods=folds.periods if isinstance(folds, TimeFolds) else None,
    )


def _make_folds(df: DataFrame, baseline: Classifier, settings: FoldSettings) -> RandomFolds | TimeFolds:
    if settings.time_col is None:
        return RandomFolds.of(df, baseline, settings.n_splits)
    return TimeFolds.of(df, baseline, settings.n_splits, settings.time_col, settings.gap)


def _fit_and_measure(classifier: Classifier, fold: RandomFold | TimeFold, scorer: HeldOutScorer) -> dict[str, float]:
    """Return one classifier's figures on one test fold, and the seconds that its fit took."""
    training, model_summary = fold.prepare(classifier)
    start = time.perf_counter()
    model = classifier.fit_prepared(training, model_summary)
    seconds = time.perf_counter() - start

    # Evaluating reads the rows several times. Both parts are scored in one pass, and the scores are kept.
    scored = scorer.score(model, fold.held_out, [FOLD])
    is_validation = F.col(FOLD) == fold.validation_fold
    if len(model.classes) > 2:
        test = scorer.evaluate(scored.where(~is_validation), "test")
        decided = {_MULTICLASS_RULE.metric: test.predictions.balanced_accuracy}
    else:
        measured = scorer.measure(scored.where(is_validation), scored.where(~is_validation))
        test = measured.test
        decided = {scorer.rule.metric: scorer.rule.value_at(measured.test_point)}
    return {"average_precision": test.average_precision, "roc_auc": test.roc_auc, **decided, "seconds": seconds}
