"""Borderline-SMOTE (Han, Wang and Mao, 2005)."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.join import Neighbourhoods
from imbal_spark._utils.params import choice, integer, param
from imbal_spark.samplers.base import Request
from imbal_spark.samplers.over.base import Interpolator, NeighbourParams
from imbal_spark.samplers.over.borders import in_danger


@dataclass(frozen=True, kw_only=True)
class BorderlineSMOTE(NeighbourParams, Interpolator):
    """SMOTE from those rows only whose `m_neighbors` nearest are at least half, but not all, of other classes.

    With "borderline-2" a new row may also lie towards a row of another class, less than half the way.

    Compares the growing classes with all rows. Runs about five Spark actions; the driver holds a bounded batch of
    those classes, and the keys of the base rows and their neighbours.
    """

    m_neighbors: int = param(
        10, integer(2), "for borderline-smote: how many nearest rows tell if a row is at the border"
    )
    kind: str = param("borderline-1", choice("borderline-1", "borderline-2"), "borderline-2 goes towards any class")

    def _parents(self, request: Request, features: Sequence[Feature]) -> Neighbourhoods:
        lack = f"has no borderline rows (other classes being half, but not all, of the {self.m_neighbors} nearest)"
        return self._at_the_border(request, features, self.m_neighbors, in_danger, self.kind == "borderline-1", lack)
