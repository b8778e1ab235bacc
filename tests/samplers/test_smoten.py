"""SMOTEN: the value difference metric without a JVM, and the sampler against imbalanced-learn and brute force."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from imblearn.metrics.pairwise import ValueDifferenceMetric as ReferenceMetric
from pyspark.ml.functions import array_to_vector

import imbal_spark as im
from imbal_spark._features.class_shares import count_class_shares
from imbal_spark._features.columns import Categories, Numbers
from imbal_spark._features.encoder import level_keys
from imbal_spark._features.statistics import LevelTable
from imbal_spark._features.transfer import values_per_row
from imbal_spark._neighbors.value_difference import ValueDifferenceMetric
from imbal_spark._utils import limits
from tests.support import bag, brute_force, count_by, pairwise

FEATURES = ["a", "b", "c", "d"]


def coded_rows(class_shares, n_rows=500):
    random = np.random.default_rng(0)
    label = random.choice(len(class_shares), n_rows, p=class_shares)
    codes = {name: random.binomial(n, 0.4 + 0.1 * label) for name, n in zip(FEATURES, (4, 9, 20, 40), strict=True)}
    return pd.DataFrame({"id": np.arange(n_rows), **codes, "label": label})


def shares_by_row(values, labels):
    return pd.crosstab(values, labels, normalize="index").loc[values].to_numpy()


def category(codes, shares, position=0):
    """A column whose level `i` has the shares `shares[i]`, and their table. The last level is the missing one."""
    names = np.array([*map(str, range(len(shares) - 1)), None], object)
    keys = level_keys(Categories(np.arange(len(names)), names))
    order = np.argsort(keys)
    return Categories(np.array(codes), names), LevelTable((position,), keys[order], np.array(shares)[order])


def coordinates(columns, tables):
    metric = ValueDifferenceMetric.fit_with_shares(columns, tables, standardize=False)
    points = metric.to_points(columns, len(columns[0].codes))
    assert not points.codes.size
    return points.dense


def test_levels_are_as_far_apart_as_their_shares_and_missing_is_a_level():
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 5)
    codes = [0, 1, 2, 3, -1, 0]
    column, table = category(codes, shares)
    found = pairwise(coordinates([column], [table]))
    expected = pairwise(shares[codes])
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=1e-8)


def test_the_average_category_weighs_as_much_as_the_median_measurement():
    random = np.random.default_rng(0)
    first, first_table = category(random.integers(3, size=50), [[0.01], [0.02], [0.04], [0]])
    second, second_table = category(random.integers(2, size=50), [[0.01], [0.09], [0]], position=1)
    numbers = random.normal(size=(50, 3)) * [1, 30, 5000]
    variances = coordinates([first, second, Numbers(numbers, False)], [first_table, second_table]).var(axis=0)
    np.testing.assert_allclose(variances[:3], numbers.var(axis=0))
    assert variances[3:].mean() == pytest.approx(variances[1])


def test_levels_with_equal_shares_do_not_all_get_the_same_neighbours():
    column, table = category(np.arange(200) // 2, np.ones((101, 1)))
    nearest = brute_force(pairwise(coordinates([column], [table])), 1)[:, 0]
    assert (column.codes[nearest] == column.codes).all()


@pytest.mark.parametrize("class_shares", [[0.85, 0.15], [0.7, 0.2, 0.1]])
def test_new_rows_are_the_vote_of_the_nearest_by_value_difference(spark, class_shares):
    data = coded_rows(class_shares)
    if len(class_shares) == 2:
        distances = ReferenceMetric(k=1, r=2).fit(data[FEATURES], data.label).pairwise(data[FEATURES])
    else:
        distances = sum(pairwise(shares_by_row(data[name], data.label)) for name in FEATURES)
    distances[data.label.to_numpy()[:, None] != data.label.to_numpy()] = np.inf
    np.fill_diagonal(distances, np.inf)

    # Codes count as categories whatever their type, and unlabelled rows are not counted.
    df = spark.createDataFrame(data).selectExpr("id", "a", "double(b) AS b", "string(c) AS c", "d", "label")
    df = df.union(df.where("a = 1").selectExpr("id + 1000", *FEATURES, "NULL"))
    rows = im.SMOTEN(id_col="id", provenance=True).fit_resample(df).where("synthetic").collect()
    assert Counter(row.label for row in rows) + Counter(data.label) == dict.fromkeys(data.label, sum(data.label == 0))

    n_votes_checked = 0
    for row in rows:
        nearest = np.argsort(distances[row.base_id])
        fifth, sixth = distances[row.base_id, nearest[4:6]]
        assert distances[row.base_id, row.neighbor_id] <= fifth + 1e-9
        if sixth > fifth + 1e-9:
            n_votes_checked += 1
            for name in FEATURES:
                votes = Counter(data[name].to_numpy()[nearest[:5]])
                assert votes[int(row[name])] == max(votes.values())
    assert n_votes_checked > len(rows) / 2


def test_mixed_types_with_gaps_give_the_same_rows_on_every_route(spark, stored, monkeypatch):
    df = spark.range(400).selectExpr(
        "id",
        "IF(id % 7 = 0, NULL, char(97 + id % 11)) AS word",
        "CASE id % 9 WHEN 0 THEN double('nan') WHEN 1 THEN NULL ELSE id % 4 * 10 END AS whole",
        "CAST(id % 3 / 4 AS DECIMAL(3, 2)) AS listed",
        "string(NULL) AS empty",
        "sin(id) AS x",
        "array(cos(id), id / 400) AS pair",
        "id % 2 AS region",
        "IF(id < 60, 'rare', 'common') AS label",
    )
    df = stored(df.withColumn("vector", array_to_vector("pair")))
    sampler = im.SMOTEN(id_col="id", strata=["region"], categorical_cols=["listed"])
    result = sampler.fit_resample(df)
    new = result.where("id IS NULL")
    for name in ("word", "whole", "listed", "empty"):
        assert set(bag(new, name)) <= set(bag(df, name))
    assert len(bag(new, "x")) == len(bag(new, "pair")) == len(bag(new, "vector")) == 280

    expected = bag(result)
    monkeypatch.setattr("imbal_spark._neighbors.within_classes.max_closure_values", lambda spark: 0)
    monkeypatch.setattr(limits, "SEARCH_BLOCK_ROWS", 20)
    assert bag(sampler.fit_resample(df.repartition(5))) == expected


def count_shares(df):
    sampler = im.SMOTEN()
    request = sampler._make_request(df, pin_input=False)
    features = sampler._choose_features(request)
    growing = request.positions_of(request.changing_classes)
    return count_class_shares(request.table, request.groups, features, growing), values_per_row(df, features)


def test_only_the_commonest_levels_of_growing_classes_travel(spark, monkeypatch):
    """Level n has 2n + 1 rows, and the last one is the missing level. Each but level 18 has a rare row."""
    df = spark.range(400).selectExpr("nullif(int(sqrt(id)), 19) AS level", "sqrt(id) % 1 = 0 AND id != 324 AS label")
    monkeypatch.setattr(limits, "CONNECT_CLOSURE_VALUES", 2 * 3)
    (table,), _ = count_shares(df)
    keys = level_keys(Categories(np.arange(5), np.array(["15", "16", "17", "18", None], object)))
    rare_shares = 19 / 400 - table.look_up(keys, blocks=None)[:, 0]
    np.testing.assert_allclose(rare_shares, [19 / 400, 1 / 33, 1 / 35, 19 / 400, 1 / 39])

    monkeypatch.setattr(limits, "CONNECT_CLOSURE_VALUES", 2)
    all_too_rare = spark.range(60).selectExpr("id % 30 AS level", "id < 10 AS label")
    assert count_by(im.SMOTEN().fit_resample(all_too_rare), "label") == {False: 50, True: 50}


def test_hundreds_of_classes_take_few_coordinates(spark):
    df = spark.range(2000).selectExpr("id % 7 AS a", "id % 11 AS b", "IF(id < 1800, id % 300, 0) AS label")
    tables, width = count_shares(df)
    assert [table.values.shape for table in tables] == [(7, 32), (11, 32)]
    assert width == 64
    result = im.SMOTEN(sampling_strategy={7: 20, 299: 9}).fit_resample(df)
    assert count_by(result, "label") == count_by(df, "label") | {7: 20, 299: 9}


@pytest.mark.parametrize("hybrid", [im.SMOTEENN, im.SMOTETomek])
def test_a_hybrid_refuses_it(hybrid):
    with pytest.raises(im.ParameterError, match="Run SMOTEN first"):
        hybrid(smote=im.SMOTEN())


def test_an_encoder_is_refused():
    assert im.SMOTEN(categorical_encoder=None) == im.SMOTEN()
    with pytest.raises(im.ParameterError, match="categorical_encoder must be None"):
        im.SMOTEN(categorical_encoder="ordinal")
