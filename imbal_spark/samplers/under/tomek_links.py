"""Tomek links (Tomek, 1976)."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbal_spark._neighbors.space import Space
from imbal_spark.samplers.by_distance import Cleaner
from imbal_spark.samplers.under.cleaning import Chosen, tomek_links


@dataclass(frozen=True, kw_only=True)
class TomekLinks(Cleaner):
    """Where two rows of different classes are each other's nearest, drop those that are in the classes to clean.

    Compares the rows outside the largest class with all rows, twice. Runs about six Spark actions; the driver holds
    a bounded batch of those rows, and the keys of the dropped ones.
    """

    def _dropped(self, space: Space, classes: Sequence[int]) -> Chosen:
        return tomek_links(space, classes)
