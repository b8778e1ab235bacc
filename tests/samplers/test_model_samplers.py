"""The samplers that fit a clustering or a classifier: the property that defines each, and its counts."""

from decimal import Decimal
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn import over_sampling, under_sampling
from pyspark.ml.linalg import SparseVector, VectorUDT
from pyspark.sql import types as T
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.svm import SVC, LinearSVC

import imbal_spark as im
from imbal_spark._features.columns import Numbers, Vectors
from imbal_spark._neighbors import clustering, margin, table_clusters
from imbal_spark._neighbors.blocks import PointBlock
from imbal_spark._neighbors.graph import MEDOID, NeighborGraph
from imbal_spark._synthesis.averaging import Averaging
from imbal_spark._utils import limits
from tests.neighbors.blocks import ROUTES, in_blocks
from tests.support import bag, brute_force, count_by, pairwise

Y = np.repeat([0, 1, 2], [500, 60, 30])
X = np.random.default_rng(0).normal(size=(len(Y), 2)) + 1.5 * Y[:, None]
COLUMNS = ["a", "b"]


def table(spark, x, y):
    return spark.createDataFrame(pd.DataFrame(x, columns=COLUMNS).assign(id=range(len(y)), label=y))


@pytest.fixture(scope="module")
def df(spark, stored):
    return stored(table(spark, X, Y))


def all_rows(points):
    return PointBlock.concatenate(points.pool.gather(lambda block: block))


def inertia(x, centres):
    return np.square(pairwise_distances_argmin_min(x, centres)[1]).sum()


def find_medoids(x, y, n_clusters, route):
    points = in_blocks(x, y, route)
    clustering.find_clusters(points, np.array(n_clusters), KMeans(n_init=1), seed=0)
    return all_rows(points).state[MEDOID]


@settings(max_examples=10)
@given(st.sampled_from([2, 1000]), st.integers(1, 1200), st.integers(0, 30))
def test_each_group_gets_exactly_its_clusters_on_every_route(n_values, n_large, n_small):
    x = np.random.default_rng(0).integers(n_values, size=(1230, 2)).astype(float)
    y = np.repeat([0, 1], [1200, 30])
    medoids = find_medoids(x, y, [n_large, n_small], ROUTES[0])
    central = np.flatnonzero(medoids == np.arange(len(y)))
    assert np.bincount(y[central], minlength=2).tolist() == [n_large, n_small]
    assert set(medoids) - {-1} == set(central)
    assert (y[medoids] == y)[medoids >= 0].all()
    np.testing.assert_array_equal(find_medoids(x, y, [n_large, n_small], ROUTES[-1]), medoids)


def test_clusters_of_cells_fit_nearly_as_well_as_those_of_the_whole_class(monkeypatch):
    monkeypatch.setattr(clustering, "_CLUSTERS_PER_CELL", 50)
    x, _ = make_blobs(6000, 3, centers=5, random_state=0)
    medoids = find_medoids(x, np.zeros(6000, int), [300], ROUTES[0])
    centres = pd.DataFrame(x).groupby(medoids).mean().to_numpy()
    assert inertia(x, centres) < 1.1 * KMeans(300, n_init=1, random_state=0).fit(x).inertia_


@pytest.mark.slow
def test_centroids_fit_the_class_as_well_as_imbalanced_learns_and_hard_voting_keeps_real_rows(df):
    means = im.ClusterCentroids(id_col="id").fit_resample(df).toPandas()
    peer, peer_y = under_sampling.ClusterCentroids(random_state=0).fit_resample(X, Y)
    assert means.label.value_counts().to_dict() == {0: 30, 1: 30, 2: 30}
    assert means.id.isna().tolist() == (means.label < 2).tolist()
    assert inertia(X[Y == 0], means[means.label == 0][COLUMNS].to_numpy()) < 1.15 * inertia(
        X[Y == 0], peer[peer_y == 0]
    )

    real = im.ClusterCentroids(voting="hard", sampling_strategy={0: 30, 1: 0}, id_col="id").fit_resample(df)
    assert count_by(real, "label") == {0: 30, 2: 30}
    assert bag(real) <= bag(df)


def test_a_centroid_is_the_mean_or_the_commonest_of_what_is_present(stored):
    schema = T.StructType().add("far", "double").add("n", "byte").add("price", "decimal(4,1)").add("shop", "string")
    schema.add("pair", T.ArrayType(T.DoubleType())).add("vector", VectorUDT()).add("label", "integer")
    cluster = [
        (127, Decimal("1.0"), None, [1.0, None], SparseVector(99, {1: 3.0})),
        (127, None, None, [2.0, 4.0], SparseVector(99, {2: 3.0})),
        (124, Decimal("2.0"), "b", [6.0, 6.0], SparseVector(99, {1: 6.0})),
    ]
    rows = [(far, *row, 0) for far in (0.0, 1e6) for row in cluster] + [(5.0, *cluster[0], 1)]
    df = stored(rows, schema)
    means = im.ClusterCentroids(sampling_strategy={0: 2}, voting="soft").fit_resample(df).where("label = 0")
    mean = (126, Decimal("1.5"), "b", [3.0, 5.0], SparseVector(99, {1: 3.0, 2: 1.0}), 0)
    assert sorted(map(tuple, means.collect())) == [(0.0, *mean), (1e6, *mean)]
    assert bag(im.ClusterCentroids(sampling_strategy={0: 2}).fit_resample(df)) <= bag(df)


def test_a_mean_depends_on_its_own_cluster_alone_and_leaves_missing_slots_out():
    numbers = Numbers(np.array([0.1, 0.1, 0.1, 5.0, 7.0]), is_integer=False)
    slots = np.array([[1, np.nan, 1], [2, 100, 0], [6, 100, 0], [0, np.nan, 0], [0, np.nan, 1]])
    vectors = Vectors(sparse.csr_matrix(slots), np.zeros(5, bool), np.zeros(5, bool))
    medoids = np.array([[0], [0], [0], [3], [3]])
    graph = NeighborGraph([numbers, vectors], np.arange(5), np.zeros(5, int), medoids, np.cumsum([1, 0, 0, 1, 0]))
    bases, new_rows = graph.find_bases(0, 2)
    assert Averaging().vary(graph, 0, bases, new_rows, None)[0].tolist() == [0.1, 6.0]
    _, means = Averaging().vary(graph, 1, bases, new_rows, fixed_slots=np.array([2]))
    np.testing.assert_array_equal(means, [[3, 100, 1], [0, np.nan, 0]])


def test_only_a_clustering_with_centres_is_taken():
    with pytest.raises(im.ParameterError, match=r"estimator must be .*KMeans"):
        im.ClusterCentroids(estimator=AgglomerativeClustering())


def test_the_spread_of_a_cluster_comes_from_a_sample_however_many_strata_there_are():
    x = np.random.default_rng(0).random((20_000, 1))
    points = in_blocks(x, np.zeros(20_000, int), ROUTES[-1], strata=np.arange(20_000) % 100)
    clusters = table_clusters.TableClusters.divide(points, KMeans(1, n_init=1), seed=0)
    with mock.patch.object(table_clusters, "pdist", wraps=table_clusters.pdist) as spy:
        spreads = clusters.measure_spreads(np.ones((100, 1), bool))
    np.testing.assert_allclose(spreads, 1 / 3, rtol=0.1)
    assert sum(len(call.args[0]) for call in spy.call_args_list) < 300


@pytest.mark.slow
def test_the_rows_that_a_classifier_is_surest_of_are_kept_and_the_target_is_exact(df):
    sampler = im.InstanceHardnessThreshold(estimator=LogisticRegression(), sampling_strategy={0: 200}, id_col="id")
    kept = {row.id for row in sampler.fit_resample(df).where("label = 0").collect()}
    peer = under_sampling.InstanceHardnessThreshold(
        estimator=LogisticRegression(), sampling_strategy={0: 200}, random_state=0
    )
    peer.fit_resample(X, Y)
    assert len(kept) == 200
    assert len(kept & set(peer.sample_indices_)) > 180
    assert count_by(im.InstanceHardnessThreshold(id_col="id").fit_resample(df), "label") == {0: 30, 1: 30, 2: 30}
    with pytest.raises(im.ParameterError, match="needs predict_proba"):
        im.InstanceHardnessThreshold(estimator=LinearSVC())


def test_a_sample_for_a_model_has_all_of_a_small_class_and_equally_many_of_the_others():
    y = np.repeat([0, 1, 2], [9000, 3000, 100])
    points = in_blocks(np.zeros((len(y), 1)), y, ROUTES[1])
    sizes = np.bincount(points.collect_sample(points.rows, 2100).classes)
    assert sizes.tolist() == [pytest.approx(1000, abs=100), pytest.approx(1000, abs=100), 100]


@pytest.mark.slow
def test_kmeans_smote_fills_the_clusters_of_the_class_as_imbalanced_learn_does(spark):
    """Class 1 has a dense cluster, a sparse one, and a few rows in the cluster of class 0."""
    x, blob = make_blobs([600, 40, 40], centers=[[0, 0], [50, 0], [0, 50]], cluster_std=[1, 1, 3], random_state=0)
    y = ((blob > 0) | (np.arange(680) % 40 == 0)).astype(int)
    df = table(spark, x, y)
    new = (
        im.KMeansSMOTE(kmeans_estimator=3, density_exponent=1, id_col="id", provenance=True)
        .fit_resample(df)
        .where("synthetic")
        .toPandas()
    )
    peer = over_sampling.KMeansSMOTE(
        kmeans_estimator=KMeans(3, random_state=0), density_exponent=1, random_state=0
    ).fit_resample(x, y)[0]
    base = new.base_id.astype(int)
    assert len(new) == (y == 0).sum() - (y == 1).sum()
    assert set(blob[base]) == {1, 2}
    assert (blob[base] == 2).sum() == pytest.approx((peer[680:, 1] > 25).sum(), rel=0.03)
    near = brute_force(np.where(blob[:, None] == blob, pairwise(x), np.inf), 2)
    assert (near[base] == new.neighbor_id.to_numpy()[:, None]).any(axis=1).all()
    with pytest.raises(im.DataError, match=r"Class 1 .* no cluster .* cluster_balance_threshold.* Lower that"):
        im.KMeansSMOTE(kmeans_estimator=1, id_col="id").fit_resample(df)


def test_svm_smote_goes_inwards_from_support_vectors_in_danger_and_outwards_from_safe_ones(df):
    sampler = im.SVMSMOTE(out_step=0.3, id_col="id", provenance=True)
    new = sampler.fit_resample(df.where("label < 2")).where("synthetic").toPandas()
    x, y = X[Y < 2], Y[Y < 2]
    support = np.isin(range(len(y)), SVC().fit(x, y).support_) & (y == 1)
    n_other_class = (y[brute_force(pairwise(x), 10)] == 0).sum(axis=1)

    base = new.base_id.astype(int)
    steps = (new.a - x[base, 0]) / (x[new.neighbor_id.astype(int), 0] - x[base, 0])
    assert set(base[steps > 0]) == set(np.flatnonzero(support & (n_other_class >= 5) & (n_other_class < 10)))
    assert set(base[steps < 0]) == set(np.flatnonzero(support & (n_other_class < 5)))
    assert ((steps > 0).sum(), (steps < 0).sum()) == (220, 220)
    assert -0.3 < steps.min() < -0.28
    assert 0.95 < steps.max() < 1


@pytest.mark.slow
def test_a_step_outwards_stays_within_the_type(spark):
    df = spark.range(200).selectExpr("CAST(IF(id < 20, 127 - id * 3, id % 90) AS BYTE) AS x", "int(id < 20) AS label")
    result = im.SVMSMOTE(out_step=50).fit_resample(df)
    assert sum(row.x == 127 for row in result.collect()) > 5
    assert count_by(result, "label") == {0: 180, 1: 180}


def test_an_svm_of_the_rows_near_the_border_finds_most_support_vectors_of_all_rows(monkeypatch):
    monkeypatch.setattr(margin, "_SVM_ROWS", 1000)
    y = np.repeat([0, 1], [5000, 500])
    x = np.random.default_rng(0).normal(size=(len(y), 2)) + 2.5 * y[:, None]
    points = in_blocks(x, y, ROUTES[1])
    found = set(points.collect(margin.find_margin_rows(points, [1], SVC())).keys)
    true = {row for row in SVC().fit(x, y).support_ if y[row]}
    assert len(found & true) > 0.8 * len(true)
    assert len(found) < 2.5 * len(true)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sampler",
    [
        im.ClusterCentroids(),
        im.InstanceHardnessThreshold(estimator=LogisticRegression()),
        im.KMeansSMOTE(cluster_balance_threshold=0.2),
        im.SVMSMOTE(),
        im.RepeatedEditedNearestNeighbours(),
        im.CondensedNearestNeighbour(),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_blocks_on_the_executors_give_the_rows_that_the_driver_gives(df, monkeypatch, sampler):
    sampler = sampler.set_params(id_col="id")
    rows = df.where("label < 2")
    expected = bag(sampler.fit_resample(rows))
    monkeypatch.setattr(
        limits, "CLOSURE_VALUES", 0 if isinstance(sampler, im.RepeatedEditedNearestNeighbours) else 1000
    )
    assert bag(sampler.fit_resample(rows)) == expected
