"""The Spark side of the methods that look across classes. test_neighbor_rules.py has many more cases."""

from contextlib import nullcontext
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from imblearn import over_sampling, under_sampling
from pyspark.ml.linalg import DenseVector, SparseVector, VectorUDT
from pyspark.sql import types as T

import imbal_spark as im
from imbal_spark._selection import selection
from imbal_spark._spark.plans import find_instability
from imbal_spark._utils import limits
from tests.conftest import IS_CONNECT
from tests.support import bag, brute_force, classes, count_by, pairwise

Y = np.repeat([0, 1, 2], [600, 50, 25])
X = np.random.default_rng(0).normal(size=(len(Y), 3)) + Y[:, None]
COLUMNS = list("abc")


@pytest.fixture(scope="module")
def df(spark, stored):
    return stored(spark.createDataFrame(pd.DataFrame(X, columns=COLUMNS).assign(id=range(len(Y)), label=Y)))


def kept_by(peer, x=X, y=Y):
    peer.fit_resample(x, y)
    return sorted(peer.sample_indices_)


@pytest.mark.filterwarnings("ignore:The number of the samples")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("TomekLinks", {"sampling_strategy": [0, 2]}),
        ("EditedNearestNeighbours", {"kind_sel": "mode", "n_neighbors": 4}),
        ("NearMiss", {"version": 3, "sampling_strategy": {0: 200, 1: 9}}),
    ],
)
def test_the_same_rows_as_imbalanced_learn(df, name, settings):
    result, plan = getattr(im, name)(id_col="id", **settings).resample(df)
    expected = kept_by(getattr(under_sampling, name)(**settings))
    assert sorted(row.id for row in result.collect()) == expected
    assert list(plan.after.values()) == np.bincount(Y[expected]).tolist()
    assert find_instability(result) is None


@pytest.mark.slow
@pytest.mark.on_floor
@pytest.mark.on_connect
@pytest.mark.parametrize(
    ("sampler", "closure_values"),
    [
        (im.EditedNearestNeighbours(exclude_cols=["id"]), 2400),
        (im.NearMiss(strata=["side"]), 2400),
        (im.ADASYN(id_col="id"), 0),
        (im.TomekLinks(id_col="id"), 0),
    ],
    ids=["enn", "near-miss", "adasyn by a join", "tomek by a join"],
)
def test_blocks_on_the_executors_give_the_rows_that_the_driver_gives(
    df, monkeypatch, tmp_path, sampler, closure_values
):
    rows = df.selectExpr("*", "c > 0 AS side").where("label < 2")
    expected = bag(sampler.fit_resample(rows))
    monkeypatch.setattr("imbal_spark._spark.spark_pool._FAN_IN", 2)
    monkeypatch.setattr(selection, "_SMALL_TABLE_ROWS", 0)
    monkeypatch.setattr(limits, "CLOSURE_VALUES", closure_values)
    monkeypatch.setattr(limits, "CONNECT_CLOSURE_VALUES", closure_values)
    # Where nothing can be cached, each step of a join would otherwise repeat all before it.
    with im.scratch(tmp_path) if IS_CONNECT and not closure_values else nullcontext():
        result = sampler.fit_resample(rows.repartition(3))
        assert bag(result) == expected
        assert find_instability(result) is None


@pytest.mark.skipif(IS_CONNECT, reason="Connect always has Arrow on")
def test_rows_are_collected_alike_with_and_without_arrow(spark, df):
    option = "spark.sql.execution.arrow.pyspark.enabled"
    rows = df.selectExpr("a", "array(b, c) AS pair", "IF(id % 7 = 0, NULL, char(97 + id % 3)) AS shop", "label")
    results = []
    try:
        for value in ("true", "false"):
            spark.conf.set(option, value)
            results.append(bag(im.TomekLinks().fit_resample(rows)))
    finally:
        spark.conf.unset(option)
    assert results[0] == results[1] < bag(rows)


def test_near_miss_measures_to_the_smallest_class_that_is_not_skipped_and_needs_it_in_each_stratum(df):
    result = im.NearMiss(id_col="id", skip_classes=[2]).fit_resample(df).where("label < 2")
    assert sorted(row.id for row in result.collect()) == kept_by(under_sampling.NearMiss(), X[Y < 2], Y[Y < 2])
    with pytest.raises(im.DataError, match='"early" = true has no row of class 2 in its stratum'):
        im.NearMiss(strata=["early"]).fit_resample(df.selectExpr("*", "id < 300 AS early"))


@pytest.mark.parametrize("kind", ["borderline-1", "borderline-2"])
def test_borderline_rows_go_towards_their_neighbours(df, monkeypatch, kind):
    monkeypatch.setattr(limits, "PARENT_BATCH_VALUES", 100)
    new = im.BorderlineSMOTE(kind=kind, id_col="id", provenance=True).fit_resample(df).where("synthetic").toPandas()
    base = new.base_id.astype(int)
    other = new.neighbor_id.astype(int)
    foreign = (Y[brute_force(pairwise(X), 10)] != Y[:, None]).sum(axis=1)
    assert set(base) == set(np.flatnonzero((Y > 0) & (foreign >= 5) & (foreign < 10)))
    assert new.label.value_counts().to_dict() == {1: 550, 2: 575}
    near = brute_force(np.where((kind == "borderline-1") & (Y[:, None] != Y), np.inf, pairwise(X)), 5)
    assert (near[base] == other.to_numpy()[:, None]).any(axis=1).all()
    u = (new[COLUMNS].to_numpy() - X[base]) / (X[other] - X[base])
    np.testing.assert_allclose(u, u[:, :1].repeat(3, axis=1), atol=1e-9)
    assert ((u[:, 0] >= 0) & (u[:, 0] < np.where(Y[base] == Y[other], 1, 0.5))).all()


@pytest.mark.parametrize(
    ("hybrid", "peer"),
    [
        (im.SMOTETomek(smote=im.SMOTE(k_neighbors=2), id_col="id"), under_sampling.TomekLinks(sampling_strategy="all")),
        (
            im.SMOTEENN(k_neighbors=2, enn=im.EditedNearestNeighbours(sampling_strategy="majority"), id_col="id"),
            under_sampling.EditedNearestNeighbours(sampling_strategy="majority"),
        ),
    ],
    ids=["tomek", "enn"],
)
def test_a_hybrid_cleans_what_smote_made(df, hybrid, peer):
    grown = im.SMOTE(k_neighbors=2, id_col="id").fit_resample(df).toPandas()
    expected = grown.a[kept_by(peer, grown[COLUMNS].to_numpy(), grown.label.to_numpy())]
    assert sorted(hybrid.fit_resample(df).toPandas().a) == sorted(expected)


@pytest.mark.parametrize(
    "sampler", [im.ADASYN(strata=["side"]), im.NearMiss(strata=["side"])], ids=["adasyn", "near-miss"]
)
def test_strata_keep_their_share(df, sampler):
    rows = df.where("label < 2").selectExpr(*COLUMNS, "label", "id % 5 = 0 AS side")
    size = 600 if sampler.direction == "over" else 50
    assert count_by(sampler.fit_resample(rows), "label", "side") == {
        (label, side): size * (1 if side else 4) // 5 for label in (0, 1) for side in (True, False)
    }


def test_smotenc_is_smote_with_categories_named_as_in_imbalanced_learn(df):
    rows = df.selectExpr("a", "b", "id % 3 * 10 AS shop", "label")
    expected = bag(im.SMOTE(categorical_cols=["shop"]).fit_resample(rows))
    assert bag(im.SMOTENC(categorical_features=["shop"]).fit_resample(rows)) == expected
    assert im.SMOTETomek(smote=im.SMOTENC(categorical_features="shop")) == im.SMOTETomek(categorical_cols=["shop"])
    with pytest.raises(im.ParameterError, match='categorical_features names the column "shops"'):
        im.SMOTENC(categorical_features=["shops"]).plan(rows)
    with pytest.raises(im.ParameterError, match="positions and masks do not apply"):
        im.SMOTENC(categorical_features=[2])


def test_a_method_with_nothing_to_work_on_says_so(spark):
    apart = classes(spark, [40, 20]).selectExpr("x + 100 * label AS x", "label")
    for sampler, message in [(im.BorderlineSMOTE(), "no borderline rows"), (im.ADASYN(), "no row with another class")]:
        with pytest.raises(im.DataError, match=f'Class 1 of "label" has {message}.* nothing to work on'):
            sampler.fit_resample(apart)


def test_smoothed_copies_spread_as_imbalanced_learns_do(spark):
    x = np.array([[0.0, 0.0], [100.0, 2.0]] * 2 + [[5.0, 5.0]] * 40)
    y = np.repeat([1, 0], [4, 40])
    settings = {"sampling_strategy": {1: 8004}, "shrinkage": {1: 0.1}}
    rows = spark.createDataFrame(pd.DataFrame(x, columns=["a", "b"]).assign(label=y))
    ours = im.RandomOverSampler(**settings).fit_resample(rows).where("label = 1 AND a < 50").toPandas()[["a", "b"]]
    theirs = over_sampling.RandomOverSampler(random_state=0, **settings).fit_resample(x, y)[0][44:]
    assert len(ours) == 4002
    np.testing.assert_allclose(ours.std(), theirs[theirs[:, 0] < 50].std(axis=0), rtol=0.05)
    assert abs(ours.a.corr(ours.b)) < 0.06


def test_smoothing_keeps_types_gaps_categories_and_sparsity(stored):
    schema = T.StructType().add("id", "long").add("tiny", "byte").add("price", "decimal(3,1)").add("shop", "string")
    schema.add("gap", "double").add("vector", VectorUDT()).add("label", "integer")
    vectors = SparseVector(50, {3: 1.0}), SparseVector(50, {3: 2.0, 7: 1.0}), DenseVector([0.0] * 50), None
    rows = [
        (i, 127 - 254 * (i % 2), Decimal("99.9") * (i % 2), "abcd"[i % 4], None, vectors[i % 4], int(i < 4))
        for i in range(80)
    ]
    sampler = im.RandomOverSampler(shrinkage=5, id_col="id")
    new = sampler.fit_resample(stored(rows, schema)).where("id IS NULL").collect()
    assert (len(new), {row.gap for row in new}, max(row.price for row in new)) == (72, {None}, Decimal("99.9"))
    assert len({row.tiny for row in new}) > 5
    moved = {(row.shop, type(row.vector), row.vector and tuple(np.flatnonzero(row.vector.toArray()))) for row in new}
    assert moved == {
        ("a", SparseVector, (3,)),
        ("b", SparseVector, (3, 7)),
        ("c", DenseVector, (3, 7)),
        ("d", type(None), None),
    }
