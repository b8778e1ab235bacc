"""Condensed nearest neighbours, in batches."""

from dataclasses import dataclass

from imbal_spark._neighbors.blocks import BlockedPoints
from imbal_spark._neighbors.condensing import Condenser
from imbal_spark._utils.params import Params, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.under.cleaner import ClassRoles, Cleaner


@dataclass(frozen=True, kw_only=True)
class CondensingParams(Params):
    n_neighbors: int | None = param(None, integer(1), "how many nearest neighbours judge a row", "None is 1.")
    n_seeds_S: int = param(1, integer(1), "for condensing: the random rows of each class and stratum to start from")


@public_api()
@dataclass(frozen=True, kw_only=True)
class CondensedNearestNeighbour(CondensingParams, Cleaner):
    """Keep just enough rows of each large class for their nearest neighbours to tell all its rows from the minority.

    imbalanced-learn adds misclassified rows one at a time, in one sweep. This is Angiulli's batch form, FCNN: in each
    round, every kept row brings in the nearest of the rows that it misclassifies, until there are none.

    Notes
    -----
    A class is compared once with all rows that are kept, in some tens of rounds. That takes one Spark action if the
    table fits a closure, and five for each round otherwise.

    References
    ----------
    Hart (1968), "The condensed nearest neighbor rule". Angiulli (2005), "Fast condensed nearest neighbor rule".

    Examples
    --------
    >>> rows, plan = im.CondensedNearestNeighbour(id_col="id").resample(df)
    >>> plan.after[0] < 300, plan.after[1]
    (True, 100)
    """

    def _clean(self, points: BlockedPoints, classes: ClassRoles) -> None:
        for index in classes.to_clean:
            if index != classes.minority:
                condenser = Condenser(points, index, classes.minority, self.n_seeds_S, self.n_neighbors or 1)
                while condenser.misclassified.size:
                    condenser.add_prototypes(condenser.find_representatives())
                points.drop(condenser.candidates)
