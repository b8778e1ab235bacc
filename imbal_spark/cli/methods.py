"""The settings of the methods that train and compare run, and the scikit-learn estimator that a job names."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import yaml
from sklearn.utils import all_estimators

from imbal_spark._learning.boosters import LIBRARY_OF_CLASSIFIER, import_library
from imbal_spark._utils.params import TEXT, JobValues, Params, ParamType, from_settings, param
from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import ParameterError
from imbal_spark.models.easy_ensemble import EasyEnsembleClassifier
from imbal_spark.models.names import METHODS

METHOD_PARAMS = (EasyEnsembleClassifier, *chain.from_iterable(METHODS.values()))
"""The classes that declare the methods' settings. Where several declare a name, `--help` shows the first one's text."""


def _infer_types(text: Any) -> Any:
    """Turn text into numbers, booleans and None, also inside dicts and lists.

    scikit-learn's settings have no declared types, so YAML's own typing serves.
    """
    if isinstance(text, dict):
        return {key: _infer_types(value) for key, value in text.items()}
    if not isinstance(text, str):
        return [_infer_types(item) for item in text]
    if text == "None":
        return None
    value = yaml.safe_load(text)
    if not isinstance(value, str):
        return value
    try:
        return float(value)  # YAML takes 1e-3 for text.
    except ValueError:
        return value


_ESTIMATOR_PARAMS = ParamType("a dict", lambda value: isinstance(value, dict), parse=_infer_types)


@dataclass(frozen=True, kw_only=True)
class EstimatorSettings(Params):
    """A scikit-learn classifier as text can give it: by its class name and its settings."""

    estimator: str | None = param(None, TEXT, "the members: a scikit-learn classifier, LGBMClassifier or XGBClassifier")
    estimator_params: Mapping[str, Any] | None = param(None, _ESTIMATOR_PARAMS, "its settings, such as {max_depth: 3}")

    def build(self) -> Any:
        """Return the estimator, or None if none is named."""
        if self.estimator is None:
            if self.estimator_params:
                raise ParameterError("estimator_params needs --estimator, such as HistGradientBoostingClassifier.")
            return None
        classes = dict(all_estimators("classifier"))
        if library := LIBRARY_OF_CLASSIFIER.get(self.estimator):
            classes[self.estimator] = getattr(import_library(library), self.estimator)
        if self.estimator not in classes:
            hint = did_you_mean(self.estimator, [*classes, *LIBRARY_OF_CLASSIFIER])
            raise ParameterError(f"scikit-learn has no classifier {quote(self.estimator)}. {hint}")
        try:
            return classes[self.estimator](**(self.estimator_params or {}))
        except TypeError as error:
            raise ParameterError(f"{error}. Check estimator_params.") from error


def with_estimator_built(values: JobValues) -> JobValues:
    """Return the settings as the library takes them, with an estimator in place of its name."""
    return values | {"estimator": from_settings(EstimatorSettings, values).build()}
