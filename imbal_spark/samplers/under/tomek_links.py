"""Tomek links."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, State
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.neighbors import NO_KEY, Neighbors
from imbal_spark._neighbors.nominations import NOMINATOR, Nominations, find_nominees, nominate
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.under.cleaner import ClassRoles, Cleaner

_NEAREST = "nearest row"
_HAS_PARTNER = "the nearest row is of another class"
_IS_END = "is an end of a link"
_DISTANCE = "distance to the nearest row"


@public_api()
@dataclass(frozen=True, kw_only=True)
class TomekLinks(Cleaner):
    """Drop rows that form a Tomek link: two rows of different classes that are each other's nearest neighbour.

    Only the ends in the classes to clean are dropped.

    Notes
    -----
    The rows outside the largest class are compared with all rows, and so are their nearest. That takes one Spark action
    if the table fits a closure, and about ten otherwise.

    References
    ----------
    Tomek (1976), "Two modifications of CNN".

    Examples
    --------
    >>> rows, plan = im.TomekLinks(id_col="id").resample(df)
    >>> plan.after[0] < 900, plan.after[1]
    (True, 100)
    """

    def _clean(self, points: BlockedPoints, classes: ClassRoles) -> None:
        drop_tomek_links(points, classes.to_clean)


def drop_tomek_links(points: BlockedPoints, classes: Sequence[int]) -> None:
    """Drop those ends of all links that are of these classes."""

    def note_nearest(rows: PointBlock, found: Neighbors) -> State:
        is_other_class = found.is_other_class(rows.classes)[:, 0]
        return {_HAS_PARTNER: is_other_class, _NEAREST: found.keys[:, 0], _DISTANCE: found.distances[:, 0]}

    def nominate_nearest(block: PointBlock) -> Nominations:
        nominations = Nominations(block.state[_NEAREST], block.state[_DISTANCE], block.keys)
        return nominations.take(np.flatnonzero(block.state[_HAS_PARTNER]))

    def find_links(rows: PointBlock, found: Neighbors) -> State:
        return {_IS_END: found.keys[:, 0] == rows.state[NOMINATOR]}

    def nominate_other_end(block: PointBlock) -> Nominations:
        return Nominations.of(block.state[NOMINATOR][block.state[_IS_END]])

    # Every link has an end outside the largest class, so only those rows and their nearest are searched.
    smaller = points.of_classes(points.smaller_classes)
    search_blocks(points, smaller, Search(1), note_nearest)
    partners = find_nominees(points, nominate_nearest, smaller.size)
    search_blocks(points, partners, Search(1), find_links)
    nominate(points, nominate_other_end, partners.size)
    ends = points.where(
        lambda block: block.state[_IS_END] | (block.state[NOMINATOR] != NO_KEY), points.of_classes(classes)
    )
    points.drop(ends)
