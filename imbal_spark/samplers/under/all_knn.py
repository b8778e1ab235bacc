"""All k-NN editing."""

from dataclasses import dataclass

from imbal_spark._neighbors.blocks import BlockedPoints
from imbal_spark._neighbors.editing import find_outvoted_rows
from imbal_spark._utils.params import FLAG, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.under.cleaner import ClassRoles, Cleaner
from imbal_spark.samplers.under.edited import EditingParams


@public_api()
@dataclass(frozen=True, kw_only=True)
class AllKNN(EditingParams, Cleaner):
    """Apply `EditedNearestNeighbours` with one neighbour, then to its result with two, and so on up to `n_neighbors`.

    Notes
    -----
    Each round costs as much as `EditedNearestNeighbours`, but the rows are loaded once.

    References
    ----------
    Tomek (1976), "An experiment with the edited nearest-neighbor rule".

    Examples
    --------
    >>> rows, plan = im.AllKNN(n_neighbors=3, id_col="id").resample(df)
    >>> plan.after[0] < 900, plan.after[1]
    (True, 100)
    """

    allow_minority: bool = param(False, FLAG, "for all-knn: go on after a class has become smaller than the minority")

    def _clean(self, points: BlockedPoints, classes: ClassRoles) -> None:
        min_rows = 1 if self.allow_minority else points.class_sizes[classes.minority]
        for k in range(1, self.n_neighbors + 1):
            to_clean = classes.choose(points.class_sizes)
            points.drop(find_outvoted_rows(points, to_clean, k, by_mode=self.kind_sel == "mode"))
            if classes.has_too_small_class(points.class_sizes, min_rows):
                break
