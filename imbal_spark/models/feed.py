"""Whether a batch still looks like the rows that a model was trained and tested on.

A feed that breaks upstream often still has all its columns, but one of them is empty or spelt in a new way. The model
would score such rows without complaint. So each feature's shares of missing and of unseen values are compared with the
usual ones, which the model keeps.
"""

from imbal_spark._features.binding import BoundEncoder, bind
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from scipy.stats import binom

from imbal_spark._features.encoder import FeatureEncoder, ModelFeature
from imbal_spark._features.levels import count_levels
from imbal_spark._features.missing import count_missing
from imbal_spark._spark.table import Table
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_COUNTED_LEVELS = 1000
"""A batch's commonest values that are counted: far more than a one-hot category has, so rarer ones are unseen."""

_MIN_JUDGED_ROWS = 30
"""Fewer rows may well share one odd source, such as a single new shop."""

_MAX_USUAL_SHARE = 0.5
"""What held for half of the training rows was no exception, so no batch is refused for it."""

_SIGNIFICANCE = 0.001
"""The chance of a false alarm for a feature that is right at the limit."""

_MAX_NAMED_FAULTS = 10
"""An error names this many faults, so that it stays readable when a whole table is empty."""


@dataclass(frozen=True)
class FeatureHealth:
    """Numbers of rows in a batch, for one feature."""

    rows: int
    missing: int
    """This includes the infinite ones."""
    infinite: int
    unseen: int = 0
    """The rows with a category that the model does not know."""
    unseen_example: str | None = None

    @property
    def filled(self) -> int:
        return self.rows - self.missing


def measure_health(encoder: FeatureEncoder, df: DataFrame) -> list[FeatureHealth]:
    """Measure each of the encoder's features. One Spark action, and one more if there are categories."""
    table = Table.of(df)
    features = bind(encoder, table, parse_text=True).features
    totals = count_missing(table.df, features)
    health = [
        FeatureHealth(totals.rows, missing + infinite, infinite)
        for missing, infinite in zip(totals.missing, totals.infinite, strict=True)
    ]

    positions = [position for position, feature in enumerate(features) if feature.kind == "category"]
    categories = [features[position] for position in positions]
    level_types = [encoder.inputs[position].level_type for position in positions]
    level_counts = count_levels(table.df, categories, level_types, _COUNTED_LEVELS)
    for position, counts in zip(positions, level_counts, strict=True):
        # A value that cannot be read as the type of training is counted under None, and is missing too.
        missing = max(totals.missing[position], counts.pop(None, 0))
        is_known = encoder.knows_levels(position, list(counts))
        unseen_levels = [level for level, known in zip(counts, is_known, strict=True) if not known]
        unseen = sum(counts[level] for level in unseen_levels)
        uncounted = totals.rows - missing - counts.total()
        # A large category may know the values that were too rare to count, so those are taken to be like the others.
        unseen_share = unseen / max(1, counts.total()) if encoder.inputs[position].has_statistics else 1
        unseen += round(uncounted * unseen_share)
        example = next(iter(unseen_levels), None)
        health[position] = FeatureHealth(totals.rows, missing, infinite=0, unseen=unseen, unseen_example=example)
    return health


def with_usual_shares(encoder: FeatureEncoder, held_out: DataFrame) -> FeatureEncoder:
    """The encoder, with the missing and unseen shares of these rows accepted as usual too."""
    inputs = [
        replace(
            feature,
            missing_share=max(feature.missing_share, health.missing / health.rows),
            unseen_share=max(feature.unseen_share, health.unseen / max(1, health.filled)),
        )
        for feature, health in zip(encoder.inputs, measure_health(encoder, held_out), strict=True)
    ]
    return replace(encoder, inputs=inputs)


def report_infinities(encoder: FeatureEncoder, health: Sequence[FeatureHealth]) -> dict[str, int]:
    """Log and return the number of rows with an infinite value, for each feature that has any."""
    infinite_rows = {}
    for feature, feature_health in zip(encoder.inputs, health, strict=True):
        rows = feature_health.infinite
        if rows:
            log.warning("%s is infinite in %s, where it counts as missing", quote(feature.name), pluralize(rows))
            infinite_rows[feature.name] = rows
    return infinite_rows


def refuse_broken_feed(encoder: FeatureEncoder, health: Sequence[FeatureHealth]) -> None:
    faults: list[str] = []
    for feature, feature_health in zip(encoder.inputs, health, strict=True):
        faults += _describe_faults(feature, feature_health)
    if not faults:
        return
    named = faults[:_MAX_NAMED_FAULTS]
    if len(faults) > len(named):
        named.append(f"and {len(faults) - len(named):,} more")
    raise DataError(
        f"The input looks broken, and its scores would mislead: {'; '.join(named)}. "
        "Mend the feed, or train again. If the change is meant, score with --check-feed false."
    )


def _describe_faults(feature: ModelFeature, health: FeatureHealth) -> Iterator[str]:
    if is_far_above_usual(health.missing, health.rows, feature.missing_share):
        yield (
            f"{quote(feature.name)} is empty or unreadable in {health.missing / health.rows:.0%} of the rows, "
            f"against {feature.missing_share:.0%} in training"
        )
    if is_far_above_usual(health.unseen, health.filled, feature.unseen_share):
        yield (
            f"{quote(feature.name)} has values that the model does not know, such as {quote(health.unseen_example)}, "
            f"in {health.unseen / health.filled:.0%} of its filled rows, against {feature.unseen_share:.0%} in training"
        )


def is_far_above_usual(cases: int, rows: int, usual_share: float) -> bool:
    """Whether the share of `cases` is, by a binomial test, nearer to all rows than to its usual share."""
    if usual_share >= _MAX_USUAL_SHARE or rows < _MIN_JUDGED_ROWS:
        return False
    halfway = (1 + usual_share) / 2
    return bool(binom.sf(cases - 1, rows, halfway) < _SIGNIFICANCE)
