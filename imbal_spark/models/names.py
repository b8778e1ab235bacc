"""The classifiers by the names that `compare` and the jobs take."""

from collections.abc import Mapping
from typing import Any

from imbal_spark._utils.params import Params, from_settings
from imbal_spark.models.base import Classifier
from imbal_spark.models.easy_ensemble import EasyEnsembleClassifier
from imbal_spark.models.resampled import ResampledClassifier
from imbal_spark.models.sequential import BalanceCascadeClassifier, RUSBoostClassifier, SelfPacedEnsembleClassifier
from imbal_spark.samplers.names import SAMPLERS

_ENSEMBLES: dict[str, type[Classifier]] = {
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


def make_classifier(method: str, values: Mapping[str, Any]) -> Classifier:
    """It and its sampler each take those of `values` that they have."""
    kind, *samplers = METHODS[method]
    classifier = from_settings(kind, {**values, "sampler": [from_settings(each, values) for each in samplers]})
    assert isinstance(classifier, Classifier)
    return classifier
