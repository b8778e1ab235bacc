"""Tomek links."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, RowIds, RowSubset
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.under.cleaner import Cleaner


@public_api()
@dataclass(frozen=True, kw_only=True)
class TomekLinks(Cleaner):
    """Drop rows that form a Tomek link: two rows of different classes that are each other's nearest neighbour.

    Only the ends in the classes to clean are dropped.

    Notes
    -----
    The rows outside the largest class are compared with all rows, twice, in about six Spark actions. The driver holds
    a bounded batch of those rows, and the keys of the dropped ones.

    References
    ----------
    Tomek (1976), "Two modifications of CNN".

    Examples
    --------
    >>> rows, plan = im.TomekLinks(id_col="id").resample(df)
    >>> plan.after[0] < 900, plan.after[1]
    (True, 100)
    """

    def _find_rows_to_drop(self, points: BlockedPoints, classes: Sequence[int]) -> RowIds:
        to_clean = points.of_classes(classes)
        ends = []
        # Every link has an end outside the largest class, so the search starts from those rows.
        for rows, nearest in points.search(points.of_classes(points.smaller_classes), k=1):
            has_partner = nearest.is_other_class(rows.classes)[:, 0]
            rows = rows[has_partner]
            partner_keys = nearest.keys[has_partner, 0]

            for partners, their_nearest in points.search(RowSubset.with_keys(np.unique(partner_keys)), k=1):
                # A batch is sorted by key, and may hold only some of the partners.
                position = np.minimum(np.searchsorted(partners.keys, partner_keys), len(partners) - 1)
                is_in_batch = partners.keys[position] == partner_keys
                is_link = is_in_batch & (their_nearest.keys[position, 0] == rows.keys)
                for end in (rows[is_link], partners[position[is_link]]):
                    ends.append(RowIds.of(end, to_clean.contains(end)))
        return RowIds.union(ends)
