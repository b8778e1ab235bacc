"""Whether a batch still looks like the rows that a model was trained and tested on."""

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

# Ten times the levels that a model has, so that rarer values can be taken as unseen without a look.
_COUNTED_VALUES = 1000
# Fewer rows may well share one odd source, such as a single new shop.
_LEAST_ROWS = 30
# The chance of a false alarm for a feature that is right at the limit.
_SIGNIFICANCE = 0.001
# An error names this many features.
_NAMED_FEATURES = 10


@dataclass(frozen=True)
class FeatureHealth:
    """The rows in which a feature is missing, and those with an unseen level. Infinity counts as missing too."""

    rows: int
    missing: int
    infinite: int
    unseen: int = 0
    unseen_example: str | None = None

    @property
    def filled(self) -> int:
        return self.rows - self.missing


def measure_health(design: FeatureEncoder, df: DataFrame) -> list[FeatureHealth]:
    """For each of the design's features. One Spark action, and one more if there are categories."""
    table = Table.of(df)
    features = design.bind(table, parse_text=True).features
    gaps = count_missing(table.df, features)
    health = [
        FeatureHealth(gaps.rows, missing + infinite, infinite)
        for missing, infinite in zip(gaps.missing, gaps.infinite, strict=True)
    ]
    places = [place for place, feature in enumerate(features) if feature.kind == "category"]
    types = [design.inputs[place].level_type for place in places]
    level_counts = count_levels(table.df, [features[place] for place in places], types, _COUNTED_VALUES)
    for place, counts in zip(places, level_counts, strict=True):
        known = set(design.inputs[place].levels)
        missing = max(gaps.missing[place], counts.pop(None, 0))
        unseen = gaps.rows - missing - sum(rows for level, rows in counts.items() if level in known)
        example = next((level for level in counts if level not in known), None)
        health[place] = FeatureHealth(gaps.rows, missing, 0, unseen, example)
    return health


def with_usual_shares(design: FeatureEncoder, held_out: DataFrame) -> FeatureEncoder:
    """The design, with the missing and unseen shares of these rows as usual ones too."""
    inputs = [
        replace(
            feature,
            missing_share=max(feature.missing_share, health.missing / health.rows),
            unseen_share=max(feature.unseen_share, health.unseen / max(1, health.filled)),
        )
        for feature, health in zip(design.inputs, measure_health(design, held_out), strict=True)
    ]
    return FeatureEncoder(inputs)


def report_infinities(design: FeatureEncoder, health: Sequence[FeatureHealth]) -> dict[str, int]:
    """Log and return the rows with an infinite value, for each feature that has any."""
    found = {feature.name: each.infinite for feature, each in zip(design.inputs, health, strict=True) if each.infinite}
    for name, rows in found.items():
        log.warning("%s is infinite in %s, where it counts as missing", quote(name), pluralize(rows))
    return found


def refuse_broken_feed(design: FeatureEncoder, health: Sequence[FeatureHealth]) -> None:
    faults = [fault for pair in zip(design.inputs, health, strict=True) for fault in _faults(*pair)]
    if faults:
        more = f"; and {len(faults) - _NAMED_FEATURES:,} more" if len(faults) > _NAMED_FEATURES else ""
        raise DataError(
            f"The input looks broken, and its scores would mislead: {'; '.join(faults[:_NAMED_FEATURES])}{more}. "
            "Mend the feed, or train again. If the change is meant, score with --check-feed false."
        )


def _faults(feature: ModelFeature, health: FeatureHealth) -> Iterator[str]:
    if has_become_the_rule(health.missing, health.rows, feature.missing_share):
        yield (
            f"{quote(feature.name)} is empty or unreadable in {health.missing / health.rows:.0%} of the rows, "
            f"against {feature.missing_share:.0%} in training"
        )
    if has_become_the_rule(health.unseen, health.filled, feature.unseen_share):
        yield (
            f"{quote(feature.name)} has values that the model does not know, such as {quote(health.unseen_example)}, "
            f"in {health.unseen / health.filled:.0%} of its filled rows, against {feature.unseen_share:.0%} in training"
        )


def has_become_the_rule(cases: int, rows: int, usual_share: float) -> bool:
    """Whether what was the exception is now, beyond chance, nearer to all rows than to its usual share."""
    if usual_share >= 0.5 or rows < _LEAST_ROWS:
        return False
    return bool(binom.sf(cases - 1, rows, (1 + usual_share) / 2) < _SIGNIFICANCE)
