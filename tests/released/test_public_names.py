"""Every name that the manual of a release has shown still exists. A name leaves only with a changelog entry."""

import dataclasses
import inspect
from importlib import import_module

import pytest

import imbal_spark as im

SAMPLER = "label_col sampling_strategy skip_classes strata id_col random_state"
FEATURES = "feature_cols exclude_cols categorical_cols weight_col"
BY_DISTANCE = f"{SAMPLER} {FEATURES} standardize"
SMOTE = f"{BY_DISTANCE} provenance k_neighbors neighbors"
CLASSIFIER = f"{FEATURES} label_col pos_label estimator id_col group_col detect_copies cost_fp cost_fn random_state"

SAMPLERS = {
    "RandomUnderSampler": f"{SAMPLER} replacement",
    "RandomOverSampler": f"{SAMPLER} {FEATURES} shrinkage",
    "EasyEnsembleSampler": f"{SAMPLER} n_subsets replacement subset_col",
    "SMOTE": SMOTE,
    "BorderlineSMOTE": f"{BY_DISTANCE} provenance k_neighbors m_neighbors kind",
    "ADASYN": f"{BY_DISTANCE} provenance n_neighbors",
    "TomekLinks": BY_DISTANCE,
    "EditedNearestNeighbours": f"{BY_DISTANCE} n_neighbors kind_sel",
    "NearMiss": f"{BY_DISTANCE} version n_neighbors n_neighbors_ver3",
    "SMOTETomek": f"{SMOTE} smote tomek",
    "SMOTEENN": f"{SMOTE} smote enn n_neighbors kind_sel",
    "ClassWeighter": "label_col class_weight cost_matrix weight_col output_col",
}
CLASSIFIERS = {
    "SelfPacedEnsembleClassifier": f"{CLASSIFIER} n_estimators k_bins",
    "BalanceCascadeClassifier": f"{CLASSIFIER} n_estimators",
    "EasyEnsembleClassifier": f"{CLASSIFIER} n_estimators sampling_strategy replacement voting",
    "RUSBoostClassifier": f"{CLASSIFIER} n_estimators learning_rate",
    "ResampledClassifier": f"{CLASSIFIER} sampler",
}
FUNCTIONS = {
    "add_fold_column": "df label_col n_splits fold_col group_col strata id_col random_state",
    "class_counts": "df label_col",
    "classification_report": "df label_col prediction_col weight_col",
    "compare": "df label_col methods",
    "correct_prior": "df priors_from original_prior resampled_prior score_col label_col pos_label output_col",
    "evaluate": "df label_col score_col pos_label weight_col amount_col",
    "load_model": "spark path allow_pickle",
    "make_classification": "spark n_samples n_features weights random_state",
    "prior_threshold": "df label_col pos_label",
    "scratch": "path",
    "train_test_split": "df label_col test_size time_col group_col strata id_col random_state",
    "Report": "result threshold model tuning",
}
RESULTS = {
    "ClassCounts": "counts unlabelled imbalance_ratio",
    "ClassificationReport": "confusion_matrix per_class macro weighted accuracy balanced_accuracy mcc",
    "Comparison": "folds summary gains winners best verdict failures plot",
    "ComparisonReport": "html save",
    "Evaluation": "roc_curve pr_curve at best_threshold plot",
    "Model": "transform threshold with_threshold summary save check_feed feature_cols pos_label",
    "OperatingPoint": (
        "threshold tp fp fn tn alerts alert_rate accuracy precision recall f1 fbeta specificity false_positive_rate "
        "balanced_accuracy g_mean mcc amount_caught amount_missed total_alerts total_alert_rate"
    ),
    "Report": "html save",
    "SamplingPlan": "before after",
}
ERRORS = ["ParameterError", "DataError", "StorageError", "UnstableInputError", "MissingSparkError"]
IMPORTED = [
    "imbal_spark.ml.Evaluator",
    "imbal_spark.ml.Pipeline",
    "imbal_spark.ml.as_stage",
    "imbal_spark.cli.main.main",  # users copy the scripts in jobs/
]


def missing(names, present):
    return set(names.split()) - set(present)


def members(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return [*dir(kind), *(field.name for field in fields)]


def test_the_package_exports_the_same_names():
    assert {*SAMPLERS, *CLASSIFIERS, *FUNCTIONS, *RESULTS, *ERRORS, "ImbalSparkError"} <= set(im.__all__)


@pytest.mark.parametrize("path", IMPORTED)
def test_a_dotted_path_still_imports(path):
    module, _, name = path.rpartition(".")
    assert callable(getattr(import_module(module), name))


@pytest.mark.parametrize("name", SAMPLERS | CLASSIFIERS | FUNCTIONS)
def test_a_call_takes_the_same_keywords(name):
    keywords = (SAMPLERS | CLASSIFIERS | FUNCTIONS)[name]
    assert not missing(keywords, inspect.signature(getattr(im, name)).parameters)


@pytest.mark.parametrize("name", SAMPLERS | CLASSIFIERS)
def test_a_method_keeps_its_calls_and_its_stage_has_a_param_for_each_keyword(name):
    method = getattr(im, name)()
    stage = im.ml.as_stage(method)
    assert not missing("fit_resample plan resample" if name in SAMPLERS else "fit", dir(method))
    assert not missing((SAMPLERS | CLASSIFIERS)[name], [each.name for each in stage.params])


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_keeps_its_methods_and_attributes(name):
    assert not missing(RESULTS[name], members(getattr(im, name)))


def test_an_evaluation_keeps_the_figures_that_only_an_instance_has(spark):
    result = im.evaluate(spark.range(4).selectExpr("int(id = 3) AS label", "id / 4 AS probability"))
    assert not missing("roc_auc average_precision base_rate brier_score", dir(result))
    assert result.plot("pr").svg.startswith("<svg")


def test_the_evaluator_keeps_its_params():
    names = (
        "metric threshold prediction_col label_col score_col pos_label weight_col amount_col beta "
        "min_recall min_precision max_alert_rate max_alerts cost_fp cost_fn cost_alert"
    )
    assert not missing(names, [each.name for each in im.ml.Evaluator().params])


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_is_caught_by_the_same_classes(name):
    kind = getattr(im, name)
    assert issubclass(kind, im.ImbalSparkError)
    assert issubclass(kind, ValueError) == (name in ("ParameterError", "DataError"))
