"""The pilot of hard-negative sampling: a small model that tells which rows of a large class look like another class.

A model scores its own training rows as too easy. They would then be drawn too rarely, and weigh too much when they are.
So the keys divide a large class into two halves, a pilot is fitted to a draw from each, and a row is scored by the
pilot of the other half.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from sklearn.ensemble import HistGradientBoostingClassifier

from imbal_spark._learning.ensemble import Ensemble, Scorer
from imbal_spark._learning.hardness import SizeCurve
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.scoring import add_udf_column
from imbal_spark._learning.tasks import RowDecoder, deal_rows, fit_groups
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.broadcast import Batches, broadcast_to_udf
from imbal_spark._utils.arrays import Floats

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 50_000
"""Rows of a large class that rank the others by hardness. The hardest thousandth is then known by 50 of them."""

_MAX_OTHER_ROWS = 5000
"""Rows of each other class that a pilot is fitted on. It only has to tell the hard rows roughly."""

_OWN_ROWS_PER_OTHER = 2
"""A pilot sees twice as many rows of the large class as of the others."""

_MIN_OWN_ROWS = 500
"""With a very small minority, fewer rows than this would not show what the large class looks like."""

_HASH_STEPS = 1 << 40
"""A row's hash is cut into this many steps to draw it, which is fine enough for a class of a trillion rows."""

_HALF_STREAM = 1 << 34
"""The random numbers that divide a class into halves. No draw uses them, so a row's half tells nothing of its draw."""


def pilot_fitter(estimator: Any, seed: int) -> MemberFitter:
    """The default pilot is small, as it scores every row of the table. Trees of eight leaves are the quickest."""
    if estimator is None:
        estimator = HistGradientBoostingClassifier(
            max_iter=30,
            learning_rate=0.2,
            max_leaf_nodes=8,
            min_samples_leaf=5,
            l2_regularization=1,
            early_stopping=False,
        )
    return MemberFitter(estimator, seed, "overall")


@dataclass(frozen=True, eq=False)
class ClassPilot:
    """What gives the rows of one class their sizes."""

    ensembles: Sequence[Ensemble]
    """For each half, the pilot that was fitted without it, whose positives are the other classes. If there are none,
    the rows' one feature is their hardness."""
    curve: SizeCurve

    def sizes_of(self, rows: RowBlock) -> Floats:
        return self.curve.sizes_of(_hardness(rows, self._scorers))

    @cached_property
    def _scorers(self) -> list[Scorer]:
        return [ensemble.scorer() for ensemble in self.ensembles]


def sizes_of(rows: RowBlock, pilots: Mapping[int, ClassPilot]) -> Floats:
    """Each row's size by its class's pilot, or 1 if the class has none."""
    sizes = np.ones(len(rows))
    for class_index, pilot in pilots.items():
        in_class = rows.class_index == class_index
        sizes[in_class] = pilot.sizes_of(rows if in_class.all() else rows[in_class])
    return sizes


def add_size_column(
    rows: DataFrame, name: str, columns: Sequence[str | Column], decoder: RowDecoder, pilots: Mapping[int, ClassPilot]
) -> DataFrame:
    """Add each row's size. `columns` are those that `decoder` reads."""
    rows, function = broadcast_to_udf(rows, (decoder, pilots), _size_batches)
    return add_udf_column(rows, name, function, "double", columns)


def _size_batches(received: tuple[RowDecoder, Mapping[int, ClassPilot]], batches: Batches) -> Iterator[pd.Series]:
    decoder, pilots = received
    for batch in batches:
        yield pd.Series(sizes_of(decoder.decode(batch), pilots))


def fit_pilots(
    rows: DataFrame,
    decoder: RowDecoder,
    class_sizes: Sequence[int],
    shares: Mapping[int, float],
    fitter: MemberFitter | None,
) -> dict[int, ClassPilot]:
    """A pilot for each class of which a share is to be drawn, by its index. One Spark action, whose one task fits them.

    `rows` have the columns that `decoder` reads, and unique keys. Without a `fitter`, their one feature is a score.
    """
    log.info("Fitting a pilot, to find the hard rows" if fitter else "Ranking a sample by its scores")
    wanted = np.array([_SAMPLE_ROWS if index in shares else _MAX_OTHER_ROWS for index in range(len(class_sizes))])
    wanted = np.minimum(wanted, class_sizes)
    wanted = wanted * min(1, decoder.max_member_rows / wanted.sum())
    # A small class is taken whole, lest a draw leave none of it.
    rates = np.maximum(wanted, _MIN_OWN_ROWS) / np.array(class_sizes)
    bounds = F.lit(np.ceil(np.minimum(rates, 1) * _HASH_STEPS).astype(np.int64).tolist())
    sample = rows.where(F.pmod(F.xxhash64(KEY, F.lit("pilot")), F.lit(_HASH_STEPS)) < bounds[F.col("class_index")])

    def fit_all(rows: RowBlock, run: int, member: int) -> dict[int, ClassPilot]:
        return {index: _fit_class_pilot(rows, index, share, fitter) for index, share in shares.items()}

    dealt = deal_rows(sample, decoder, lambda batch: [(0, 0, batch.rows)])
    return fit_groups(dealt, fit_all, full_tasks=1).get((0, 0), {})


def _fit_class_pilot(sample: RowBlock, class_index: int, share: float, fitter: MemberFitter | None) -> ClassPilot:
    own = sample[sample.class_index == class_index]
    ensembles = []
    if fitter:
        others = sample[sample.class_index != class_index]
        n_own = max(_MIN_OWN_ROWS, _OWN_ROWS_PER_OTHER * len(others))
        halves = _half_of(own)
        for half in (0, 1):
            # The sample is in the order of its keys, so its first rows are a random draw. A tiny class may lack a half.
            drawn = own[halves != half] if (halves != half).any() else own
            rows = RowBlock.concatenate([drawn[np.arange(min(n_own, len(drawn)))], others])
            rows = replace(
                rows, class_index=(rows.class_index != class_index).astype(np.int64), weight=np.ones(len(rows))
            )
            ensembles.append(Ensemble.mean([fitter.fit(rows, half)]))
    hardness = _hardness(own, [ensemble.scorer() for ensemble in ensembles])
    return ClassPilot(ensembles, SizeCurve.fit(hardness, share))


def _half_of(rows: RowBlock) -> np.ndarray:
    return (rows.uniform(_HALF_STREAM) < 0.5).astype(np.int64)


def _hardness(rows: RowBlock, scorers: Sequence[Scorer]) -> Floats:
    if not scorers:
        return rows.x[:, 0]
    halves = _half_of(rows)
    hardness = np.empty(len(rows))
    for half, scorer in enumerate(scorers):
        positions = np.flatnonzero(halves == half)
        hardness[positions] = scorer(rows.x[positions])
    return hardness
