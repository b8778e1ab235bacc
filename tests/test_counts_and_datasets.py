import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import imbal_spark as im
from tests.support import bag, count_by


@pytest.mark.parametrize(
    ("values", "counts", "unlabelled"),
    [
        ("1, 1, 1, 9007199254740993, NULL", {1: 3, 2**53 + 1: 1}, 1),
        ("0D, -0D, 0D, 1D, double('nan'), NULL", {0.0: 3, 1.0: 1}, 2),
        ("1.0, 1.0, 1.0, 2.0", {1: 3, 2: 1}, 0),
        ("true, false, false, false", {False: 3, True: 1}, 0),
        ("'是', '是', '是', ' a', '', ' \\t', '\u3000', NULL", {" a": 1, "是": 3}, 4),
    ],
)
def test_classes_are_counted_apart_from_missing_labels(spark, values, counts, unlabelled):
    result = im.class_counts(spark.sql(f"SELECT explode(array({values})) AS `a.b`"), "a.b")
    assert (repr(result.counts), result.unlabelled, result.imbalance_ratio) == (repr(counts), unlabelled, 3)


@pytest.mark.parametrize(
    ("label", "message"),
    [("id", "more than 10,000"), ("id / 7", "no class label"), ("array(id)", "has the type array")],
)
def test_a_column_that_holds_no_classes_is_refused(spark, label, message):
    with pytest.raises(im.DataError, match=message):
        im.class_counts(spark.range(20_000).selectExpr(f"{label} AS label"))


@pytest.mark.parametrize("function", [im.class_counts, im.train_test_split, im.add_fold_column])
def test_a_pandas_frame_is_refused(function):
    with pytest.raises(im.ParameterError, match="Spark DataFrame"):
        function(pd.DataFrame({"label": [1]}))


def test_generating_data_without_a_session_is_refused():
    with pytest.raises(im.ParameterError, match="needs a SparkSession"):
        im.make_classification(1000)
    with pytest.raises(im.ParameterError, match=r"make_classification\(spark, n_samples"):
        im.make_classification(n_samples=1000)


@pytest.mark.parametrize("weights", [0.9, None, [], [0.9, 0.2], ["a"]])
def test_weights_that_are_not_shares_are_refused(spark, weights):
    with pytest.raises(im.ParameterError, match="weights must be"):
        im.make_classification(spark, weights=weights)


def test_generated_data_has_exact_shares_and_unique_ids_across_blocks(spark):
    df = im.make_classification(spark, 60_001, weights=[0.9, 0.07])
    assert count_by(df, "label") == {0: 54_001, 1: 4200, 2: 1800}
    assert df.selectExpr("count(DISTINCT id)", "max(id)").collect()[0] == (60_001, 60_000)


def test_generated_data_is_repeatable_and_can_be_learnt(spark):
    def make(seed):
        return im.make_classification(spark, 1000, n_features=6, weights=[0.8], class_sep=3, random_state=seed)

    assert bag(make(1)) == bag(make(1)) != bag(make(2))
    data = make(1).toPandas()
    model = HistGradientBoostingClassifier(max_iter=20)
    assert cross_val_score(model, data.filter(like="x"), data.label, cv=2, scoring="roc_auc").mean() > 0.8


@pytest.mark.parametrize(
    ("labels", "is_refused"),
    [("Yes,yes ,No", True), ("y,Y,n", True), ("cat,Cat,dog,hen", True), ("AA,Aa,aa", False), ("a,A,b,c", False)],
)
def test_labels_that_differ_only_in_case_or_spaces_are_not_silently_two_classes(spark, caplog, labels, is_refused):
    df = spark.createDataFrame([(label,) for label in labels.split(",")], "label string")
    assert set(im.class_counts(df).counts) == set(labels.split(","))
    assert "differ only in case" in caplog.text
    if is_refused:
        with pytest.raises(im.DataError, match="differ only in case"):
            im.RandomOverSampler().plan(df)
    else:
        assert set(im.RandomOverSampler().plan(df).after) == set(labels.split(","))
