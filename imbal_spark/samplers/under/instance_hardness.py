"""The instance hardness threshold."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from imbal_spark._learning.member import ESTIMATOR
from imbal_spark._neighbors.across_classes import load_points
from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.coordinates import Coordinates
from imbal_spark._neighbors.lowest_scores import select_lowest
from imbal_spark._utils.arrays import Floats, Ints, split_by_value
from imbal_spark._utils.estimators import clone_with_seed
from imbal_spark._utils.params import integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.samplers.distance import FeatureSampler, remaining_rows
from imbal_spark.samplers.request import CountedRows, SamplingRequest

_HARDNESS = "hardness"

_SAMPLE_ROWS = 20_000
"""The rows that the classifiers are fitted to, which takes seconds for the default forest."""

_FOLD_DRAW = 1
"""A row's fold is drawn apart from its place in the sample."""

_MAX_LEAVES = 100
"""Five forests of 100 such trees take about 8 MB with two classes, and so fit a closure."""

_TREES_TIMES_CLASSES = 1000
"""A tree stores a share of each class in each node, so with more than ten classes the forest has fewer trees."""

_TREES = (10, 100)
"""The fewest that still average, and scikit-learn's default."""


@public_api()
@dataclass(frozen=True, kw_only=True)
class InstanceHardnessThreshold(FeatureSampler):
    """Keep the rows of each large class that a classifier is surest of, by cross-validation.

    The classifiers are fitted to about 20,000 rows, of which the large classes give equally many. They see scaled
    numbers, with the median for a missing one, and a column for each of the 64 commonest categories. Rows of equal
    probability are chosen at random, so a class ends at exactly its target.

    Notes
    -----
    The driver fits the classifiers, and each row is scored by one. This takes one Spark action if the table fits a
    closure, and about seven otherwise.

    References
    ----------
    Smith, Martinez and Giraud-Carrier (2014), "An instance level analysis of data complexity".

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> smaller = im.InstanceHardnessThreshold(estimator=LogisticRegression(), id_col="id").fit_resample(df)
    >>> im.class_counts(smaller).counts
    {0: 100, 1: 100}
    """

    direction = "under"

    estimator: Any = param(None, ESTIMATOR, "a classifier with predict_proba; by default a random forest")
    cv: int = param(5, integer(2), "for instance-hardness: the number of folds")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise ParameterError(f"estimator needs predict_proba, which {self.estimator!r} lacks. Use another.")

    def _resample(self, request: SamplingRequest) -> CountedRows:
        if not request.changing_classes:
            return CountedRows(request.unchanged_rows(), request.groups.counts)
        features = self._choose_features(request)
        with load_points(request.select_labelled(), features, standardize=True, exact=True) as loaded:
            points = loaded.points
            candidates = points.of_classes(request.positions_of(request.changing_classes))
            self._measure_hardness(points, candidates)
            kept = select_lowest(points, candidates, lambda block: block.state[_HARDNESS], request.changing_targets)
            points.drop(candidates.minus(kept))
            return remaining_rows(request, loaded)

    def _measure_hardness(self, points: BlockedPoints, candidates: RowSubset) -> None:
        """A row's hardness is 1 less the probability of its class, by the classifier that has not seen its fold."""
        n_folds = self.cv
        is_candidate = candidates.contains

        def find_folds(block: PointBlock) -> Ints:
            return (block.draw_uniform(_FOLD_DRAW) * n_folds).astype(np.int64)

        sample = points.collect_sample(points.rows, _SAMPLE_ROWS)
        coordinates = Coordinates.fit(sample.points)
        training_sets = [sample[find_folds(sample) != fold] for fold in range(n_folds)]
        with ThreadPoolExecutor() as threads:
            classifiers = list(
                threads.map(lambda rows: self._fit(coordinates.of(rows.points), rows.classes), training_sets)
            )

        def measure(block: PointBlock) -> State:
            hardness = np.ones(len(block))
            for fold, rows in split_by_value(np.where(is_candidate(block), find_folds(block), -1)):
                if fold >= 0:
                    probabilities = classifiers[fold].predict_proba(coordinates.of(block.points[rows]))
                    hardness[rows] -= (probabilities * (block.classes[rows, None] == classifiers[fold].classes_)).sum(
                        axis=1
                    )
            # Rounding errors differ from batch to batch, and must not decide ties.
            return {_HARDNESS: hardness.astype(np.float32).astype(float)}

        points.assign(measure)

    def _fit(self, values: Floats, classes: Ints) -> Any:
        n_classes = len(np.unique(classes))
        if n_classes < 2:
            raise DataError(
                f"A class has too few rows for cv={self.cv} folds: one classifier would not see it. Raise cv or, for a "
                "class of one row, use another sampler."
            )
        estimator = self.estimator
        if estimator is None:
            n_trees = int(np.clip(_TREES_TIMES_CLASSES // n_classes, *_TREES))
            estimator = RandomForestClassifier(n_trees, max_leaf_nodes=_MAX_LEAVES)
        return clone_with_seed(estimator, self.random_state).fit(values, classes)
