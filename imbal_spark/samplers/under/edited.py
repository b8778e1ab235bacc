"""Edited nearest neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowFilter, RowIds, RowSubset, search_by_stratum
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._utils.arrays import Bools, Ints
from imbal_spark._utils.params import Params, choice, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.under.cleaner import Cleaner

_DISTANCE_TO_OTHER_CLASS, _N_NEARER = range(2)
"""The columns of a row's state in the screening. The second counts the rows of its own class that are nearer."""

_MIN_FIRST_SAMPLE = 512
"""One tile of the brute-force kernel. A smaller sample would take as long."""

_FIRST_SAMPLE_FACTOR = 4
"""A sample this many times denser than needed to outnumber the other classes clears most rows at once."""

_SAMPLE_GROWTH = 3
"""Rows still in doubt meet a sample this many times larger next, so a few rounds suffice."""

_FIRST_SAMPLES_PER_PASS = 8
"""A pass over the blocks is costly, so it brings enough rows for three rounds at least."""


@dataclass(frozen=True, kw_only=True)
class EditingParams(Params):
    n_neighbors: int = param(3, integer(1), "how many nearest neighbours judge a row")
    kind_sel: str = param(
        "all",
        choice("all", "mode"),
        "keep a row if all its neighbours share its class, or the mode",
        "Of equally common classes, the first in sorted order is the mode.",
    )


@public_api()
@dataclass(frozen=True, kw_only=True)
class EditedNearestNeighbours(EditingParams, Cleaner):
    """Drop the rows of the classes to clean whose nearest neighbours are of other classes.

    Notes
    -----
    A row of a much larger class is searched in full only if a sample of its class is not enough to clear it. That takes
    about eight Spark actions. The driver holds a bounded batch of rows, and the keys of the dropped ones.

    References
    ----------
    Wilson (1972), "Asymptotic properties of nearest neighbor rules using edited data".

    Examples
    --------
    >>> rows, plan = im.EditedNearestNeighbours(n_neighbors=3, id_col="id").resample(df)
    >>> plan.after[0] < 900, plan.after[1]
    (True, 100)
    """

    def _find_rows_to_drop(self, points: BlockedPoints, classes: Sequence[int]) -> RowIds:
        dropped = []
        for rows, found in points.search(self._choose_rows_to_search(points, classes), self.n_neighbors):
            is_dropped = found.is_other_class(rows.classes).sum(axis=1) > 0
            if self.kind_sel == "mode":
                is_dropped &= _find_mode(found) != rows.classes
            dropped.append(RowIds.of(rows, is_dropped))
        return RowIds.union(dropped)

    def _choose_rows_to_search(self, points: BlockedPoints, classes: Sequence[int]) -> RowSubset:
        """The rows of these classes, less those of a much larger class that a screening shows to be safe."""
        largest = points.largest_class
        n_others = points.of_classes(points.smaller_classes).size
        # Screening compares the largest class with all others first, which pays only if those are far fewer.
        if largest not in classes or 2 * self.n_neighbors * n_others >= points.class_sizes[largest]:
            return points.of_classes(classes)
        n_needed = self.n_neighbors // 2 + 1 if self.kind_sel == "mode" else self.n_neighbors
        smaller = points.of_classes([index for index in classes if index != largest])
        return smaller.plus(_screen_largest_class(points, n_needed))


def _find_mode(found: Neighbors) -> Ints:
    """The commonest class among each row's neighbours. A tie goes to the lowest class, as in imbalanced-learn."""
    votes = (found.classes[:, :, None] == found.classes[:, None, :]).sum(axis=2) * found.is_filled
    is_commonest = votes == votes.max(axis=1, keepdims=True)
    return np.where(is_commonest, found.classes, np.iinfo(found.classes.dtype).max).min(axis=1)


def _screen_largest_class(points: BlockedPoints, n_needed: int) -> RowSubset:
    """The rows of the largest class that a cheap test cannot show to be safe.

    A row is safe if `n_needed` rows of its own class are nearer than any row of another. Random samples of the class
    are compared with the rows still in doubt, until those are fewer than the rows that they have been compared with.
    """
    largest = points.of_classes([points.largest_class])
    others = points.of_classes(points.smaller_classes)
    points.store_distances(largest, others, k=1)
    points.pool.update(lambda block: replace(block, state=np.column_stack([block.state, np.zeros(len(block))])))

    def is_in_doubt(block: PointBlock) -> Bools:
        return np.isfinite(block.state[:, _DISTANCE_TO_OTHER_CLASS]) & (block.state[:, _N_NEARER] < n_needed)

    first_sample = max(_MIN_FIRST_SAMPLE, _FIRST_SAMPLE_FACTOR * n_needed * others.size)
    # The geometric mean balances the cost of the passes against that of searching the rows that stay in doubt.
    batch_rows = max(_FIRST_SAMPLES_PER_PASS * first_sample, int((largest.size * first_sample) ** 0.5))

    in_doubt = RowSubset(is_in_doubt, largest.size)
    n_compared = 0
    for sample in points.collect_batches(largest, batch_rows):
        points.pool.update(_make_counting_step(is_in_doubt, sample, n_needed, first_sample))
        in_doubt = points.where(is_in_doubt)
        n_compared += len(sample)
        if in_doubt.size <= n_compared:
            break
    return in_doubt


def _make_counting_step(
    is_in_doubt: RowFilter, sample: PointBlock, n_needed: int, first_sample: int
) -> Callable[[PointBlock], PointBlock]:
    """A change of a block that counts the nearer rows in growing parts of `sample`, for the rows still in doubt."""

    def count_nearer(block: PointBlock) -> PointBlock:
        block = replace(block, state=block.state.copy())
        start = 0
        while start < len(sample) and len(rows := np.flatnonzero(is_in_doubt(block))):
            stop = min(len(sample), _SAMPLE_GROWTH * start + first_sample)
            found = search_by_stratum(block[rows], sample[np.arange(start, stop)], n_needed + 1)
            is_nearer = found.distances < block.state[rows, _DISTANCE_TO_OTHER_CLASS, None]
            is_itself = found.keys == block.keys[rows, None]
            block.state[rows, _N_NEARER] += (is_nearer & ~is_itself).sum(axis=1)
            start = stop
        return block

    return count_nearer
