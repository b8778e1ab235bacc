"""SMOTE and then cleaning (Batista, Prati and Monard, 2004)."""

from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any

from imbal_spark._utils.params import ParamType, from_settings, param
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.base import Outcome, Request
from imbal_spark.samplers.by_distance import Cleaner
from imbal_spark.samplers.over.smote import SMOTE
from imbal_spark.samplers.under.edited import EditedNearestNeighbours, EditingParams
from imbal_spark.samplers.under.tomek_links import TomekLinks

_SHARED = ("label_col", "skip_classes", "strata", "id_col", "random_state", "categorical_cols", "standardize")


def _a(kind: type) -> ParamType:
    return ParamType(f"imbal_spark's {kind.__name__}", lambda value: type(value) is kind, parse=None)


def _given(sampler: Any) -> dict[str, Any]:
    return {
        each.name: getattr(sampler, each.name)
        for each in fields(sampler)
        if getattr(sampler, each.name) != each.default
    }


@dataclass(frozen=True, kw_only=True)
class _Hybrid(SMOTE):
    smote: SMOTE | None = param(None, _a(SMOTE), "a SMOTE whose settings to take")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._take(_given(self.smote) if self.smote else {}, "smote")
        object.__setattr__(self, "smote", None)

    def _take(self, settings: dict[str, Any], source: str) -> None:
        own = _given(self)
        for name, value in settings.items():
            if own.get(name, value) != value:
                raise ParameterError(f"{name} is given both in {source} and beside it. Give it once.")
            object.__setattr__(self, name, value)

    @property
    def _counts_tell_the_plan(self) -> bool:
        return False

    @abstractmethod
    def _cleaner(self) -> Cleaner: ...

    def _resample(self, request: Request) -> Outcome:
        features = self._features(request)
        shared: dict[str, Any] = {name: getattr(self, name) for name in _SHARED}
        shared["feature_cols"] = [each.field.name for each in features]
        cleaner = replace(self._cleaner(), **shared | _given(self._cleaner()))
        rows, plan = cleaner.resample(self._grown(request, features))
        return Outcome(rows, plan.after)


@dataclass(frozen=True, kw_only=True)
class SMOTETomek(_Hybrid):
    """SMOTE, and then drop both ends of each Tomek link. With balanced classes that search is quadratic in all rows."""

    tomek: TomekLinks | None = param(None, _a(TomekLinks), "the cleaning; by default of all classes")

    def _cleaner(self) -> Cleaner:
        return self.tomek or TomekLinks(sampling_strategy="all")


@dataclass(frozen=True, kw_only=True)
class SMOTEENN(EditingParams, _Hybrid):
    """SMOTE, and then edit all classes by their nearest neighbours. That search is quadratic in all rows."""

    enn: EditedNearestNeighbours | None = param(
        None, _a(EditedNearestNeighbours), "the cleaning; by default of all classes"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.enn:
            self._take(_given(from_settings(EditingParams, vars(self.enn))), "enn")
            object.__setattr__(self, "enn", replace(self.enn, **vars(EditingParams())))

    def _cleaner(self) -> Cleaner:
        cleaner = self.enn or EditedNearestNeighbours(sampling_strategy="all")
        return replace(cleaner, n_neighbors=self.n_neighbors, kind_sel=self.kind_sel)
