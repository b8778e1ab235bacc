"""The classifiers by the names that `compare` and the jobs take."""

from collections.abc import Mapping
from typing import Any

from imbal_spark._utils.params import Params, from_settings
from imbal_spark.models.balance_cascade import BalanceCascadeClassifier
from imbal_spark.models.balanced_bagging import BalancedBaggingClassifier
from imbal_spark.models.balanced_forest import BalancedRandomForestClassifier
from imbal_spark.models.base import Classifier
from imbal_spark.models.easy_ensemble import EasyEnsembleClassifier
from imbal_spark.models.resampled import ResampledClassifier
from imbal_spark.models.rusboost import RUSBoostClassifier
from imbal_spark.models.self_paced import SelfPacedEnsembleClassifier
from imbal_spark.samplers.names import SAMPLERS

_ENSEMBLES: dict[str, type[Classifier]] = {
    "balanced-bagging": BalancedBaggingClassifier,
    "balanced-random-forest": BalancedRandomForestClassifier,
    "self-paced": SelfPacedEnsembleClassifier,
    "balance-cascade": BalanceCascadeClassifier,
    "rusboost": RUSBoostClassifier,
    "easy-ensemble": EasyEnsembleClassifier,
}

METHODS: dict[str, tuple[type[Params], ...]] = {
    **{name: (classifier,) for name, classifier in _ENSEMBLES.items()},
    "none": (ResampledClassifier,),
    **{name: (ResampledClassifier, sampler) for name, sampler in SAMPLERS.items() if name not in _ENSEMBLES},
}
"""For each name, the class of its classifier, followed by that of its sampler if it has one."""


def make_classifier(method: str, values: Mapping[str, Any]) -> Classifier:
    """Build the named method. The classifier and its sampler each take those of `values` that they declare."""
    classifier_class, *sampler_classes = METHODS[method]
    sampler_values = {name: value for name, value in values.items() if name != "estimator"}  # It is no pilot.
    samplers = [from_settings(sampler_class, sampler_values) for sampler_class in sampler_classes]
    classifier = from_settings(classifier_class, {**values, "sampler": samplers or values.get("sampler", ())})
    assert isinstance(classifier, Classifier)
    return classifier
