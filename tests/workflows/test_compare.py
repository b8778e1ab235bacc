import dataclasses
import inspect
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import imbal_spark as im
from imbal_spark._learning.training import FOLD
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.workflows.cross_validation import FoldSettings
from imbal_spark.workflows.methods import SHARED_SETTINGS, classifiers_to_compare


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_methods_share_the_folds_and_are_resampled_inside_them(spark, stored):
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(2400, 3)), columns=list("abc"))
    label = (values.index % 8 == 0).astype(int)
    df = stored(spark.createDataFrame(values.assign(hint=values.a + label, label=label)).coalesce(1))
    methods = {
        "copies of noise": im.ResampledClassifier(
            sampler=im.RandomOverSampler(), estimator=DecisionTreeClassifier(), feature_cols=["b", "c"]
        ),
        "too small": im.RandomUnderSampler(strata=["label"], label_col="other", sampling_strategy={1: 0}),
    }
    result = im.compare(df, methods=methods, n_splits=3, estimator=GaussianNB())
    assert result.summary().loc["copies of noise", ("roc_auc", "mean")] == pytest.approx(0.5, abs=0.04)
    assert list(result.failures) == ["too small"]
    assert result.verdict.startswith("No method beats the baseline")

    rows = im.add_fold_column(df, n_splits=3, fold_col=FOLD).toPandas()
    features = [*"abc", "hint"]
    for record in result.folds.query("method == 'none'").itertuples():
        test, tuning, train = (rows[rows[FOLD] == (record.fold + step) % 3] for step in range(3))
        model = GaussianNB().fit(train[features], train.label)
        score = model.predict_proba(test[features])[:, 1]
        tuning_score = model.predict_proba(tuning[features])[:, 1]
        candidates = tuning_score[tuning.label == 1]
        threshold = max(candidates, key=lambda at: metrics.f1_score(tuning.label, tuning_score >= at))
        assert record.average_precision == pytest.approx(metrics.average_precision_score(test.label, score))
        assert record.f1 == pytest.approx(metrics.f1_score(test.label, score >= threshold))


def invented_comparison(metric="f1", **gains):
    records = [
        {
            "method": name,
            "fold": fold,
            "average_precision": base + gain,
            "roc_auc": 0.9,
            metric: base + gain,
            "seconds": 1,
        }
        for name, each in {"none": [0] * 5, **gains}.items()
        for fold, (base, gain) in enumerate(zip([0.3, 0.5, 0.4, 0.6, 0.2], each, strict=True))
    ]
    rule = ThresholdRule(metric=metric, cost_fp=1 if metric == "cost" else None)
    return im.Comparison(pd.DataFrame(records), {"x": "<b>"}, rule, "<label>", 1, {0: 90, 1: 10})


def test_only_a_steady_gain_wins():
    result = invented_comparison(
        same=[0] * 5, lucky=[0.3, -0.05, 0.2, 0, 0.1], **{"<steady>": [0.02, 0.03, 0.02, 0.025, 0.02]}
    )
    assert (result.best, result.winners()) == ("<steady>", ["<steady>"])
    half_width = 2.776445 * np.std([0.3, -0.05, 0.2, 0, 0.1], ddof=1) * (1 / 5 + 1 / 3) ** 0.5
    assert list(result.gains().loc["lucky"]) == pytest.approx([0.11, 0.11 - half_width, 0.11 + half_width])
    assert json.loads(json.dumps(result.to_dict()))["average_precision"] == pytest.approx(0.423)
    page = im.ComparisonReport(result).html() + result._repr_html_()
    assert not any(text in page for text in ("<steady>", "<label>", "<b>"))


def test_no_advice_is_given_if_only_the_baseline_ran():
    assert invented_comparison().to_dict()["verdict"].startswith("Nothing was compared")
    assert "Nothing was compared" in im.ComparisonReport(invented_comparison()).html()


def test_a_lower_cost_is_a_gain():
    assert invented_comparison("cost", cheap=[-0.1] * 5).winners("cost") == ["cheap"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["smoot"]}, 'Did you mean "smote"'),
        ({"methods": [im.SMOTE(), im.SMOTE(k_neighbors=3)]}, "Two methods"),
        ({"methods": [im.EasyEnsembleClassifier(group_col="g")]}, "its own group_col"),
        ({"methods": []}, "empty"),
        ({"methods": GaussianNB()}, "is no method"),
        ({"n_split": 3}, 'Did you mean "n_splits"'),
        ({"n_splits": 2}, "at least 3"),
    ],
)
def test_bad_settings_are_refused_before_any_work(settings, message):
    with pytest.raises(im.ParameterError, match=message):
        im.compare(None, **settings)


def test_a_pandas_dataframe_is_refused():
    with pytest.raises(im.ParameterError, match="Spark DataFrame"):
        im.compare(pd.DataFrame({"x": [1, 2], "label": [0, 1]}))


def test_the_signature_has_the_declared_settings_with_their_types_and_defaults():
    declared = [field for field in dataclasses.fields(im.ResampledClassifier) if field.name in SHARED_SETTINGS]
    declared += [*dataclasses.fields(FoldSettings), *dataclasses.fields(ThresholdRule)]
    parameters = dict(inspect.signature(im.compare).parameters)
    del parameters["df"], parameters["methods"]
    shown = {name: (parameter.annotation, parameter.default) for name, parameter in parameters.items()}
    assert shown == {field.name: (field.type, field.default) for field in declared}


def test_a_method_takes_the_shared_settings_unless_it_has_its_own():
    shared = im.ResampledClassifier(label_col="y", feature_cols=["a"], random_state=7).get_params()
    methods = ["none", "smote", im.RandomUnderSampler(), im.EasyEnsembleClassifier(feature_cols=["b"], n_estimators=2)]
    classifiers = classifiers_to_compare(methods, shared | {"cost_fp": 1})
    assert list(classifiers) == ["none", "smote", "RandomUnderSampler", "EasyEnsembleClassifier"]
    assert {(each.label_col, each.random_state, each.cost_fp) for each in classifiers.values()} == {("y", 7, None)}
    assert [each.feature_cols for each in classifiers.values()] == [("a",), ("a",), ("a",), ("b",)]
    assert classifiers["smote"].sampler == (im.SMOTE(label_col="y", feature_cols=["a"], random_state=7),)
