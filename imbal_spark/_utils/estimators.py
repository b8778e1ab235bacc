"""Seeding scikit-learn estimators, so that a seed gives the same model everywhere."""

from typing import Any

import numpy as np
from sklearn.base import clone


def clone_with_seed(estimator: Any, *entropy: int) -> Any:
    """An unfitted copy, in which every `random_state` is made from these numbers."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    seeds = {name: seed for name in estimator.get_params() if name.endswith("random_state")}
    return clone(estimator).set_params(**seeds)
