import json

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import imbal_spark as im
from imbal_spark.workflows.setup import TrainingSetup
from imbal_spark.workflows.train import train


def test_training_returns_a_model_at_the_threshold_of_the_validation_rows(spark, stored):
    df = stored(im.make_classification(spark, 1000, n_features=3, weights=[0.9], class_sep=2))
    costs = {"metric": "cost", "cost_fp": 1, "cost_fn": 10}
    setup = TrainingSetup.from_values({"method": "none", "estimator": LogisticRegression(), "id_col": "id", **costs})
    result = train(df, setup)

    assert [part.counts[1] for part in result.split_counts.values()] == [60, 20, 20]
    assert result.model.threshold == result.measured.validation_point.threshold == result.measured.test_point.threshold
    assert result.measured.test_point.cost == result.measured.test_point.fp + 10 * result.measured.test_point.fn
    assert json.loads(json.dumps(result.to_dict()))["roc_auc"] == result.measured.test.roc_auc
    assert "none with 1 member, on the test rows" in str(result)
    assert result.report.tuning is result.measured.validation


@pytest.mark.parametrize(("named", "expected"), [([], ["x"]), (["t"], ["t"])])
def test_the_time_of_a_split_is_a_feature_only_if_it_is_named_as_one(spark, named, expected):
    df = spark.range(20).selectExpr("id AS t", "sin(id) AS x", "id % 2 AS label")
    classifier = TrainingSetup.from_values({"time_col": "t", "feature_cols": named}).classifier
    assert [feature.field.name for feature in classifier.check(df).features] == expected


def test_a_pandas_dataframe_is_refused():
    with pytest.raises(im.ParameterError, match="Spark DataFrame"):
        train(pd.DataFrame({"x": [1, 2], "label": [0, 1]}), TrainingSetup.from_values({}))
