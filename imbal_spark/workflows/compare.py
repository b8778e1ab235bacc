"""Running methods on the same folds."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.choice import FeatureParams
from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._labels.column import label_sql
from imbal_spark._labels.weights import numeric_column, without_class_factors
from imbal_spark._learning.training import FOLD, TrainingSet
from imbal_spark._learning.training_counts import count_training_rows
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.params import AmountParams, Params, from_settings, integer, param
from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.comparison import BASELINE, Comparison
from imbal_spark.metrics.evaluation import evaluate
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.models.names import METHODS, make_classifier
from imbal_spark.models.resampled import ResampledClassifier
from imbal_spark.samplers.base import BaseSampler
from imbal_spark.workflows.leaks import describe_leaks, find_leaks

log = logging.getLogger(__name__)

DEFAULT_METHODS = ("class-weight", "random-under", "smote", "easy-ensemble", "balance-cascade", "self-paced")

_ALIKE = ("label_col", "pos_label", "id_col", "group_col", "weight_col", "detect_copies")
"""Settings that say what the rows are, which all methods share."""
_FEATURES = ("feature_cols", "exclude_cols", "categorical_cols")


@dataclass(frozen=True, kw_only=True)
class FoldSettings(AmountParams):
    n_splits: int = param(5, integer(3), "the number of folds")


@translate_errors()
def compare(
    df: DataFrame,
    label_col: str = "label",
    *,
    methods: Sequence[Any] | Mapping[str, Any] = DEFAULT_METHODS,
    **settings: Any,
) -> Comparison:
    """Cross-validate `methods` beside the baseline of no resampling with a tuned threshold.

    A method is a name, a sampler or a classifier; a dict gives them your own names. `settings` are `n_splits` (5),
    `amount_col`, those of `best_threshold` such as `metric`, and those that all classifiers take, such as `estimator`.

    In turn, each fold is reported on, the next one calibrates and picks the threshold, and the others are resampled and
    trained on. That is one fit, of about a dozen Spark actions, for each fold and method.
    """
    shared = {field.name for field in fields(FeatureParams)} | {*_ALIKE, "estimator", "random_state"}
    known = sorted(shared | {field.name for each in (FoldSettings, ThresholdRule) for field in fields(each)})
    for name in sorted(settings.keys() - known):
        raise ParameterError(f"compare has no setting {quote(name)}. {did_you_mean(name, known)}")
    given: dict[str, Any] = {"label_col": label_col} | {
        name: value for name, value in settings.items() if name in shared
    }
    folds, rule = from_settings(FoldSettings, settings), from_settings(ThresholdRule, settings)
    rule.check_amounts(folds.amount_col is not None)
    baseline = ResampledClassifier(**given)
    return cross_validate(df, {BASELINE: baseline} | dict(_classifiers(methods, baseline, given)), folds, rule)


def cross_validate(
    df: DataFrame, methods: Mapping[str, Classifier], folds: FoldSettings, rule: ThresholdRule
) -> Comparison:
    baseline, count = methods[BASELINE], folds.n_splits
    numeric_column(Table.of(df), folds.amount_col, "amount_col")
    checked = baseline.check(df)
    whole_set, summary = baseline.prepare(checked.with_copies_found() if baseline.detect_copies else checked, count)
    table = Table.of(whole_set.df)
    table = table.with_rows(pin(table.df, always=True))
    rows, designs = table.restore(table.df), {}
    for name, method in methods.items():
        features = {setting: getattr(method, setting) for setting in _FEATURES}
        is_usual = all(value == getattr(baseline, setting) for setting, value in features.items())
        own = checked if is_usual else replace(baseline, **features).check(checked.df)
        designs[name] = whole_set.encoder if is_usual else FeatureEncoder.of(own.usable.df, own.features)
    is_first = F.col(FOLD) == 0
    other_folds = replace(checked, table=Table.of(rows.where(~is_first)))
    if leaks := find_leaks(other_folds, whole_set.encoder, rows.where(is_first)):
        log.warning("%s Name it in exclude_cols, unless new rows have it too", describe_leaks(leaks))
    scored_rows = rows.union(_unlabelled_with_folds(checked, count)) if checked.training_counts.unlabelled else rows

    lines, failures = [], {}
    for test in range(count):
        tuning, seen = (test + 1) % count, rows.where(F.col(FOLD) != test)
        census = count_training_rows(Table.of(seen), whole_set.label, whole_set.weight)
        training = replace(whole_set, df=seen, training_counts=census, set_aside=1, runs=[tuning])
        held_out = without_class_factors(
            scored_rows.where(F.col(FOLD).isin(test, tuning)), baseline.label_col, baseline.weight_col
        )
        for name, method in methods.items():
            if name in failures:
                continue
            log.info("Fold %d of %d: %s", test + 1, count, name)
            try:
                figures = _measure(method, replace(training, encoder=designs[name]), summary, held_out, folds, rule)
                lines.append({"method": name, "fold": test, **figures})
            except DataError as error:
                if name == BASELINE:
                    raise
                log.warning("Leaving %s out: %s", name, error)
                failures[name] = str(error)
    lines = [line for line in lines if line["method"] not in failures]
    return Comparison(pd.DataFrame(lines), failures, rule, whole_set.label.name, whole_set.pos_label, whole_set.counts)


def _unlabelled_with_folds(rows: CheckedRows, n_splits: int) -> DataFrame:
    """They are not trained on, but they raise alerts too, which a budget counts."""
    table = rows.table.with_rows(rows.table.df.where(F.expr(label_sql(rows.label)).isNull()))
    keyed = Selection.of_all(table, rows.training_counts.unlabelled, 0).keyed()
    return table.restore(keyed, {FOLD: ("fold", (F.col(KEY) % n_splits).cast("int"))})


def _measure(
    method: Classifier,
    training: TrainingSet,
    summary: dict[str, Any],
    held_out: DataFrame,
    folds: FoldSettings,
    rule: ThresholdRule,
) -> dict[str, float]:
    began = time.perf_counter()
    model = method.fit_prepared(training, summary)
    seconds = time.perf_counter() - began

    scored = Table.of(model.transform(held_out, probability_col=f"{INTERNAL}p", prediction_col=f"{INTERNAL}y"))
    columns = {
        "label_col": method.label_col,
        "score_col": f"{INTERNAL}p",
        "weight_col": method.weight_col,
        "amount_col": folds.amount_col,
    }
    needed = {scored.find(name, "compare").ref for name in (FOLD, *filter(None, columns.values()))}
    narrow = replace(scored, fields=tuple(field for field in scored.fields if field.ref in needed))
    rows = narrow.restore(pin(scored.df.select(*narrow.refs), always=True))
    is_tuning = F.col(FOLD) == training.runs[0]
    tuned, result = (evaluate(rows.where(part), **columns) for part in (is_tuning, ~is_tuning))  # type: ignore[arg-type]
    point = result.at(tuned.best_threshold(**asdict(rule)).threshold)
    figures = {"average_precision": result.average_precision, "roc_auc": result.roc_auc}
    return figures | {rule.metric: rule.value_at(point), "seconds": seconds}


def _classifiers(methods: Any, baseline: Classifier, given: Mapping[str, Any]) -> Iterator[tuple[str, Classifier]]:
    """Each method as a classifier, which takes the shared settings unless it has its own."""
    listed = [methods] if isinstance(methods, str | Params) else methods
    names: list[str] = [BASELINE]
    for name, method in listed.items() if isinstance(listed, Mapping) else ((None, each) for each in listed):
        if name is None and method == BASELINE:
            continue
        name = str(name or (method if isinstance(method, str) else type(method).__name__))
        if name in names:
            raise ParameterError(f"Two methods are called {quote(name)}. Give methods as a dict with other names.")
        names.append(name)
        if isinstance(method, str):
            if method not in METHODS:
                raise ParameterError(f"There is no method {quote(method)}. {did_you_mean(method, list(METHODS))}")
            yield name, make_classifier(method, given)
        elif isinstance(method, Classifier):
            unset = {field.name for field in fields(method) if getattr(method, field.name) == field.default}
            for setting in (
                each for each in _ALIKE if each not in unset and getattr(method, each) != getattr(baseline, each)
            ):
                raise ParameterError(
                    f"{name} has its own {setting}, but all methods need the same. Pass it to compare."
                )
            yield name, replace(method, **{setting: value for setting, value in given.items() if setting in unset})
        elif isinstance(method, BaseSampler | list | tuple):
            yield name, ResampledClassifier(sampler=method, **given)
        else:
            raise ParameterError(f"{method!r} is no method. Give a name, a sampler or a classifier of imbal_spark.")
    if len(names) == 1:
        raise ParameterError("methods is empty. Name at least one to compare with the baseline.")
