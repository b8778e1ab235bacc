"""The alerts among rows that have a score but no label. Someone must review them, so a budget of alerts counts them.

Array code: no Spark.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbal_spark._utils.arrays import Floats


@dataclass(frozen=True)
class UnlabelledAlerts:
    """The alerts that were counted at some thresholds, as sums of weights."""

    thresholds: Floats
    """In ascending order."""
    alerts: Floats
    """The weight of the unlabelled rows that score at least each threshold."""
    total: float
    """The weight of all unlabelled rows that have a score."""

    def at(self, thresholds: Any) -> Any:
        """The alerts at one threshold or many. Where they are not exact, those of the next higher counted threshold."""
        with_infinity = np.append(self.alerts, 0.0)
        return with_infinity[np.searchsorted(self.thresholds, thresholds)]

    def is_exact_at(self, threshold: float) -> bool:
        return not self.total or threshold == np.inf or threshold in self.thresholds


NO_UNLABELLED = UnlabelledAlerts(np.empty(0), np.empty(0), 0.0)
