"""SVM-SMOTE."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.svm import SVC

from imbal_spark._features.choice import Feature
from imbal_spark._learning.member import ESTIMATOR
from imbal_spark._neighbors.allocation import allocate
from imbal_spark._neighbors.blocks import PointBlock, State
from imbal_spark._neighbors.feature_reader import N_NEW
from imbal_spark._neighbors.graph_join import EXTRAPOLATES
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.margin import find_margin_rows
from imbal_spark._neighbors.neighborhoods import Neighborhoods
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._utils.estimators import clone_with_seed
from imbal_spark._utils.params import AMOUNT, ParamType, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.over.base import InterpolatingSampler, KNeighborsParams
from imbal_spark.samplers.over.border import WEIGHT, find_class_neighbors
from imbal_spark.samplers.request import SamplingRequest

_N_OUTWARD = "new rows away from a neighbour"

_SVM = ParamType(
    "a scikit-learn SVM, such as SVC()",
    lambda value: ESTIMATOR.accepts(value) and hasattr(value, "decision_function"),
    ESTIMATOR.convert,
    parse=None,
)


@public_api()
@dataclass(frozen=True, kw_only=True)
class SVMSMOTE(KNeighborsParams, InterpolatingSampler):
    """SMOTE from the rows within the margin of an SVM that parts their class from the others.

    Half of the new rows come from such rows that are in danger, as in `BorderlineSMOTE`, and lie towards a neighbour.
    The other half come from safe ones, and lie away from a neighbour. Those may get impossible values, such as a
    negative amount. A class without any such base row is an error.

    The SVM is fitted to all rows if there are 6,000 at most, and the base rows are then its support vectors. Otherwise
    it is fitted to 2,000 rows of the class and the rows of other classes that are nearest to them.

    Notes
    -----
    The driver fits an SVM for each class that grows. This takes one Spark action if the table fits a closure, and
    about twenty otherwise.

    References
    ----------
    Nguyen, Cooper and Kamei (2011), "Borderline over-sampling for imbalanced data classification".

    Examples
    --------
    >>> im.SVMSMOTE(id_col="id").fit_resample(df).count()
    1800
    """

    m_neighbors: int = param(10, integer(2), "how many nearest rows tell if a row is at the border")
    svm_estimator: Any = param(None, _SVM, "the SVM; by default SVC")
    out_step: float = param(
        0.5, AMOUNT, "for svm-smote: the farthest step away from a neighbour, as a share of its distance"
    )

    def _find_neighborhoods(self, request: SamplingRequest, features: Sequence[Feature]) -> Neighborhoods:
        classes = request.positions_of(request.changing_classes)
        n_new = request.select_labelled().n_new

        def judge(rows: PointBlock, found: Neighbors) -> State:
            n_other_class = found.is_other_class(rows.classes).sum(axis=1)
            n_judges = found.is_filled.sum(axis=1)
            return {WEIGHT: n_other_class < n_judges, EXTRAPOLATES: 2 * n_other_class < n_judges}

        with self._load_points(request, features) as loaded:
            points = loaded.points
            svm = clone_with_seed(SVC() if self.svm_estimator is None else self.svm_estimator, self.random_state)
            search_blocks(points, find_margin_rows(points, classes, svm), Search(self.m_neighbors), judge)
            bases = points.flagged(WEIGHT)
            self._require_bases(request, bases.sizes, "has no row within the SVM's margin that is not noise")
            find_class_neighbors(points, bases, points.of_classes(classes), self.k_neighbors)

            safe = points.flagged(EXTRAPOLATES)
            in_danger = bases.minus(safe)
            n_outward = np.where(in_danger.sizes > 0, n_new // 2, n_new) * (safe.sizes > 0)
            allocate(points, _N_OUTWARD, safe, WEIGHT, 1, n_outward)
            allocate(points, N_NEW, in_danger, WEIGHT, 1, n_new - n_outward)
            points.assign(lambda block: {N_NEW: block.state[N_NEW] + block.state[_N_OUTWARD]})
            return self._join_bases(request, loaded, bases.size, self.k_neighbors, out_step=self.out_step)
