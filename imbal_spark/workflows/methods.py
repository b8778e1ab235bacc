"""The classifiers that methods stand for. A method is a name such as "smote", a sampler, or a classifier."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.comparison import BASELINE
from imbal_spark.models.base import Classifier
from imbal_spark.models.names import METHODS, make_classifier
from imbal_spark.models.resampled import ResampledClassifier
from imbal_spark.samplers.base import BaseSampler

DEFAULT_METHODS = (
    "class-weight",
    "random-under",
    "smote",
    "easy-ensemble",
    "balance-cascade",
    "self-paced",
    "balanced-bagging",
)

_FEATURE_SETTINGS = ("feature_cols", "exclude_cols", "categorical_cols")

_ROW_SETTINGS = ("label_col", "pos_label", "id_col", "group_col", "time_col", "weight_col", "detect_copies")
"""They say what the rows are, and so decide the folds. All methods of a comparison must agree on them."""

SHARED_SETTINGS = (*_ROW_SETTINGS, *_FEATURE_SETTINGS, "estimator", "random_state")
"""What `compare` passes on to every method that has no value of its own."""

_THRESHOLD_COSTS = ("cost_fp", "cost_fn")
"""Classifiers take these too, but in a workflow they belong to the rule that picks the threshold."""


def named_classifier(method: str, values: Mapping[str, Any]) -> Classifier:
    """Build the classifier of that name from a workflow's settings."""
    if method not in METHODS:
        raise ParameterError(f"There is no method {quote(method)}. {did_you_mean(method, list(METHODS))}")
    return make_classifier(method, {name: value for name, value in values.items() if name not in _THRESHOLD_COSTS})


def classifiers_to_compare(methods: Any, values: Mapping[str, Any]) -> dict[str, Classifier]:
    """Return the baseline and then each of `methods` as a classifier, by name. `values` has the shared settings."""
    baseline = ResampledClassifier(**{name: values[name] for name in SHARED_SETTINGS})
    classifiers: dict[str, Classifier] = {BASELINE: baseline}
    for name, method in _with_names(methods):
        if name in classifiers:
            raise ParameterError(f"Two methods are called {quote(name)}. Give methods as a dict with other names.")
        classifiers[name] = _as_classifier(name, method, baseline)
    if len(classifiers) == 1:
        raise ParameterError("methods is empty. Name at least one to compare with the baseline.")
    return classifiers


def feature_settings(classifier: Classifier) -> tuple[tuple[str, Any], ...]:
    """The name and value of each setting that chooses features. Classifiers that agree in them get the same."""
    return tuple((setting, getattr(classifier, setting)) for setting in _FEATURE_SETTINGS)


def _with_names(methods: Any) -> list[tuple[str, Any]]:
    """Pair each method with its name. `methods` is a dict, a list, or one method."""
    if isinstance(methods, Mapping):
        return [(str(name or _default_name(method)), method) for name, method in methods.items()]
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        methods = [methods]
    # The baseline always runs, so listing it adds nothing.
    return [(_default_name(method), method) for method in methods if method != BASELINE]


def _default_name(method: Any) -> str:
    return method if isinstance(method, str) else type(method).__name__


def _as_classifier(name: str, method: Any, baseline: Classifier) -> Classifier:
    """Return the method as a classifier, which takes the baseline's settings unless it has its own."""
    shared = _non_default_settings(baseline)
    if isinstance(method, str):
        return named_classifier(method, shared)
    if isinstance(method, BaseSampler | list | tuple):
        return ResampledClassifier(sampler=method, **shared)
    if not isinstance(method, Classifier):
        raise ParameterError(f"{method!r} is no method. Give a name, a sampler or a classifier of imbal_spark.")

    own_settings = _non_default_settings(method)
    for setting in _ROW_SETTINGS:
        if setting in own_settings and own_settings[setting] != getattr(baseline, setting):
            raise ParameterError(f"{name} has its own {setting}, but all methods need the same. Pass it to compare.")
    return replace(method, **(shared | own_settings))


def _non_default_settings(classifier: Classifier) -> dict[str, Any]:
    """The settings that count as given. One that has its default value is taken to be left open."""
    values = classifier.get_params(deep=False)
    return {field.name: values[field.name] for field in fields(classifier) if values[field.name] != field.default}
