"""Thresholds and probabilities under the real class prior."""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.mark import refuse_resampled
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils.params import COLUMN, SHARE, Label, optional
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.pairs import index_order, positive_entry, unknown_order
from imbal_spark.metrics.recorded_priors import Priors, read_priors
from imbal_spark.metrics.scores import POS_LABEL, is_yes_no, positive_class, score_size, score_value


@translate_errors()
def prior_threshold(df: DataFrame, label_col: str = "label", *, pos_label: Label | None = None) -> float:
    """The positives' share of the labelled rows. Alerting from there on is the rule p / (1 - p) >= m+ / m-.

    Runs one Spark action, on the label column.
    """
    table = Table.of(df)
    refuse_resampled(table, None)
    groups = ClassGroups.count(table, table.find(COLUMN.check("label_col", label_col), "label_col"))
    groups.require_classes()
    return groups.counts[positive_class(groups.counts, pos_label, groups.label)] / sum(groups.counts.values())


@translate_errors()
def correct_prior(
    df: DataFrame,
    *,
    priors_from: Any = None,
    original_prior: float | None = None,
    resampled_prior: float | None = None,
    score_col: str = "probability",
    label_col: str | None = None,
    pos_label: Label | None = None,
    output_col: str = "corrected_probability",
) -> DataFrame:
    """Add `output_col`: the probabilities of a model trained on randomly resampled rows, on the real base rate.

    The priors are the positive class's shares before and after resampling. Give both, or take those that you leave out
    from `priors_from`: a sampler's plan or result, or the model that `imbal_spark.ml.Pipeline` fitted.

        correct_prior(fitted.transform(test), priors_from=fitted)

    A pair of probabilities is read as in `evaluate`, by the classes of `priors_from` or else of `label_col`, which is
    "label" if there is one. Without either, the classes are taken to be 0 and 1. A missing score stays missing.

    Runs one Spark action to check that the scores are probabilities, and up to three more to read pairs.
    """
    if priors_from is None and (original_prior is None or resampled_prior is None):
        raise ParameterError(
            "correct_prior needs the positives' share both before and after resampling. Pass the sampler's plan or the "
            "fitted pipeline as priors_from, or give original_prior and resampled_prior."
        )
    table = Table.of(df)
    score = table.find(COLUMN.check("score_col", score_col), "score_col")
    table.check_free(COLUMN.check("output_col", output_col), "Pass another output_col, or drop that column.")
    if optional(COLUMN).check("label_col", label_col) is None and table.has("label"):
        label_col = "label"
    label = table.find_optional(label_col, "label_col")
    if pos_label is None:
        pos_label = score.metadata.get(POS_LABEL)

    if priors_from is None:
        entry = _entry_by_labels(table, score, label, pos_label)
    else:
        priors = read_priors(priors_from)
        positive, entry = _positive_by_priors(table, score, label, pos_label, priors)
        before, after = priors.of(positive)
        original_prior = before if original_prior is None else original_prior
        resampled_prior = after if resampled_prior is None else resampled_prior
    real = SHARE.check("original_prior", original_prior)
    seen = SHARE.check("resampled_prior", resampled_prior)

    p = score_value(score, entry)
    is_wrong = F.coalesce(~p.between(0, 1) & ~F.isnan(p), score.col.isNotNull())
    if wrong := table.df.where(is_wrong).select(score.col).take(1):
        raise DataError(
            f"score_col {quote(score.name)} holds {wrong[0][0]}, which is no probability. Name a column of numbers from "
            "0 to 1, or of pairs of them."
        )
    for_positive = p * (real / seen)
    for_others = (1 - p) * ((1 - real) / (1 - seen))
    return table.restore(table.df, {output_col: ("probability", for_positive / (for_positive + for_others))})


def _first_size(table: Table, score: Field) -> int:
    if isinstance(score.type, T.NumericType):
        return 1
    first = table.df.where(score.col.isNotNull()).select(score_size(score)).take(1)
    return first[0][0] if first else 1


def _positive_by_priors(
    table: Table, score: Field, label: Field | None, pos_label: Label | None, priors: Priors
) -> tuple[Label, int]:
    """The positive class among those of `priors`, and its entry."""
    classes = sorted(priors.before)
    if priors.positive_index is not None:
        positive = positive_class(priors.before, priors.positive_index if pos_label is None else pos_label, label)
        return positive, classes.index(positive)
    size = _first_size(table, score)
    if label and size == 2 and not is_yes_no(classes) and (order := index_order(label, classes)):
        # The sampler saw the raw labels, and the model their indices.
        positive = positive_class(priors.before, pos_label, None)
        return positive, order.index(positive)
    positive = positive_class(priors.before, pos_label, label)
    is_like_the_classes = label is not None and is_text(label.type) == isinstance(positive, str)
    return positive, positive_entry(table, score, size, label if is_like_the_classes else None, priors.before, positive)


def _entry_by_labels(table: Table, score: Field, label: Field | None, pos_label: Label | None) -> int:
    """The positive class's entry, by the labels of the rows. Rows to score may show one class, or none."""
    size = _first_size(table, score)
    if size == 1:
        return 1
    counts = ClassGroups.count(table, label).counts if label else {}
    if len(counts) > 1:
        return positive_entry(table, score, size, label, counts, positive_class(counts, pos_label, label))
    shown = [*counts, *([] if pos_label is None else [pos_label])]
    predicts_text = any(field.name == "prediction" and is_text(field.type) for field in table.fields)
    if predicts_text or any(each not in (-1, 0, 1) for each in shown):
        raise unknown_order(score, "rows that do not show both classes")
    return positive_entry(table, score, size, None, {0: 1, 1: 1}, int(pos_label in (None, 1)))
