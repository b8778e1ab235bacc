"""The samplers by the names that `compare` and the jobs take."""

from imbal_spark.samplers.base import BaseSampler
from imbal_spark.samplers.class_weighter import ClassWeighter
from imbal_spark.samplers.compose.smote_enn import SMOTEENN
from imbal_spark.samplers.compose.smote_tomek import SMOTETomek
from imbal_spark.samplers.over.adasyn import ADASYN
from imbal_spark.samplers.over.borderline import BorderlineSMOTE
from imbal_spark.samplers.over.random_over import RandomOverSampler
from imbal_spark.samplers.over.smote import SMOTE
from imbal_spark.samplers.over.smoten import SMOTEN
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler
from imbal_spark.samplers.under.edited import EditedNearestNeighbours
from imbal_spark.samplers.under.hard_negative import HardNegativeSampler
from imbal_spark.samplers.under.near_miss import NearMiss
from imbal_spark.samplers.under.random_under import RandomUnderSampler
from imbal_spark.samplers.under.tomek_links import TomekLinks

SAMPLERS: dict[str, type[BaseSampler]] = {
    "random-under": RandomUnderSampler,
    "hard-negative": HardNegativeSampler,
    "random-over": RandomOverSampler,
    "easy-ensemble": EasyEnsembleSampler,
    "smote": SMOTE,
    "smoten": SMOTEN,
    "borderline-smote": BorderlineSMOTE,
    "adasyn": ADASYN,
    "tomek-links": TomekLinks,
    "enn": EditedNearestNeighbours,
    "near-miss": NearMiss,
    "smote-tomek": SMOTETomek,
    "smote-enn": SMOTEENN,
    "class-weight": ClassWeighter,
}
