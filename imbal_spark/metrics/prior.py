"""Thresholds and probabilities under the real class prior. A class's *prior* is its share of the rows."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.mark import refuse_resampled
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils.params import COLUMN, SHARE, Label, PositiveParams, optional
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.pairs import classes_in_index_order, positive_entry, unknown_order_error
from imbal_spark.metrics.recorded_priors import Priors, read_priors
from imbal_spark.metrics.scores import POS_LABEL, is_yes_no, positive_class, score_size, score_value


@public_api(PositiveParams)
@translate_errors()
def prior_threshold(df: DataFrame, label_col: str = "label", *, pos_label: Label | None = None) -> float:
    """Return the positives' share of the labelled rows, for use as a threshold.

    A model that was trained on rows as they are, and alerts from this probability on, decides as one that was trained
    on balanced rows would from 0.5 on. This is threshold moving: alert if p / (1 - p) >= positives / negatives.

    Parameters
    ----------
    df : DataFrame
        The training rows. Resampled rows are refused.

    Returns
    -------
    float
        The threshold, from 0 to 1.

    Notes
    -----
    It runs one Spark action, on the label column.

    Examples
    --------
    >>> im.prior_threshold(df)
    0.1
    """
    table = Table.of(df)
    refuse_resampled(table, None)
    label = table.find(COLUMN.check("label_col", label_col), "label_col")
    groups = ClassGroups.count(table, label)
    groups.require_classes()
    positive = positive_class(groups.counts, pos_label, groups.label)
    return groups.counts[positive] / sum(groups.counts.values())


@public_api(PositiveParams)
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
    """Put the probabilities of a model that was trained on resampled rows back on the real base rate.

    Each class's probability is multiplied by its real share over its share in training, and the two are scaled to add
    up to 1. That is exact where rows were dropped or copied at random. This package's own models need no correction.

    Parameters
    ----------
    df : DataFrame
        Scored rows. They need no labels.
    priors_from : SamplingPlan, DataFrame or PipelineModel, optional
        Where to read the priors that are not given: a sampler's plan or result, or the model that
        `imbal_spark.ml.Pipeline` fitted, as in `correct_prior(fitted.transform(test), priors_from=fitted)`.
    original_prior, resampled_prior : float, optional
        The positive class's share of the training rows before and after resampling. Give both, or `priors_from`.
    score_col : str, default='probability'
        The positive class's probability, or a pair of probabilities, which is read as in `evaluate`.
    label_col : str, optional
        The class column, by default "label" if there is one. The order of a pair is told by the classes of
        `priors_from`, or else by this column's. Without either, the classes are taken to be 0 and 1.
    output_col : str, default='corrected_probability'
        The column to add.

    Returns
    -------
    DataFrame
        `df` with the positive class's corrected probability in `output_col`. A missing score stays missing.

    Notes
    -----
    It runs one Spark action to check that the scores are probabilities, and up to three more to read pairs.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002). Adjusting the outputs of a classifier to new a priori probabilities: a
    simple procedure. Neural Computation 14(1).

    Examples
    --------
    >>> scored = spark.sql("VALUES (0.5), (0.9) AS t(probability)")
    >>> corrected = im.correct_prior(scored, original_prior=0.1, resampled_prior=0.5)
    >>> [round(row.corrected_probability, 3) for row in corrected.collect()]
    [0.1, 0.5]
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
        entry = _find_entry_by_labels(table, score, label, pos_label)
    else:
        priors = read_priors(priors_from)
        positive, entry = _find_class_and_entry_by_priors(table, score, label, pos_label, priors)
        before, after = priors.shares_of(positive)
        original_prior = before if original_prior is None else original_prior
        resampled_prior = after if resampled_prior is None else resampled_prior
    original = SHARE.check("original_prior", original_prior)
    resampled = SHARE.check("resampled_prior", resampled_prior)

    probability = score_value(score, entry)
    _check_probabilities(table, score, probability)
    for_positive = probability * (original / resampled)
    for_negative = (1 - probability) * ((1 - original) / (1 - resampled))
    corrected = for_positive / (for_positive + for_negative)
    return table.restore(table.df, {output_col: ("probability", corrected)})


def _check_probabilities(table: Table, score: Field, probability: Column) -> None:
    """Refuse a number outside 0 to 1, and a score of which no number can be read. Null and NaN pass."""
    is_out_of_range = ~probability.between(0, 1) & ~F.isnan(probability)
    is_wrong = F.coalesce(is_out_of_range, score.col.isNotNull())
    wrong_rows = table.df.where(is_wrong).select(score.col).take(1)
    if wrong_rows:
        raise DataError(
            f"score_col {quote(score.name)} holds {wrong_rows[0][0]}, which is no probability. Name a column of "
            "numbers from 0 to 1, or of pairs of them."
        )


def _first_score_size(table: Table, score: Field) -> int:
    """The entries of the first score that is not null. One Spark action, unless scores are plain numbers."""
    if isinstance(score.type, T.NumericType):
        return 1
    first_rows = table.df.where(score.col.isNotNull()).select(score_size(score)).take(1)
    return first_rows[0][0] if first_rows else 1


def _find_class_and_entry_by_priors(
    table: Table, score: Field, label: Field | None, pos_label: Label | None, priors: Priors
) -> tuple[Label, int]:
    """The positive class among those of `priors`, and its entry in a pair."""
    classes = sorted(priors.before)
    if priors.positive_index is not None:
        wanted = priors.positive_index if pos_label is None else pos_label
        positive = positive_class(priors.before, wanted, label)
        return positive, classes.index(positive)

    size = _first_score_size(table, score)
    if label and size == 2 and not is_yes_no(classes):
        order = classes_in_index_order(label, classes)
        if order:
            # The sampler saw the raw labels, and the model their indices.
            positive = positive_class(priors.before, pos_label, None)
            return positive, order.index(positive)

    positive = positive_class(priors.before, pos_label, label)
    can_hold_the_classes = label is not None and is_text(label.type) == isinstance(positive, str)
    usable_label = label if can_hold_the_classes else None
    return positive, positive_entry(table, score, size, usable_label, priors.before, positive)


def _find_entry_by_labels(table: Table, score: Field, label: Field | None, pos_label: Label | None) -> int:
    """The positive class's entry in a pair, by the labels of the rows."""
    size = _first_score_size(table, score)
    if size == 1:
        return 1
    counts = ClassGroups.count(table, label).counts if label else {}
    if len(counts) > 1:
        return positive_entry(table, score, size, label, counts, positive_class(counts, pos_label, label))

    # New rows may show one class, or none. The classes are then taken to be 0 and 1, if nothing contradicts that.
    known_classes = list(counts)
    if pos_label is not None:
        known_classes.append(pos_label)
    predicts_text = any(field.name == "prediction" and is_text(field.type) for field in table.fields)
    if predicts_text or any(name not in (-1, 0, 1) for name in known_classes):
        raise unknown_order_error(score, "rows that do not show both classes")
    positive = 1 if pos_label in (None, 1) else 0
    return positive_entry(table, score, size, label=None, counts={0: 1, 1: 1}, positive=positive)
