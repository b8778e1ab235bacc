"""The samplers by the names that `compare` and the jobs take."""

from imbal_spark.samplers.base import BaseSampler
from imbal_spark.samplers.class_weighter import ClassWeighter
from imbal_spark.samplers.compose.smote_enn import SMOTEENN
from imbal_spark.samplers.compose.smote_tomek import SMOTETomek
from imbal_spark.samplers.over.adasyn import ADASYN
from imbal_spark.samplers.over.borderline import BorderlineSMOTE
from imbal_spark.samplers.over.kmeans_smote import KMeansSMOTE
from imbal_spark.samplers.over.random_over import RandomOverSampler
from imbal_spark.samplers.over.smote import SMOTE
from imbal_spark.samplers.over.smoten import SMOTEN
from imbal_spark.samplers.over.svm_smote import SVMSMOTE
from imbal_spark.samplers.under.all_knn import AllKNN
from imbal_spark.samplers.under.cluster_centroids import ClusterCentroids
from imbal_spark.samplers.under.condensed import CondensedNearestNeighbour
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler
from imbal_spark.samplers.under.edited import EditedNearestNeighbours
from imbal_spark.samplers.under.hard_negative import HardNegativeSampler
from imbal_spark.samplers.under.instance_hardness import InstanceHardnessThreshold
from imbal_spark.samplers.under.near_miss import NearMiss
from imbal_spark.samplers.under.neighborhood_cleaning import NeighbourhoodCleaningRule
from imbal_spark.samplers.under.one_sided import OneSidedSelection
from imbal_spark.samplers.under.random_under import RandomUnderSampler
from imbal_spark.samplers.under.repeated_edited import RepeatedEditedNearestNeighbours
from imbal_spark.samplers.under.tomek_links import TomekLinks

SAMPLERS: dict[str, type[BaseSampler]] = {
    "random-under": RandomUnderSampler,
    "hard-negative": HardNegativeSampler,
    "random-over": RandomOverSampler,
    "easy-ensemble": EasyEnsembleSampler,
    "smote": SMOTE,
    "smoten": SMOTEN,
    "borderline-smote": BorderlineSMOTE,
    "svm-smote": SVMSMOTE,
    "kmeans-smote": KMeansSMOTE,
    "adasyn": ADASYN,
    "tomek-links": TomekLinks,
    "enn": EditedNearestNeighbours,
    "repeated-enn": RepeatedEditedNearestNeighbours,
    "all-knn": AllKNN,
    "neighbourhood-cleaning": NeighbourhoodCleaningRule,
    "condensed": CondensedNearestNeighbour,
    "one-sided": OneSidedSelection,
    "near-miss": NearMiss,
    "instance-hardness": InstanceHardnessThreshold,
    "cluster-centroids": ClusterCentroids,
    "smote-tomek": SMOTETomek,
    "smote-enn": SMOTEENN,
    "class-weight": ClassWeighter,
}
