"""The gap of a split by time, and forward-chaining folds for a model of the user's own."""

import json
import logging
from dataclasses import asdict, replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import imbal_spark as im
from imbal_spark.split import time_series_split
from imbal_spark.workflows.splits import SplitSettings


def ids(df):
    return sorted(row.id for row in df.select("id").collect())


def timed(spark, time="id", label="id % 5 = 0", rows=100):
    return spark.range(0, rows, 1, 2).selectExpr("id", f"{time} AS t", f"{label} AS label", "sin(id) AS x")


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("7 days", "7 days"),
        ("7d", "7 days"),
        ("36H", "36 hours"),
        ("2 weeks", "14 days"),
        ("1500s", "25 minutes"),
        ("1.5s", "1500000 microseconds"),
        (timedelta(days=1), "1 day"),
        (pd.Timedelta(minutes=90), "90 minutes"),
        ("7", 7),
        ("0.5", 0.5),
        (np.int64(3), 3),
    ],
)
def test_a_gap_is_kept_as_plain_text_or_a_number(given, kept):
    settings = SplitSettings(time_col="t", gap=given)
    assert json.loads(json.dumps(asdict(settings)))["gap"] == kept
    assert replace(settings) == settings


@pytest.mark.parametrize(
    "gap", ["-1d", -1, timedelta(hours=-1), "3m", "1M", "1 month", "1,5d", "soon", "", "nan", True]
)
def test_what_is_no_clear_gap_is_refused(gap):
    with pytest.raises(im.ParameterError, match="gap must be a duration"):
        im.train_test_split(None, time_col="t", gap=gap)


@pytest.mark.parametrize("call", [im.train_test_split, im.compare, lambda df, gap: SplitSettings(gap=gap)])
def test_a_gap_needs_a_time(call):
    with pytest.raises(im.ParameterError, match="Name the time in time_col"):
        call(None, gap="7d")


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("time", "gap", "left_out"),
    [
        ("id", 0, 0),
        ("4611686018427387904 + id", 7.5, 7),
        ("id / 10", 0.3, 3),
        ("CAST(id / 10 AS DECIMAL(5, 1))", 0.3, 3),
        ("date_from_unix_date(int(id))", "36h", 2),
        ("timestamp_seconds(id * 3600)", timedelta(hours=7), 7),
        ("CAST(timestamp_seconds(id * 3600) AS TIMESTAMP_NTZ)", "90min", 1),
        ("string(date_from_unix_date(int(id)))", "7d", 7),
    ],
)
def test_a_gap_takes_the_last_training_rows_and_no_test_row(spark, time, gap, left_out):
    train, test = im.train_test_split(timed(spark, time), test_size=0.2, time_col="t", gap=gap)
    assert ids(train) == list(range(80 - left_out))
    assert ids(test) == list(range(80, 100))


def test_a_gap_ends_at_the_first_test_row_and_counts_unlabelled_rows(spark, caplog):
    df = timed(spark, "CASE WHEN id >= 80 THEN id + 5 WHEN id > 0 THEN id END", "IF(id IN (0, 78), NULL, id % 5 = 0)")
    with caplog.at_level(logging.INFO, "imbal_spark"):
        train, _ = im.train_test_split(df, test_size=0.2, time_col="t", gap=8)
    assert ids(train) == list(range(77))
    assert "Leaving out 3 rows in the gap of 8" in caplog.text


@pytest.mark.parametrize(
    ("time", "gap", "message"),
    [
        ("id", "7d", "plain number in that unit"),
        ("date_from_unix_date(int(id))", 7, 'Give one: "7 days"'),
        ("id", 1e30, "leaves no rows to train on. Shorten gap"),
        ("id", 30, "leaves no row of class true to train on"),
    ],
)
def test_a_gap_that_does_not_suit_the_rows_is_refused(spark, time, gap, message):
    with pytest.raises(im.ImbalSparkError, match=message):
        im.train_test_split(timed(spark, time, "id >= 60 AND id % 2 = 0"), time_col="t", gap=gap)


def test_the_gap_of_train_lies_before_the_validation_rows_and_is_in_no_part(spark):
    rows = im.ResampledClassifier(time_col="t", id_col="id").check(timed(spark))
    split = SplitSettings(time_col="t", gap=10).split(rows, None, seed=0, detect_copies=False)
    assert [ids(part) for part in split.parts.values()] == [list(range(*ends)) for ends in [(50,), (60, 80), (80, 100)]]
    assert ids(split.held_out) == list(range(60, 100))
    assert split.training.training_counts.counts == split.counts["training"].counts == {False: 40, True: 10}


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("gap", [None, 4])
def test_the_folds_are_those_of_scikit_learn(spark, gap):
    df = timed(spark, rows=103)
    folds = time_series_split(df, time_col="t", n_splits=3, gap=gap)
    expected = TimeSeriesSplit(3, gap=gap or 0).split(np.arange(103))
    assert [(ids(train), ids(test)) for train, test in folds] == [(list(train), list(test)) for train, test in expected]
    assert folds[0][0].schema == folds[0][1].schema == df.schema


def test_an_empty_period_is_refused_and_one_without_a_class_is_pointed_out(spark, caplog):
    with pytest.raises(im.DataError, match="too few different times"):
        time_series_split(timed(spark, "id DIV 50"), time_col="t", n_splits=2)
    time_series_split(timed(spark, label="id < 40"), time_col="t", n_splits=2)
    assert 'Period 1 of 3 by "t" has no row of class false' in caplog.text
