"""One-sided selection."""

from dataclasses import dataclass

from imbal_spark._neighbors.blocks import BlockedPoints
from imbal_spark._neighbors.condensing import Condenser
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.under.cleaner import ClassRoles, Cleaner
from imbal_spark.samplers.under.condensed import CondensingParams
from imbal_spark.samplers.under.tomek_links import drop_tomek_links


@public_api()
@dataclass(frozen=True, kw_only=True)
class OneSidedSelection(CondensingParams, Cleaner):
    """Keep the rows of each large class that a few random ones would not tell from the minority, less Tomek links.

    The random rows are kept too.

    Notes
    -----
    Each class to clean is compared with the minority once. Then this costs as much as `TomekLinks`.

    References
    ----------
    Kubat and Matwin (1997), "Addressing the curse of imbalanced training sets: one-sided selection".

    Examples
    --------
    >>> rows, plan = im.OneSidedSelection(n_seeds_S=20, id_col="id").resample(df)
    >>> plan.after[0] < 900, plan.after[1]
    (True, 100)
    """

    def _clean(self, points: BlockedPoints, classes: ClassRoles) -> None:
        for index in classes.to_clean:
            if index != classes.minority:
                condenser = Condenser(points, index, classes.minority, self.n_seeds_S, self.n_neighbors or 1)
                points.drop(condenser.candidates.minus(condenser.misclassified))
        drop_tomek_links(points, classes.to_clean)
