"""What SMOTE and its variants share. They differ only in their base rows, and in those rows' neighbours."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.graph_join import join_neighborhoods
from imbal_spark._neighbors.loaded import LoadedPoints
from imbal_spark._neighbors.neighborhoods import Neighborhoods
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._synthesis.synthetic_rows import BASE_ID, NEIGHBOR_ID, make_synthetic_rows
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.params import FLAG, Params, integer, param
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError
from imbal_spark.samplers.distance import NeighborSampler
from imbal_spark.samplers.request import SamplingPlan, SamplingRequest

_IS_SYNTHETIC = f"{INTERNAL}synthetic"

_CLASSES_NAMED = 20
"""An error lists the sizes of at most this many classes, to stay readable."""


@dataclass(frozen=True, kw_only=True)
class KNeighborsParams(Params):
    k_neighbors: int = param(5, integer(1), "how many nearest neighbours a new row may lie towards")


@dataclass(frozen=True, kw_only=True)
class ProvenanceParams(Params):
    provenance: bool = param(
        False,
        FLAG,
        "add the column synthetic, and with id_col also base_id and neighbor_id",
        "They say which rows are new, and which two rows each was made from.",
    )


@dataclass(frozen=True, kw_only=True)
class InterpolatingSampler(ProvenanceParams, NeighborSampler):
    """Keeps every row, and adds rows that lie between a base row and one of its neighbours."""

    direction = "over"
    k_parameter: ClassVar[str] = "k_neighbors"
    """The name of the parameter that says how many neighbours a new row may lie towards."""

    @abstractmethod
    def _find_neighborhoods(self, request: SamplingRequest, features: Sequence[Feature]) -> Neighborhoods:
        """Choose the base rows, and the neighbours that each may be interpolated towards."""

    def _resample(self, request: SamplingRequest) -> DataFrame:
        features = self._choose_features(request) if request.changing_classes else []
        return self._append_synthetic_rows(request, features)

    def _append_synthetic_rows(self, request: SamplingRequest, features: Sequence[Feature]) -> DataFrame:
        table = request.table
        id_field = request.id_field
        synthetic = None
        if request.changing_classes:
            neighborhoods = self._find_neighborhoods(request, features)
            synthetic = make_synthetic_rows(
                table, features, neighborhoods, request.groups, id_field, with_parent_ids=self.provenance
            )

        no_parent_ids = []
        if self.provenance and id_field:
            # The condition gives the null the type of the id.
            no_parent_ids = [f"IF(false, {id_field.ref}, NULL) AS {name}" for name in (BASE_ID, NEIGHBOR_ID)]
        # This comes after the search, since what that keeps lasts as long as the DataFrames made from the input later.
        rows = table.df.selectExpr("*", *no_parent_ids, f"false AS {_IS_SYNTHETIC}")
        if synthetic is not None:
            rows = rows.union(synthetic.withColumn(_IS_SYNTHETIC, F.lit(True)))

        added = {name: (name, F.col(source)) for name, source in self._provenance_cols().items()}
        return table.restore(rows, added)

    def _require_bases(self, request: SamplingRequest, n_bases: Ints, problem: str, remedy: str = "Use SMOTE") -> None:
        """`n_bases` counts the base rows of each labelled group, and `problem` is said of a group without any."""
        stranded = np.flatnonzero((request.select_labelled().n_new > 0) & (n_bases == 0))
        if len(stranded):
            raise DataError(
                f"{request.describe_labelled_group(stranded[0])} {problem}, so {type(self).__name__} has nothing to "
                f"work on. {remedy}, or leave the class out with skip_classes."
            )

    def _join_bases(
        self,
        request: SamplingRequest,
        loaded: LoadedPoints,
        n_bases: int,
        k: int,
        *,
        towards_any_class: bool = False,
        out_step: float | None = None,
    ) -> Neighborhoods:
        """The neighbourhoods that the loaded points hold in their state, as `join_neighborhoods` takes it."""
        parents = loaded.rows
        if not towards_any_class:
            parents = parents.where(request.groups.in_classes(request.changing_classes))
        n_new = int(request.select_labelled().n_new.sum())
        return join_neighborhoods(loaded, parents, min(n_bases, n_new), n_new, k, out_step)

    def _provenance_cols(self) -> dict[str, str]:
        """The columns to add, each with the working column that it comes from."""
        if not self.provenance:
            return {}
        if not self.id_col:
            return {"synthetic": _IS_SYNTHETIC}
        return {"synthetic": _IS_SYNTHETIC, "base_id": BASE_ID, "neighbor_id": NEIGHBOR_ID}

    def _check_columns(self, table: Table) -> None:
        super()._check_columns(table)
        for name in self._provenance_cols():
            table.check_free(name, "Rename or drop that column, or turn provenance off.")

    def _plan(self, request: SamplingRequest) -> SamplingPlan:
        _check_enough_neighbors(request, self.k_parameter, getattr(self, self.k_parameter))
        return super()._plan(request)


def _check_enough_neighbors(request: SamplingRequest, parameter: str, k: int) -> None:
    """Every class and stratum that grows needs a base row and k others."""
    groups = request.groups
    needs = f"but {parameter}={k} needs {k + 1}"

    small_classes = [label for label in request.changing_classes if groups.counts[label] <= k]
    if small_classes:
        sizes = [f"{quote(label)} ({pluralize(groups.counts[label])})" for label in small_classes[:_CLASSES_NAMED]]
        raise DataError(
            f"Too few rows in {pluralize(len(small_classes), 'class', 'classes')} of {quote(groups.label.name)}: "
            f"{', '.join(sizes)}, {needs}. Lower {parameter}, or leave them out of sampling_strategy with "
            f"skip_classes=[{quote_all(small_classes)}]."
        )

    small_groups = np.flatnonzero((request.group_targets > groups.sizes) & (groups.sizes <= k))
    if len(small_groups):
        group = int(small_groups[0])
        raise DataError(
            f"{groups.describe(request.table, group)} has {pluralize(groups.sizes[group])}, {needs} in each stratum. "
            f"Lower {parameter}, or use fewer or coarser strata."
        )
