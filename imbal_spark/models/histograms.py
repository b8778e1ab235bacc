"""What a batch of rows looks like to a model: a histogram of each feature and of the score.

The counts of two batches add up, so tasks count their own rows. A model keeps the counts of some rows as its
`Reference`, and counts a new batch in the same bins. No row, and no level's name, is kept.

Array code: no Spark.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from imbal_spark._features.calendar import calendar_parts
from imbal_spark._features.columns import Categories, FeatureColumn, Vectors
from imbal_spark._features.encoder import FeatureEncoder, ModelFeature, level_keys
from imbal_spark._features.statistics import find_keys
from imbal_spark._utils.arrays import Bools, Floats, Ints

N_BINS = 10
"""Deciles, on which the usual limits for the population stability index rest."""

_MIN_LEVEL_SHARE = 0.01
"""A rarer level shares one bin with all other such levels, seen or unseen."""

_MIN_LEVEL_ROWS = 10
"""So does a level with fewer rows in the sample, which may be among the commonest by chance."""

_MAX_LOG_ODDS = 20
"""Scores are counted from a probability of 2e-9 to its complement. Those beyond fall into the cells at the ends."""

_CELLS_PER_UNIT = 50
"""Of log-odds. A cell then spans 2% of a small probability, so the alerts at any threshold can be told from them."""

N_SCORE_CELLS = 2 * _MAX_LOG_ODDS * _CELLS_PER_UNIT + 1

Bins = Sequence[float]
"""For a category, the ascending keys of the levels that have a bin each. Otherwise, the upper edges of bins. Either
way there is one more bin, for all other values."""


@dataclass(frozen=True)
class FeatureCounts:
    """Numbers of rows, for one feature."""

    histogram: Sequence[int]
    """The rows with a value, by bin."""
    missing: int
    """This includes the infinite ones."""
    infinite: int = 0
    unseen: int = 0
    """The rows with a level that the model does not know."""
    unseen_example: str | None = None
    earliest: float = math.inf
    latest: float = -math.inf
    """For a time, these two are its range in seconds."""

    @property
    def filled(self) -> int:
        return sum(self.histogram)

    @property
    def rows(self) -> int:
        return self.filled + self.missing

    def __add__(self, other: "FeatureCounts") -> "FeatureCounts":
        examples = [example for example in (self.unseen_example, other.unseen_example) if example is not None]
        return FeatureCounts(
            histogram=np.add(self.histogram, other.histogram).tolist(),
            missing=self.missing + other.missing,
            infinite=self.infinite + other.infinite,
            unseen=self.unseen + other.unseen,
            unseen_example=min(examples, default=None),
            earliest=min(self.earliest, other.earliest),
            latest=max(self.latest, other.latest),
        )


@dataclass(frozen=True, eq=False)
class ScoreCounts:
    cells: Ints
    """A row for each probability that the model gives, with the rows in each cell of its log-odds."""
    predictions: Ints
    """The rows that are predicted as each of the decision's labels."""

    @classmethod
    def of(cls, probabilities: Floats, predicted: Ints, n_labels: int) -> "ScoreCounts":
        cells = [np.bincount(each, minlength=N_SCORE_CELLS) for each in np.atleast_2d(score_cell(probabilities).T)]
        return cls(np.array(cells), np.bincount(predicted, minlength=n_labels))

    @classmethod
    def empty(cls, n_labels: int) -> "ScoreCounts":
        return cls.of(np.empty((0, 1 if n_labels == 2 else n_labels)), np.empty(0, np.int64), n_labels)

    def __add__(self, other: "ScoreCounts") -> "ScoreCounts":
        return ScoreCounts(self.cells + other.cells, self.predictions + other.predictions)

    def alert_rate(self, usual_position: int) -> float:
        rows = self.predictions.sum()
        return float((rows - self.predictions[usual_position]) / max(1, rows))


@dataclass(frozen=True, eq=False)
class Reference:
    """The rows that a model compares new batches with. These fields are saved with the model."""

    bins: Sequence[Bins]
    histograms: Sequence[Sequence[int]]
    """For each feature, the rows in each of its bins, and lastly those without a value."""
    unseen_shares: Sequence[float]
    """For each feature, the share of its filled rows with a level that the model does not know."""
    score_cells: Ints
    alert_rate: float | None
    """None once the model decides in another way than when this was measured."""
    is_held_out: bool
    """False for a sample of the training rows."""
    importances: Sequence[float] | None
    """Each feature's mean absolute contribution to the highest scores."""

    @property
    def rows(self) -> int:
        return int(self.score_cells[0].sum())

    def share_from(self, threshold: float) -> float:
        """About what share of the rows has at least this probability."""
        return (
            float(self.score_cells[0, score_cell(max(0.0, threshold)) :].sum() / self.rows) if threshold <= 1 else 0.0
        )


def with_usual_shares(inputs: Sequence[ModelFeature], reference: Reference | None) -> Sequence[ModelFeature]:
    """The features with their usual shares, which are the higher of those of training and of the reference."""
    if reference is None:
        return inputs
    return [
        replace(
            feature,
            missing_share=max(feature.missing_share, histogram[-1] / sum(histogram)),
            unseen_share=max(feature.unseen_share, unseen_share),
        )
        for feature, histogram, unseen_share in zip(inputs, reference.histograms, reference.unseen_shares, strict=True)
    ]


def score_cell(probabilities: Floats | float) -> Ints:
    log_odds = np.clip(logit(probabilities), -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    return ((log_odds + _MAX_LOG_ODDS) * _CELLS_PER_UNIT).astype(np.int64)


def choose_bins(column: FeatureColumn, learnt: ModelFeature) -> Bins:
    """The bins that suit a sample of a feature."""
    if isinstance(column, Categories):
        keys, rows = np.unique(level_keys(column)[_has_level(column)], return_counts=True)
        return keys[rows >= max(_MIN_LEVEL_ROWS, _MIN_LEVEL_SHARE * rows.sum())].tolist()

    numbers = _one_number_a_row(column, learnt)
    values, rows = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if not len(values):
        return []
    # The edges around value i are i and i + 1. The inner ones lie midway between two values.
    edges = np.concatenate([np.nextafter(values[:1], -np.inf), values[:-1] / 2 + values[1:] / 2, values[-1:]])
    deciles = np.searchsorted(np.cumsum(rows), rows.sum() * np.arange(1, N_BINS) / N_BINS)
    # A value that fills a decile by itself, such as 0, gets a bin of its own.
    common = np.flatnonzero(rows >= rows.sum() / N_BINS)
    return np.unique(edges[np.concatenate([deciles + 1, common, common + 1])]).tolist()


def count_features(
    encoder: FeatureEncoder, columns: Sequence[FeatureColumn], bins: Sequence[Bins]
) -> list[FeatureCounts]:
    counts = []
    for position, (column, learnt) in enumerate(zip(columns, encoder.inputs, strict=True)):
        if isinstance(column, Categories):
            counts.append(_count_levels(column, bins[position], encoder.knows_levels(position, column)))
            continue
        counted = count_numbers(_one_number_a_row(column, learnt), bins[position])
        if learnt.kind == "time" and counted.filled:
            counted = replace(counted, earliest=np.nanmin(column.values), latest=np.nanmax(column.values))
        counts.append(counted)
    return counts


def _count_levels(column: Categories, bins: Bins, is_known: Bools) -> FeatureCounts:
    has_level = _has_level(column)
    bin_of_row = find_keys(np.array(bins, np.int64), level_keys(column)[has_level])
    unseen_codes = column.codes[has_level & ~is_known]
    return FeatureCounts(
        histogram=np.bincount(bin_of_row, minlength=len(bins) + 1).tolist(),
        missing=int((~has_level).sum()),
        unseen=len(unseen_codes),
        unseen_example=min(column.names[np.unique(unseen_codes)], default=None),
    )


def count_numbers(numbers: Floats, bins: Bins) -> FeatureCounts:
    is_finite = np.isfinite(numbers)
    histogram = np.bincount(np.searchsorted(bins, numbers[is_finite]), minlength=len(bins) + 1)
    return FeatureCounts(histogram.tolist(), missing=int((~is_finite).sum()), infinite=int(np.isinf(numbers).sum()))


def _has_level(column: Categories) -> Bools:
    return np.array([name is not None for name in column.names])[column.codes]


def _one_number_a_row(column: FeatureColumn, learnt: ModelFeature) -> Floats:
    """An array or a vector counts by its length as a sum of absolute values, which is infinite if any value is.

    A time counts by its hour alone: one day's batch would always differ from the reference in its weekday.
    """
    assert not isinstance(column, Categories)
    if isinstance(column, Vectors):
        sizes = abs(column.values)
        sizes.data[np.isnan(sizes.data)] = 0
        return np.where(column.is_null, np.nan, np.asarray(sizes.sum(axis=1)).ravel())
    if learnt.kind == "time":
        return calendar_parts(column.values, ["hour"])[:, 0]
    if column.values.ndim == 1:
        return column.values
    return np.where(np.isnan(column.values).all(axis=1), np.nan, np.nansum(np.abs(column.values), axis=1))
