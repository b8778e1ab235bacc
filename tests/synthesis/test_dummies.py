"""New rows are rows that could exist: dummy columns keep a real pattern, and no id is invented."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler

import imbal_spark as im
from imbal_spark._spark.table import Table
from imbal_spark._synthesis import find_dummies, synthetic_rows
from imbal_spark._utils import limits
from tests.support import bag

GROUPS = [list("abcd"), list("fg"), list("hij"), list("kl"), ["n"], ["customer_id"]]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)

    def one_hot(names, dtype):
        return pd.get_dummies(random.choice(list(names), 300), dtype=dtype)

    label = (np.arange(300) < 60).astype(int)
    plain = {"x": random.normal(size=300) + label, "customer_id": random.integers(1, 9, 300) * 1000, "label": label}
    parts = [
        one_hot("abcd", bool),
        one_hot("efg", float).drop(columns="e"),
        one_hot("hij", int),
        one_hot("kl", bool).astype({"l": float}),
        one_hot("mn", float).drop(columns="m"),
    ]
    return pd.concat([pd.DataFrame(plain), *parts], axis=1)


@pytest.fixture(scope="module")
def df(stored, data):
    return stored(data)


def patterns(data, columns):
    return set(data[columns].itertuples(index=False))


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    "sampler",
    [
        im.SMOTE(),
        im.SMOTE(feature_cols=["x", "a", "f", "k", "n", "customer_id"]),
        im.BorderlineSMOTE(kind="borderline-2"),
        im.ADASYN(),
        im.RandomOverSampler(shrinkage=3),
        im.SMOTETomek(),
    ],
)
def test_each_group_of_a_new_row_has_a_pattern_of_a_real_row(df, data, sampler):
    made = sampler.fit_resample(df).toPandas()
    assert (~made.x.isin(data.x)).sum() > 100
    for group in GROUPS:
        assert patterns(made, group) == patterns(data, group)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [im.SMOTE(), im.ADASYN()])
def test_the_large_route_gives_the_same_rows(df, sampler, monkeypatch):
    expected = bag(sampler.fit_resample(df))
    monkeypatch.setattr(limits, "CLOSURE_VALUES", 0)
    monkeypatch.setattr(limits, "CONNECT_CLOSURE_VALUES", 0)
    assert bag(sampler.fit_resample(df.repartition(3))) == expected


def test_flags_that_form_no_group_and_small_counts_are_no_dummies(df, monkeypatch):
    flags = df.selectExpr("x", "a", "k", "h", "IF(label = 0, 2 * f, f) AS visits", "label")
    found = bag(im.SMOTE().fit_resample(flags))
    monkeypatch.setattr(synthetic_rows, "find_dummies", lambda *arguments, **keywords: find_dummies.Dummies())
    assert bag(im.SMOTE().fit_resample(flags)) == found


def test_measurements_cost_no_further_scan(df, monkeypatch):
    monkeypatch.delattr(find_dummies, "_count_patterns")
    im.SMOTE().fit_resample(df.selectExpr("x", "abs(sin(x)) AS share", "a", "label"))


def test_patterns_of_many_columns_with_gaps_equal_brute_force(spark):
    values = np.random.default_rng(0).choice([0, 1, 2, np.nan], (40, 70), p=[0.8, 0.14, 0.01, 0.05])
    table = Table.of(spark.createDataFrame(pd.DataFrame(values).add_prefix("v")))
    set_together, is_binary = find_dummies._count_patterns(table.df, table.fields)
    np.testing.assert_array_equal(set_together, (values == 1).T @ (values == 1))
    np.testing.assert_array_equal(is_binary, (values != 2).all(axis=0))


@pytest.mark.later_cases_slow
@pytest.mark.caches
@pytest.mark.parametrize("sampler", [im.SMOTE(), im.RandomOverSampler(shrinkage=1)])
def test_what_mllib_encoded_stays_a_category(df, sampler):
    stages = [
        StringIndexer(inputCol="customer_id", outputCol="index"),
        OneHotEncoder(inputCol="index", outputCol="one_hot"),
        VectorAssembler(inputCols=["x", "one_hot"], outputCol="features"),
    ]
    encoded = Pipeline(stages=stages).fit(df).transform(df).select("features", "index", "label")
    made = dataclasses.replace(sampler, feature_cols=["features", "index"]).fit_resample(encoded).collect()
    vectors = np.array([row.features.toArray() for row in made])
    assert len(set(vectors[:, 0])) == 480
    np.testing.assert_array_equal(vectors[:, 1:], np.eye(8)[[int(row["index"]) for row in made], :7])
