"""The feed check: refusing a batch whose features have drifted so far that its scores would mislead.

A feed that breaks upstream often still has all its columns, but one of them is empty or spelt in a new way. The model
would score such rows without complaint. So each feature's shares of missing and of unseen values are compared with the
usual ones, which the model keeps. It reads the same counts as `drift`.
"""

import logging
from collections.abc import Iterator

from scipy.stats import binom

from imbal_spark._features.encoder import ModelFeature
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError
from imbal_spark.models.fitted import FittedModel, cost_cols_beside_features
from imbal_spark.models.histograms import FeatureCounts, with_usual_shares
from imbal_spark.models.monitoring import BatchCounts

log = logging.getLogger(__name__)

_MIN_JUDGED_ROWS = 30
"""Fewer rows may well share one odd source, such as a single new shop."""

_MAX_USUAL_SHARE = 0.5
"""What held for half of the training rows was no exception, so no batch is refused for it."""

_SIGNIFICANCE = 0.001
"""The chance of a false alarm for a feature that is right at the limit."""

_MAX_NAMED_FAULTS = 10
"""An error names this many faults, so that it stays readable when a whole table is empty."""


def report_gaps(model: FittedModel, counts: BatchCounts) -> dict[str, int]:
    """Warn of missing costs and of infinite values. Return the rows with the latter, for each feature that has any."""
    for name, counted in zip(model.decision.cost_cols, counts.costs, strict=True):
        if counted.missing:
            log.warning(
                "The cost %s is missing in %s, so the threshold decides", quote(name), pluralize(counted.missing)
            )
    infinite_rows = {}
    for name, counted in zip(model.feature_cols, counts.features, strict=True):
        if counted.infinite:
            log.warning("%s is infinite in %s, where it counts as missing", quote(name), pluralize(counted.infinite))
            infinite_rows[name] = counted.infinite
    return infinite_rows


def refuse_broken_feed(model: FittedModel, counts: BatchCounts) -> None:
    faults: list[str] = []
    for feature, counted in zip(with_usual_shares(model.encoder.inputs, model.reference), counts.features, strict=True):
        faults += _describe_faults(feature, counted)
    unchecked = cost_cols_beside_features(model)
    for name, counted in zip(model.decision.cost_cols, counts.costs, strict=True):
        if name in unchecked and is_far_above_usual(counted.missing, counted.rows, usual_share=0):
            share = counted.missing / counted.rows
            faults.append(f"the cost {quote(name)} is empty or unreadable in {share:.0%} of the rows")
    if not faults:
        return
    named = faults[:_MAX_NAMED_FAULTS]
    if len(faults) > len(named):
        named.append(f"and {len(faults) - len(named):,} more")
    raise DataError(
        f"The input looks broken, and its scores would mislead: {'; '.join(named)}. "
        "Mend the feed, or train again. If the change is meant, score with --check-feed false."
    )


def _describe_faults(feature: ModelFeature, counted: FeatureCounts) -> Iterator[str]:
    if is_far_above_usual(counted.missing, counted.rows, feature.missing_share):
        yield (
            f"{quote(feature.name)} is empty or unreadable in {counted.missing / counted.rows:.0%} of the rows, "
            f"against {feature.missing_share:.0%} in training"
        )
    if is_far_above_usual(counted.unseen, counted.filled, feature.unseen_share):
        yield (
            f"{quote(feature.name)} has values that the model does not know, such as {quote(counted.unseen_example)}, "
            f"in {counted.unseen / counted.filled:.0%} of its filled rows, "
            f"against {feature.unseen_share:.0%} in training"
        )


def is_far_above_usual(cases: int, rows: int, usual_share: float) -> bool:
    """Whether the share of `cases` is, by a binomial test, nearer to all rows than to its usual share."""
    if usual_share >= _MAX_USUAL_SHARE or rows < _MIN_JUDGED_ROWS:
        return False
    halfway = (1 + usual_share) / 2
    return bool(binom.sf(cases - 1, rows, halfway) < _SIGNIFICANCE)
