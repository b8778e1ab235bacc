"""The samplers by the names that `compare` and the jobs take."""

from imbal_spark.samplers.base import BaseSampler
from imbal_spark.samplers.class_weighter import ClassWeighter
from imbal_spark.samplers.easy_ensemble import EasyEnsembleSampler
from imbal_spark.samplers.random_over import RandomOverSampler
from imbal_spark.samplers.random_under import RandomUnderSampler
from imbal_spark.samplers.smote import SMOTE

SAMPLERS: dict[str, type[BaseSampler]] = {
    "random-under": RandomUnderSampler,
    "random-over": RandomOverSampler,
    "easy-ensemble": EasyEnsembleSampler,
    "smote": SMOTE,
    "class-weight": ClassWeighter,
}
