"""SMOTE and SMOTE-NC (Chawla, Bowyer, Hall and Kegelmeyer, 2002)."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.join import Neighbourhoods, find_neighbourhoods
from imbal_spark._utils.params import choice, param
from imbal_spark.samplers.base import Request
from imbal_spark.samplers.by_distance import point_out_dominance
from imbal_spark.samplers.over.base import Interpolator, NeighbourParams


@dataclass(frozen=True, kw_only=True)
class SMOTE(NeighbourParams, Interpolator):
    """Keep every row, and add rows that lie between a row and one of its k nearest neighbours of the same class.

    Serves numeric, mixed and categorical features. Base rows are used evenly. Other columns are copied from the base
    row, but `id_col` is null in a new row.

    Runs a Spark action each to infer features (if there are strings), to read the features of the classes that grow,
    and to find neighbours; other classes stay in the JVM. Above 12 million feature values (1 million under Connect)
    no task holds more than a few cells of rows, and the search runs each time the result is read: write it out once.
    """

    neighbors: str = param("exact", choice("exact", "partition"), "exact, or partition for millions of minority rows")

    def _parents(self, request: Request, features: Sequence[Feature]) -> Neighbourhoods:
        k, exact = self.k_neighbors, self.neighbors == "exact"
        parents = find_neighbourhoods(*request.growth(), features, k, standardize=self.standardize, exact=exact)
        point_out_dominance(features, list(parents.metrics.values()))
        return parents
