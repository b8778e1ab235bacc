"""What all samplers and classifiers offer as scikit-learn's estimators do, and the errors of a wrong call."""

import dataclasses
import inspect
from importlib.metadata import version

import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.tree import DecisionTreeClassifier

import imbal_spark as im

METHODS = [getattr(im, name) for name in im.__all__ if hasattr(getattr(im, name), "label_col")]
METHODS = [method for method in METHODS if hasattr(method, "get_params")]


@pytest.mark.parametrize("method", METHODS)
def test_parameters_go_round_and_the_signature_shows_them_all(method):
    original = method(label_col="fraud")
    params = original.get_params(deep=False)
    assert list(params) == list(inspect.signature(method).parameters)
    assert method(**params) == clone(original) == original
    assert original.set_params(label_col="y") == method(label_col="y")
    assert original.label_col == "fraud"


def test_a_nested_grid_reaches_the_estimator_and_the_sampler_and_changes_neither():
    original = im.ResampledClassifier(estimator=DecisionTreeClassifier(max_depth=9), sampler=im.SMOTE())
    for point in ParameterGrid({"estimator__max_depth": [2, 3], "sampler__k_neighbors": [1, 4], "random_state": [5]}):
        assert original.set_params(**point).get_params().items() >= point.items()
    assert original.estimator.max_depth == 9
    assert original.sampler == (im.SMOTE(),)


def test_several_samplers_are_numbered():
    classifier = im.ResampledClassifier(sampler=[im.SMOTE(), im.RandomUnderSampler()])
    changed = classifier.set_params(sampler__0__k_neighbors=2, sampler__1__replacement=True)
    assert changed.sampler == (im.SMOTE(k_neighbors=2), im.RandomUnderSampler(replacement=True))


def test_an_estimator_and_its_parameter_can_be_set_in_one_call():
    changed = im.RUSBoostClassifier().set_params(estimator__max_depth=2, estimator=DecisionTreeClassifier())
    assert changed.estimator.max_depth == 2


def test_a_hybrid_holds_each_parameter_of_its_steps_once():
    hybrid = im.SMOTEENN(smote=im.SMOTE(k_neighbors=2), enn=im.EditedNearestNeighbours(n_neighbors=4))
    assert not isinstance(hybrid, im.SMOTE)
    assert {field.name for field in dataclasses.fields(im.SMOTE)} < set(hybrid.get_params())
    assert [value for name, value in hybrid.get_params().items() if name.endswith(("k_neighbors", "n_neighbors"))] in (
        [2, 4],
        [4, 2],
    )
    assert hybrid.set_params(n_neighbors=7, enn__standardize=True)._make_cleaner().n_neighbors == 7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: im.SMOTE(k_neighbours=3), 'SMOTE has no parameter "k_neighbours". Did you mean "k_neighbors"'),
        (lambda: im.SMOTE(0.5), r"Call it as SMOTE\(name=value, ...\)"),
        (lambda: im.SMOTE().fit_resample([[0]], [0]), r"Call it as fit_resample\(df\)"),
        (lambda: im.SMOTE().fit_resample(pd.DataFrame({"label": [0]})), "Expected a Spark DataFrame, not pandas"),
        (lambda: im.SMOTE().set_params(k_neighbours=3), 'Did you mean "k_neighbors"'),
        (lambda: im.SMOTE().set_params(k_neighbors=0), "k_neighbors must be a whole number of at least 1"),
        (lambda: im.SMOTEENN().set_params(smote__k_neighbors=3), 'Did you mean "k_neighbors"'),
        (lambda: im.RUSBoostClassifier().set_params(estimator__max_depth=3), "Set estimator too"),
    ],
)
def test_a_wrong_call_names_its_remedy(call, message):
    with pytest.raises(im.ParameterError, match=message):
        call()


def test_a_mistyped_argument_is_a_type_error_too():
    with pytest.raises(TypeError):
        im.RandomUnderSampler(seed=1)


def test_the_version_is_that_of_the_installed_package():
    assert im.__version__ == version("imbal-spark")
