"""Edited nearest neighbours."""

from dataclasses import dataclass

from imbal_spark._neighbors.blocks import BlockedPoints
from imbal_spark._neighbors.editing import find_outvoted_rows
from imbal_spark._utils.params import Params, choice, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.under.cleaner import ClassRoles, Cleaner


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
    one Spark action if the table fits a closure, and about ten otherwise.

    References
    ----------
    Wilson (1972), "Asymptotic properties of nearest neighbor rules using edited data".

    Examples
    --------
    >>> rows, plan = im.EditedNearestNeighbours(n_neighbors=3, id_col="id").resample(df)
    >>> plan.after[0] < 900, plan.after[1]
    (True, 100)
    """

    def _clean(self, points: BlockedPoints, classes: ClassRoles) -> None:
        points.drop(find_outvoted_rows(points, classes.to_clean, self.n_neighbors, by_mode=self.kind_sel == "mode"))
