"""ADASYN (He, Bai, Garcia and Li, 2008)."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.join import Neighbourhoods
from imbal_spark._utils.params import integer, param
from imbal_spark.samplers.base import Request
from imbal_spark.samplers.over.base import Interpolator
from imbal_spark.samplers.over.borders import by_difficulty


@dataclass(frozen=True, kw_only=True)
class ADASYN(Interpolator):
    """SMOTE that uses a row in proportion to the other classes among its `n_neighbors` nearest. The total is exact.

    Compares the growing classes with all rows. Runs about five Spark actions; the driver holds a bounded batch of
    those classes, and the keys of the base rows and their neighbours.
    """

    k_parameter = "n_neighbors"

    n_neighbors: int = param(5, integer(1), "how many nearest neighbours judge a row")

    def _parents(self, request: Request, features: Sequence[Feature]) -> Neighbourhoods:
        lack = f"has no row with another class among its {self.n_neighbors} nearest"
        return self._at_the_border(request, features, self.n_neighbors, by_difficulty, True, lack)
