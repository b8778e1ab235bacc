"""Imbalanced learning on Apache Spark.

Names load on first use, so executors and `imbal-spark --help` import only what they need.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from imbal_spark.errors import (
    DataError,
    ImbalSparkError,
    MissingSparkError,
    ParameterError,
    StorageError,
    UnstableInputError,
)

if TYPE_CHECKING:
    from imbal_spark._spark.pinning.scratch_folders import scratch
    from imbal_spark.counts import ClassCounts, class_counts
    from imbal_spark.datasets.classification import make_classification
    from imbal_spark.metrics.comparison import Comparison
    from imbal_spark.metrics.evaluate import evaluate
    from imbal_spark.metrics.evaluation import Evaluation
    from imbal_spark.metrics.multiclass import MulticlassEvaluation
    from imbal_spark.metrics.operating_point import OperatingPoint
    from imbal_spark.metrics.predictions import ClassificationReport, classification_report
    from imbal_spark.metrics.prior import correct_prior, prior_threshold
    from imbal_spark.metrics.threshold import ThresholdRule
    from imbal_spark.metrics.top_k import TopK
    from imbal_spark.ml.pipeline import make_pipeline
    from imbal_spark.models.balance_cascade import BalanceCascadeClassifier
    from imbal_spark.models.balanced_bagging import BalancedBaggingClassifier
    from imbal_spark.models.balanced_forest import BalancedRandomForestClassifier
    from imbal_spark.models.drift import Drift
    from imbal_spark.models.easy_ensemble import EasyEnsembleClassifier
    from imbal_spark.models.local import LocalModel, load_local_model
    from imbal_spark.models.model import Model, load_model
    from imbal_spark.models.resampled import ResampledClassifier
    from imbal_spark.models.rusboost import RUSBoostClassifier
    from imbal_spark.models.self_paced import SelfPacedEnsembleClassifier
    from imbal_spark.report.comparison import ComparisonReport
    from imbal_spark.report.page import Report
    from imbal_spark.samplers.class_weighter import ClassWeighter
    from imbal_spark.samplers.compose.smote_enn import SMOTEENN
    from imbal_spark.samplers.compose.smote_tomek import SMOTETomek
    from imbal_spark.samplers.over.adasyn import ADASYN
    from imbal_spark.samplers.over.borderline import BorderlineSMOTE
    from imbal_spark.samplers.over.kmeans_smote import KMeansSMOTE
    from imbal_spark.samplers.over.random_over import RandomOverSampler
    from imbal_spark.samplers.over.smote import SMOTE, SMOTENC
    from imbal_spark.samplers.over.smoten import SMOTEN
    from imbal_spark.samplers.over.svm_smote import SVMSMOTE
    from imbal_spark.samplers.request import SamplingPlan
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
    from imbal_spark.split import add_fold_column, time_series_split, train_test_split
    from imbal_spark.workflows.compare import compare
    from imbal_spark.workflows.results import TrainingResult
    from imbal_spark.workflows.train import train

__version__ = "0.3.0"

_MODULES = {
    "compare": "workflows.compare",
    "train": "workflows.train",
    "TrainingResult": "workflows.results",
    "Drift": "models.drift",
    "LocalModel": "models.local",
    "load_local_model": "models.local",
    "make_pipeline": "ml.pipeline",
    "Comparison": "metrics.comparison",
    "ComparisonReport": "report.comparison",
    "Model": "models.model",
    "load_model": "models.model",
    "EasyEnsembleClassifier": "models.easy_ensemble",
    "BalanceCascadeClassifier": "models.balance_cascade",
    "SelfPacedEnsembleClassifier": "models.self_paced",
    "RUSBoostClassifier": "models.rusboost",
    "ResampledClassifier": "models.resampled",
    "ClassWeighter": "samplers.class_weighter",
    "scratch": "_spark.pinning.scratch_folders",
    "Report": "report.page",
    "ClassCounts": "counts",
    "class_counts": "counts",
    "make_classification": "datasets.classification",
    "Evaluation": "metrics.evaluation",
    "evaluate": "metrics.evaluate",
    "MulticlassEvaluation": "metrics.multiclass",
    "HardNegativeSampler": "samplers.under.hard_negative",
    "BalancedBaggingClassifier": "models.balanced_bagging",
    "BalancedRandomForestClassifier": "models.balanced_forest",
    "OperatingPoint": "metrics.operating_point",
    "ClassificationReport": "metrics.predictions",
    "classification_report": "metrics.predictions",
    "ThresholdRule": "metrics.threshold",
    "correct_prior": "metrics.prior",
    "prior_threshold": "metrics.prior",
    "SamplingPlan": "samplers.request",
    "EasyEnsembleSampler": "samplers.under.easy_ensemble",
    "RandomOverSampler": "samplers.over.random_over",
    "RandomUnderSampler": "samplers.under.random_under",
    "SMOTE": "samplers.over.smote",
    "SMOTEN": "samplers.over.smoten",
    "SMOTENC": "samplers.over.smote",
    "BorderlineSMOTE": "samplers.over.borderline",
    "SVMSMOTE": "samplers.over.svm_smote",
    "KMeansSMOTE": "samplers.over.kmeans_smote",
    "ADASYN": "samplers.over.adasyn",
    "TomekLinks": "samplers.under.tomek_links",
    "EditedNearestNeighbours": "samplers.under.edited",
    "RepeatedEditedNearestNeighbours": "samplers.under.repeated_edited",
    "AllKNN": "samplers.under.all_knn",
    "NeighbourhoodCleaningRule": "samplers.under.neighborhood_cleaning",
    "CondensedNearestNeighbour": "samplers.under.condensed",
    "OneSidedSelection": "samplers.under.one_sided",
    "NearMiss": "samplers.under.near_miss",
    "InstanceHardnessThreshold": "samplers.under.instance_hardness",
    "ClusterCentroids": "samplers.under.cluster_centroids",
    "SMOTETomek": "samplers.compose.smote_tomek",
    "SMOTEENN": "samplers.compose.smote_enn",
    "TopK": "metrics.top_k",
    "time_series_split": "split",
    "add_fold_column": "split",
    "train_test_split": "split",
}

__all__ = [
    "ADASYN",
    "SMOTE",
    "SMOTEENN",
    "SMOTEN",
    "SMOTENC",
    "SVMSMOTE",
    "AllKNN",
    "BalanceCascadeClassifier",
    "BalancedBaggingClassifier",
    "BalancedRandomForestClassifier",
    "BorderlineSMOTE",
    "ClassCounts",
    "ClassWeighter",
    "ClassificationReport",
    "ClusterCentroids",
    "Comparison",
    "ComparisonReport",
    "CondensedNearestNeighbour",
    "DataError",
    "Drift",
    "EasyEnsembleClassifier",
    "EasyEnsembleSampler",
    "EditedNearestNeighbours",
    "Evaluation",
    "HardNegativeSampler",
    "ImbalSparkError",
    "InstanceHardnessThreshold",
    "KMeansSMOTE",
    "LocalModel",
    "MissingSparkError",
    "Model",
    "MulticlassEvaluation",
    "NearMiss",
    "NeighbourhoodCleaningRule",
    "OneSidedSelection",
    "OperatingPoint",
    "ParameterError",
    "RUSBoostClassifier",
    "RandomOverSampler",
    "RandomUnderSampler",
    "RepeatedEditedNearestNeighbours",
    "Report",
    "ResampledClassifier",
    "SMOTETomek",
    "SamplingPlan",
    "SelfPacedEnsembleClassifier",
    "StorageError",
    "ThresholdRule",
    "TomekLinks",
    "TopK",
    "TrainingResult",
    "UnstableInputError",
    "add_fold_column",
    "class_counts",
    "classification_report",
    "compare",
    "correct_prior",
    "evaluate",
    "load_local_model",
    "load_model",
    "make_classification",
    "make_pipeline",
    "prior_threshold",
    "scratch",
    "time_series_split",
    "train",
    "train_test_split",
]


def _require_spark() -> None:
    if find_spec("pyspark") is None:
        raise MissingSparkError(
            'pyspark is not installed. Install this package with its "spark" extra (pip install ".[spark]" in '
            "a checkout), or run it where Spark provides pyspark: under spark-submit or on Databricks."
        )


def __getattr__(name: str) -> Any:
    if name in ("ml", "mlflow"):
        return import_module(f"{__name__}.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _MODULES[name] != "models.local":
        _require_spark()
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
