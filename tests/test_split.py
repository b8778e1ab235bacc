from collections import Counter

import pytest
from pyspark.sql import functions as F

import imbal_spark as im
from tests.support import bag, classes, count_by


@pytest.fixture(scope="module")
def repeated(spark):
    return spark.range(1013).selectExpr(
        "id % 40 AS x", "CASE WHEN id < 53 THEN 'y' WHEN id < 1003 THEN 'n' END AS label"
    )


def test_a_split_is_exact_disjoint_complete_and_repeatable(repeated):
    train, test = im.train_test_split(repeated, test_size=0.2)
    assert count_by(test, "label") == {"y": 11, "n": 190, None: 2}
    assert bag(train) + bag(test) == bag(repeated)
    assert train.schema == test.schema == repeated.schema
    assert bag(im.train_test_split(repeated.repartition(7), test_size=0.2)[1]) == bag(test)


def test_the_test_size_can_be_a_number_of_rows(repeated):
    assert count_by(im.train_test_split(repeated, test_size=100)[1], "label") == {"y": 5, "n": 94, None: 1}


def test_folds_differ_by_at_most_one_row_in_each_class_and_in_all(repeated):
    result = im.add_fold_column(repeated, n_splits=7)
    counts = count_by(result, "label", "fold")
    for label, sizes in {"y": {7, 8}, "n": {135, 136}, None: {1, 2}}.items():
        assert {counts[label, fold] for fold in range(7)} == sizes
    assert set(count_by(result, "fold").values()) == {144, 145}
    assert bag(result.drop("fold")) == bag(repeated)


def test_folds_and_a_split_with_one_seed_are_independent(spark):
    df = im.add_fold_column(classes(spark, [1800, 200]), id_col="id")
    assert all(60 < rows < 140 for rows in count_by(im.train_test_split(df, id_col="id")[1], "fold").values())


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    "time",
    [
        "id DIV 7",
        "(id DIV 7) / 3",
        "4611686018427387904 + id DIV 7",
        "timestamp_micros(id DIV 7)",
        "CAST(timestamp_seconds(id DIV 7 * 997.25) AS TIMESTAMP_NTZ)",
        "date_from_unix_date(CAST(id DIV 7 AS INT))",
        "date_format(date_from_unix_date(CAST(id DIV 7 AS INT)), 'yyyy-M-d')",
    ],
)
def test_a_split_by_time_tests_on_the_latest_rows_and_keeps_ties_together(spark, time):
    df = spark.range(1000).selectExpr("id", f"{time} AS t", "id % 9 = 0 AS label").repartition(3)
    train, test = im.train_test_split(df, test_size=0.2, time_col="t")
    assert sorted(row.id for row in test.collect()) == list(range(798, 1000))
    assert train.count() == 798


@pytest.mark.parametrize(("time", "late"), [("id >= 2", 98), ("id >= 99", 1)])
def test_neither_side_of_a_split_by_time_is_empty(spark, time, late):
    df = classes(spark, [90, 10]).selectExpr("*", f"int({time}) AS t")
    assert im.train_test_split(df, time_col="t")[1].count() == late


def test_unlabelled_rows_go_by_their_time_and_take_no_share(spark):
    df = spark.range(400).selectExpr("nullif(id, 399) AS t", "IF(id < 100, id % 9 = 0, NULL) AS label")
    train, test = im.train_test_split(df, test_size=0.2, time_col="t")
    assert sorted(row.t for row in test.collect()) == list(range(80, 399))
    assert train.count() == 81


@pytest.mark.slow
def test_folds_that_too_few_groups_cannot_fill_are_refused(spark):
    df = spark.range(600).selectExpr("id % 30 AS site", "id % 30 < 3 AND id % 7 = 0 AS label")
    with pytest.raises(im.DataError, match='Class true of "label" is in only 3 groups of "site"'):
        im.add_fold_column(df, group_col="site", n_splits=4)
    assert len(count_by(im.add_fold_column(df, group_col="site", n_splits=3).where("label"), "fold")) == 3


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_groups_stay_whole_and_both_sides_get_the_rare_class(spark):
    df = spark.range(2000).selectExpr("id", "IF(id < 1800, id DIV 9, NULL) AS user", "id < 180 AND id % 9 = 0 AS label")
    train, test = im.train_test_split(df, test_size=0.25, group_col="user")
    assert bag(train) + bag(test) == bag(df)
    users = count_by(test, "user")
    assert users.keys() & count_by(train, "user").keys() == {None}
    assert count_by(test, "label") == {True: 5, False: 495}
    folds = count_by(im.add_fold_column(df, group_col="user", n_splits=4).where("user IS NOT NULL"), "user", "fold")
    assert set(folds.values()) == {9}
    assert Counter(fold for _, fold in folds) == dict.fromkeys(range(4), 50)


@pytest.mark.parametrize(
    ("column", "settings", "message"),
    [
        ("1", {"test_size": 1.0}, "test_size must be"),
        ("1", {"test_size": 100}, "leaves none"),
        ("1", {"test_size": 0.001}, "one side empty"),
        ("1", {"time_col": "z"}, "same time"),
        ("nullif(id, 3)", {"time_col": "z"}, "missing or is no time in 1 row"),
        ("'01/02/2024'", {"time_col": "z"}, "must look like 2024-03-31"),
        ("1", {"time_col": "z", "group_col": "z"}, "time_col alone"),
        ("1", {"group_col": "z"}, "one side empty"),
    ],
)
def test_an_impossible_split_is_refused(spark, column, settings, message):
    with pytest.raises(im.ImbalSparkError, match=message):
        im.train_test_split(classes(spark, [90, 10]).withColumn("z", F.expr(column)), **settings)


def test_a_users_own_fold_column_is_never_replaced(spark):
    with pytest.raises(im.DataError, match="fold_col"):
        im.add_fold_column(classes(spark, [9, 9]).withColumnRenamed("x", "fold"))


def test_a_second_fold_column_is_independent_of_the_first(spark):
    df = im.add_fold_column(classes(spark, [900, 100]), n_splits=2, id_col="id")
    assert (
        min(count_by(im.add_fold_column(df, n_splits=2, fold_col="inner", id_col="id"), "fold", "inner").values()) > 200
    )


def test_identical_rows_without_a_group_are_split_like_any_rows(spark):
    df = spark.range(400).selectExpr("string(NULL) AS user", "id < 40 AS label")
    assert count_by(im.train_test_split(df, group_col="user")[1], "label") == {True: 10, False: 90}
