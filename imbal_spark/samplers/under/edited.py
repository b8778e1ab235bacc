"""Edited nearest neighbours (Wilson, 1972)."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbal_spark._neighbors.space import Space
from imbal_spark._utils.params import Params, choice, integer, param
from imbal_spark.samplers.by_distance import Cleaner
from imbal_spark.samplers.under.cleaning import Chosen, edited


@dataclass(frozen=True, kw_only=True)
class EditingParams(Params):
    n_neighbors: int = param(3, integer(1), "how many nearest neighbours judge a row")
    kind_sel: str = param("all", choice("all", "mode"), "keep a row if all its neighbours share its class, or the mode")


@dataclass(frozen=True, kw_only=True)
class EditedNearestNeighbours(EditingParams, Cleaner):
    """Drop the rows of the classes to clean whose nearest neighbours are of other classes.

    A row of a much larger class is searched in full only if a sample of its class is not enough to clear it. Runs
    about eight Spark actions; the driver holds a bounded batch of rows, and the keys of the dropped ones.
    """

    def _dropped(self, space: Space, classes: Sequence[int]) -> Chosen:
        return edited(space, classes, self.n_neighbors, self.kind_sel == "mode")
