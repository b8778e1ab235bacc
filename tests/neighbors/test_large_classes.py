"""The routes for inputs that no task can hold, taken on small inputs by lowering the limits."""

import logging
import re

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import SparseVector, VectorUDT
from pyspark.sql import types as T

import imbal_spark as im
from imbal_spark._spark.plans import find_instability
from imbal_spark._utils import limits
from tests.support import bag, brute_force, classes, count_by, pairwise


def lower_the_closure_limit(monkeypatch, cell_rows):
    for name, value in {"CLOSURE_VALUES": 0, "CONNECT_CLOSURE_VALUES": 0, "SEARCH_BLOCK_ROWS": cell_rows}.items():
        monkeypatch.setattr(limits, name, value)


@pytest.mark.slow
@pytest.mark.on_floor
@pytest.mark.on_connect
@pytest.mark.parametrize(
    "settings",
    [
        {"sampling_strategy": {1: 2000, 2: 70}, "standardize": True},
        {"sampling_strategy": {1: 3000}, "strata": ["region"], "feature_cols": ["grid", "shop"]},
    ],
    ids=["every kind of feature", "strata and ties"],
)
def test_cells_give_the_rows_that_a_closure_gives(stored, monkeypatch, settings):
    random = np.random.default_rng(0)

    def row(i):
        vector = SparseVector(500, {int(random.integers(40)): 1.0 + i % 3})
        gappy = [None, float("nan"), random.normal()][min(2, i % 9)], None if i % 11 == 0 else [random.normal(), 1.0]
        return (
            i,
            random.normal(),
            i % 4,
            *gappy,
            2**60 + i * 4096,
            ["a", "b", None][i % 3],
            vector,
            i % 13 == 0,
            1 + (i >= 1450),
        )

    schema = T.StructType().add("id", "long").add("x", "double").add("grid", "integer").add("gappy", "double")
    schema.add("array", T.ArrayType(T.DoubleType())).add("big", "long").add("shop", "string").add("vector", VectorUDT())
    rows = [row(i) for i in range(1500)]
    df = stored(rows + rows[:1] * 150, schema.add("region", "boolean").add("label", "integer"))
    monkeypatch.setattr(limits, "CLASS_METRIC_SAMPLE_VALUES", 0)
    monkeypatch.setattr(limits, "DRIVER_SEARCH_SECONDS", 0)
    sampler = im.SMOTE(id_col="id", provenance=True, **settings)
    expected = bag(sampler.fit_resample(df))
    lower_the_closure_limit(monkeypatch, 200)
    result = sampler.fit_resample(df.repartition(3))
    assert bag(result) == expected
    assert find_instability(result) is None


def test_bad_values_are_found_at_once_in_cells_too(spark, monkeypatch):
    lower_the_closure_limit(monkeypatch, 20)
    with pytest.raises(im.DataError, match='"z" holds infinity'):
        im.SMOTE().fit_resample(classes(spark, [90, 50]).selectExpr("*", "IF(id = 99, double('inf'), 0) AS z"))


@pytest.mark.slow
def test_partitions_are_exact_in_count_repeatable_and_log_their_recall(spark, monkeypatch, caplog):
    for name, value in {"PARTITION_ROWS": 100, "EXACT_PARTNERS": 100, "MAX_PROBED_CELLS": 2}.items():
        monkeypatch.setattr(limits, name, value)
    values = np.random.default_rng(0).normal(size=(1001, 4))
    df = spark.createDataFrame(
        pd.DataFrame(values, columns=list("abcd")).assign(id=range(1001), label=[1] * 1000 + [0])
    )
    sampler = im.SMOTE(sampling_strategy={1: 6000}, neighbors="partition", id_col="id", provenance=True)
    with caplog.at_level(logging.INFO):
        result = sampler.fit_resample(df)
    pairs = count_by(result.where("synthetic"), "base_id", "neighbor_id")
    true = brute_force(pairwise(values[:1000]), 5)
    recall = np.average([neighbour in true[base] for base, neighbour in pairs], weights=list(pairs.values()))
    assert sum(pairs.values()) == 5000
    assert 0.8 < recall < 0.99
    assert int(re.search(r"about (\d+)% of the true", caplog.text)[1]) == pytest.approx(100 * recall, abs=3)
    lower_the_closure_limit(monkeypatch, 300)
    assert count_by(sampler.fit_resample(df.repartition(5)).where("synthetic"), "base_id", "neighbor_id") == pairs


def test_a_long_exact_search_names_the_other_way(spark, monkeypatch, caplog):
    monkeypatch.setattr(limits, "LONG_SEARCH_SECONDS", 0)
    monkeypatch.setattr(limits, "DRIVER_SEARCH_SECONDS", 0)
    im.SMOTE().fit_resample(classes(spark, [40, 10]).selectExpr("array_repeat(x, 20) AS wide", "label"))
    assert re.search(r'up to 1e\+02 pairs .* on 2 cores. neighbors="partition"', caplog.text)
