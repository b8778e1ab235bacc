"""SMOTE followed by a cleaning method (Batista, Prati and Monard, 2004)."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from imbal_spark._spark.table import Table
from imbal_spark._utils.params import Params, from_settings, param
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.base import sampler_of_type
from imbal_spark.samplers.distance import NeighborSampler
from imbal_spark.samplers.over.base import KNeighborsParams, ProvenanceParams
from imbal_spark.samplers.over.smote import SMOTE
from imbal_spark.samplers.request import CountedRows, SamplingPlan, SamplingRequest
from imbal_spark.samplers.under.cleaner import Cleaner

_SHARED_WITH_CLEANER = (
    "label_col",
    "skip_classes",
    "strata",
    "id_col",
    "random_state",
    "categorical_cols",
    "standardize",
    "neighbors",
)
"""The cleaner takes these parameters from the hybrid, unless it sets them itself."""


def changed_params(params: Params) -> dict[str, Any]:
    """The parameters that are not at their default."""
    values = params.get_params(deep=False)
    return {field.name: values[field.name] for field in fields(params) if values[field.name] != field.default}


@dataclass(frozen=True, kw_only=True)
class SMOTEThenCleaner(KNeighborsParams, ProvenanceParams, NeighborSampler):
    """Runs a `SMOTE` that is made from its own parameters, and then a cleaner on the result."""

    direction = "over"
    k_parameter = SMOTE.k_parameter

    smote: SMOTE | None = param(
        None,
        sampler_of_type(SMOTE),
        "a SMOTE whose settings to take",
        "They become this sampler's own parameters, which is the other way to give them.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.smote:
            self._adopt_params(changed_params(self.smote._as_plain_smote()), source="smote")
            object.__setattr__(self, "smote", None)

    @abstractmethod
    def _make_cleaner(self) -> Cleaner:
        """Return the cleaning step, with those parameters that are its own."""

    def _resample(self, request: SamplingRequest) -> CountedRows:
        features = self._choose_features(request)
        oversampled = self._make_smote()._append_synthetic_rows(request, features)

        shared = {name: getattr(self, name) for name in _SHARED_WITH_CLEANER}
        shared["feature_cols"] = [feature.field.name for feature in features]
        cleaner = self._make_cleaner()
        rows, plan = cleaner.set_params(**shared | changed_params(cleaner)).resample(oversampled)
        return CountedRows(rows, plan.after)

    def _make_smote(self) -> SMOTE:
        return from_settings(SMOTE, self.get_params(deep=False))

    def _check_columns(self, table: Table) -> None:
        self._make_smote()._check_columns(table)

    def _plan(self, request: SamplingRequest) -> SamplingPlan:
        return self._make_smote()._plan(request)

    @property
    def _counts_decide_the_plan(self) -> bool:
        return False

    def _adopt_params(self, values: Mapping[str, Any], source: str) -> None:
        """At construction, take over the parameters of a nested sampler, so that each stands in one place."""
        own = changed_params(self)
        for name, value in values.items():
            if own.get(name, value) != value:
                raise ParameterError(f"{name} is given both in {source} and beside it. Give it once.")
            object.__setattr__(self, name, value)
