"""Wilson's rule, which the editing methods share: the rows whose nearest neighbours are of other classes.

Array code: no Spark.
"""

from collections.abc import Sequence

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.neighbors import Neighbors, vote
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._utils import limits

_IS_OUTVOTED = "is outvoted"
_IS_IN_DOUBT = "is in doubt"
_DISTANCE_TO_OTHER_CLASS = "distance to another class"

_MIN_FIRST_SAMPLE = 512
"""One tile of the brute-force kernel. A smaller sample would take as long."""

_FIRST_SAMPLE_FACTOR = 4
"""A sample this many times denser than needed to outnumber the other classes clears most rows at once."""

_SAMPLE_GROWTH = 4
"""Rows still in doubt meet a sample this many times larger next, so a few rounds suffice."""


def find_outvoted_rows(points: BlockedPoints, classes: Sequence[int], k: int, *, by_mode: bool) -> RowSubset:
    """The rows of these classes that have another class among their k nearest or, `by_mode`, as the commonest."""

    def judge(rows: PointBlock, found: Neighbors) -> State:
        is_outvoted = found.is_other_class(rows.classes).sum(axis=1) > 0
        if by_mode:
            is_outvoted &= vote(found.classes) != rows.classes
        return {_IS_OUTVOTED: is_outvoted}

    queries = points.of_classes(classes)
    largest = points.of_classes([points.largest_class])
    n_others = points.rows.size - largest.size
    n_needed = k // 2 + 1 if by_mode else k
    first_sample = max(_MIN_FIRST_SAMPLE, _FIRST_SAMPLE_FACTOR * n_needed * n_others)

    # Screening compares the largest class with all others first, which pays only if those are far fewer.
    is_worth_screening = points.largest_class in classes and 2 * k * n_others < largest.size
    if is_worth_screening and (points.is_exact or first_sample <= limits.EXACT_PARTNERS):
        queries = queries.minus(largest).plus(_screen(points, largest, n_needed, first_sample))
    search_blocks(points, queries, Search(k), judge)
    return points.flagged(_IS_OUTVOTED)


def _screen(points: BlockedPoints, largest: RowSubset, n_needed: int, first_sample: int) -> RowSubset:
    """The rows of the largest class that a cheap test cannot show to be safe.

    A row is safe if `n_needed` rows of its own class are nearer than any row of another. Ever larger random samples of
    the class are compared with the rows still in doubt, until those are fewer than the next sample.
    """

    def note_distance(rows: PointBlock, found: Neighbors) -> State:
        return {_DISTANCE_TO_OTHER_CLASS: found.distances[:, 0]}

    def count_nearer(rows: PointBlock, found: Neighbors) -> State:
        n_nearer = (found.distances < rows.state[_DISTANCE_TO_OTHER_CLASS][:, None]).sum(axis=1)
        return {_IS_IN_DOUBT: n_nearer < n_needed}

    search_blocks(points, largest, Search(1, keeps_self=True), note_distance, points.rows.minus(largest))
    in_doubt = largest
    sample_rows = first_sample
    while sample_rows < in_doubt.size:
        search_blocks(points, in_doubt, Search(n_needed), count_nearer, largest.sample(sample_rows / largest.size))
        in_doubt = points.flagged(_IS_IN_DOUBT)
        sample_rows *= _SAMPLE_GROWTH
    return in_doubt
