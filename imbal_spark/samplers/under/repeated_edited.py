"""Repeated edited nearest neighbours."""

from dataclasses import dataclass

from imbal_spark._neighbors.blocks import BlockedPoints
from imbal_spark._neighbors.editing import find_outvoted_rows
from imbal_spark._utils.params import integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.under.cleaner import ClassRoles, Cleaner
from imbal_spark.samplers.under.edited import EditingParams


@public_api()
@dataclass(frozen=True, kw_only=True)
class RepeatedEditedNearestNeighbours(EditingParams, Cleaner):
    """Apply `EditedNearestNeighbours` to its own result, until it drops no more rows.

    It also stops after a round that leaves a class smaller than the minority was.

    Notes
    -----
    Each round costs as much as `EditedNearestNeighbours`, but the rows are loaded once.

    References
    ----------
    Tomek (1976), "An experiment with the edited nearest-neighbor rule".

    Examples
    --------
    >>> once = im.EditedNearestNeighbours(id_col="id").plan(df)
    >>> im.RepeatedEditedNearestNeighbours(id_col="id").plan(df).after[0] < once.after[0]
    True
    """

    max_iter: int = param(100, integer(1), "for repeated-enn: the most rounds")

    def _clean(self, points: BlockedPoints, classes: ClassRoles) -> None:
        minority_size = points.class_sizes[classes.minority]
        for _ in range(self.max_iter):
            to_clean = classes.choose(points.class_sizes)
            outvoted = find_outvoted_rows(points, to_clean, self.n_neighbors, by_mode=self.kind_sel == "mode")
            points.drop(outvoted)
            if not outvoted.size or classes.has_too_small_class(points.class_sizes, minority_size):
                break
