"""What SMOTE and its variants share: all but the choice of base rows and of their neighbours."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.join import Neighbourhoods
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._synthesis.synthetic import BASE_ID, NEIGHBOUR_ID, synthetic_rows
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.params import FLAG, Params, integer, param
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError
from imbal_spark.samplers.base import Outcome, Request, SamplingPlan
from imbal_spark.samplers.by_distance import DistanceSampler
from imbal_spark.samplers.over.borders import Bases

_IS_NEW = f"{INTERNAL}new"


@dataclass(frozen=True, kw_only=True)
class NeighbourParams(Params):
    k_neighbors: int = param(5, integer(1), "how many nearest neighbours a new row may lie towards")


@dataclass(frozen=True, kw_only=True)
class Interpolator(DistanceSampler):
    direction = "over"
    k_parameter: ClassVar[str] = "k_neighbors"
    """Says how many neighbours a new row may lie towards."""

    provenance: bool = param(False, FLAG, "add the column synthetic, and with id_col also base_id and neighbor_id")

    @abstractmethod
    def _parents(self, request: Request, features: Sequence[Feature]) -> Neighbourhoods:
        """The method's own step."""

    def _added(self) -> dict[str, str]:
        """The provenance columns, and the working columns that they come from."""
        ids = {"base_id": BASE_ID, "neighbor_id": NEIGHBOUR_ID} if self.id_col else {}
        return {"synthetic": _IS_NEW, **ids} if self.provenance else {}

    def _check_columns(self, table: Table) -> None:
        super()._check_columns(table)
        for name in self._added():
            table.check_free(name, "Rename or drop that column, or turn provenance off.")

    def _plan(self, request: Request) -> SamplingPlan:
        groups, name = request.groups, self.k_parameter
        k = getattr(self, name)
        needs = f"but {name}={k} needs {k + 1}"
        if small := [label for label in request.changing if groups.counts[label] <= k]:
            sizes = ", ".join(f"{quote(label)} ({pluralize(groups.counts[label])})" for label in small[:20])
            raise DataError(
                f"Too few rows in {pluralize(len(small), 'class', 'classes')} of {quote(groups.label.name)}: {sizes}, "
                f"{needs}. Lower {name}, or leave them out of sampling_strategy with skip_classes=[{quote_all(small)}]."
            )
        for group in np.flatnonzero((request.group_targets > groups.sizes) & (groups.sizes <= k)):
            stratum = groups.describe(request.table, int(group))
            raise DataError(
                f"{stratum} has {pluralize(groups.sizes[group])}, {needs} in each stratum. "
                f"Lower {name}, or use fewer or coarser strata."
            )
        return super()._plan(request)

    def _resample(self, request: Request) -> DataFrame | Outcome:
        return self._grown(request, self._features(request) if request.changing else [])

    def _grown(self, request: Request, features: Sequence[Feature]) -> DataFrame:
        table, added, id_field = request.table, self._added(), request.id_field
        no_parents = [
            f"IF(false, {id_field.ref}, NULL) AS {name}" for name in (BASE_ID, NEIGHBOUR_ID) if added and id_field
        ]
        rows = table.df.selectExpr("*", *no_parents, f"false AS {_IS_NEW}")
        if request.changing:
            parents = self._parents(request, features)
            new = synthetic_rows(table, features, parents, request.groups, id_field, with_parent_ids=self.provenance)
            rows = rows.union(new.withColumn(_IS_NEW, F.lit(True)))
        return table.restore(rows, {name: (name, F.col(source)) for name, source in added.items()})

    def _at_the_border(
        self,
        request: Request,
        features: Sequence[Feature],
        m: int,
        weigh: Callable[[Ints, Ints], Ints],
        own_class: bool,
        lack: str,
    ) -> Neighbourhoods:
        """Bases by the classes of their m nearest rows. `lack` says what is wrong with a class that has none."""
        groups, labelled = request.groups, np.flatnonzero(request.groups.class_of >= 0)
        classes = [groups.classes.index(label) for label in request.changing]
        new = (request.group_targets - groups.sizes)[labelled]
        with self._placed(request, features) as rows:
            bases = Bases.find(rows.space, classes, m, weigh, getattr(self, self.k_parameter), own_class)
        for group in np.setdiff1d(np.flatnonzero(new), bases.groups):
            raise DataError(
                f"{groups.describe(request.table, int(labelled[group]))} {lack}, so {type(self).__name__} has nothing "
                "to work on. Use SMOTE, or leave the class out with skip_classes."
            )
        among = rows.rows.where(groups.in_classes(request.changing)) if own_class else rows.rows
        return rows.neighbourhoods(among, bases, bases.uses(new))
