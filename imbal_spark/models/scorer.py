"""Scoring and explaining a batch of rows. A Spark task and a `LocalModel` both call this, and so agree.

Array code: no Spark.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from imbal_spark._features.columns import FeatureColumn
from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._learning.contributions import Explainer, explain_log_odds
from imbal_spark._learning.ensemble import CalibratedEnsembles
from imbal_spark._utils.arrays import Floats, Ints, Matrix
from imbal_spark.models.decisions import Decision

MAX_VALUE_CHARACTERS = 200
"""A reason shows this much of a value. A whole vector or document would be longer than anyone reads."""


class Scores(NamedTuple):
    probabilities: Floats
    """For two classes, that of the positive one. For more, a column for each."""
    predicted: Ints
    """Positions among the decision's labels."""


class Reasons(NamedTuple):
    """Both have a row for each row of the batch, with its greatest contribution first."""

    features: Ints
    """Positions among the encoder's inputs."""
    contributions: Floats


@dataclass(frozen=True, eq=False)
class Scorer:
    """It builds its tables on first use, which takes time, so keep it for many batches."""

    encoder: FeatureEncoder
    ensembles: CalibratedEnsembles
    decision: Decision

    @cached_property
    def probabilities(self) -> Callable[[Matrix], Floats]:
        return self.ensembles.scorer()

    @cached_property
    def explainers(self) -> list[Explainer]:
        calibrated = zip(self.ensembles.ensembles, self.ensembles.sigmoids, strict=True)
        return [explain_log_odds(ensemble, sigmoid, self.encoder) for ensemble, sigmoid in calibrated]

    def score(self, columns: Sequence[FeatureColumn], cost_values: Mapping[str, Floats]) -> Scores:
        probabilities = self.probabilities(self.encoder.matrix(columns))
        return Scores(probabilities, self.decision.predict(probabilities, cost_values))

    def contributions(self, x: Matrix) -> Floats:
        """A column for each feature. With more than two classes, a row explains the class that it is predicted as."""
        if len(self.explainers) == 1:
            return self.explainers[0].contributions(x)
        predicted = self.decision.predict(self.probabilities(x), {})
        contributions = np.empty((x.shape[0], len(self.encoder.inputs)))
        for position in np.unique(predicted):
            contributions[predicted == position] = self.explainers[position].contributions(x[predicted == position])
        return contributions

    def reasons(self, columns: Sequence[FeatureColumn], top: int | None) -> Reasons:
        contributions = self.contributions(self.encoder.matrix(columns))
        features = np.argsort(-contributions, axis=1, kind="stable")[:, :top]
        return Reasons(features, np.take_along_axis(contributions, features, axis=1))

    def __getstate__(self) -> dict[str, object]:
        """The tables are functions, which cannot be pickled."""
        return {"encoder": self.encoder, "ensembles": self.ensembles, "decision": self.decision}
