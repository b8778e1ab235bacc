"""How a job's settings become its methods."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml
from sklearn.utils import all_estimators

from imbal_spark._utils.params import TEXT, JobValues, Params, ParamType, from_settings, param
from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import ParameterError
from imbal_spark.models.base import Classifier
from imbal_spark.models.easy_ensemble import EasyEnsembleClassifier
from imbal_spark.models.names import METHODS, make_classifier

METHOD_PARAMS = (EasyEnsembleClassifier, *(each for classes in METHODS.values() for each in classes))


def _typed(text: Any) -> Any:
    """scikit-learn's settings have no declared kinds, so YAML's typing serves, with 1e-3 as a number too."""
    if not isinstance(text, str):
        return (
            {key: _typed(value) for key, value in text.items()} if isinstance(text, dict) else list(map(_typed, text))
        )
    value = None if text == "None" else yaml.safe_load(text)
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


@dataclass(frozen=True, kw_only=True)
class EstimatorSettings(Params):
    estimator: str | None = param(None, TEXT, "the members: a scikit-learn classifier, such as RandomForestClassifier")
    estimator_params: Mapping[str, Any] | None = param(
        None,
        ParamType("a dict", lambda value: isinstance(value, dict), parse=_typed),
        "its settings, such as {max_depth: 3}",
    )

    def build(self) -> Any:
        if self.estimator is None:
            if self.estimator_params:
                raise ParameterError("estimator_params needs --estimator, such as HistGradientBoostingClassifier.")
            return None
        known = dict(all_estimators("classifier"))
        if self.estimator not in known:
            hint = did_you_mean(self.estimator, list(known))
            raise ParameterError(f"scikit-learn has no classifier {quote(self.estimator)}. {hint}")
        try:
            return known[self.estimator](**self.estimator_params or {})
        except TypeError as error:
            raise ParameterError(f"{error}. Check estimator_params.") from error


def build_classifier(method: str, values: JobValues) -> Classifier:
    # The costs are the threshold rule's.
    given = {name: value for name, value in values.items() if name not in ("cost_fp", "cost_fn")}
    return make_classifier(method, given | {"estimator": from_settings(EstimatorSettings, values).build()})
