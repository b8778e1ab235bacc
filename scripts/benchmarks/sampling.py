"""SMOTE and the random samplers."""

import numpy as np
import pandas as pd
from benchmarks.bench import Case, consume, in_memory
from imblearn import over_sampling
from pyspark.ml.linalg import SparseVector, VectorUDT
from pyspark.sql import Window
from pyspark.sql import functions as F
from pyspark.sql import types as T
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

import imbal_spark as im

ROUND_TRIP = "toPandas, imbalanced-learn and back"
IN_MEMORY = "imbalanced-learn, in memory"


def peer_smote(kind=over_sampling.SMOTE, **settings):
    return kind(k_neighbors=NearestNeighbors(n_neighbors=6, n_jobs=-1), **settings)


def beside_the_driver(title, df):
    def through_the_driver():
        values, labels = peer_smote().fit_resample(*in_memory(df))
        return consume(
            df.sparkSession.createDataFrame(
                pd.DataFrame(values, columns=df.columns[:-1], copy=False).assign(label=labels)
            )
        )

    return Case(title, lambda: consume(im.SMOTE().fit_resample(df)), {ROUND_TRIP: through_the_driver})


def smote(bench):
    yield beside_the_driver(f"SMOTE, {bench.rows(5_000_000):,} x 30 at 1%", bench.table().drop("id"))


def large_minority(bench):
    df = bench.table(2_900_000, 18, 170 / 2900).drop("id")
    x, y = in_memory(df)
    yield Case(
        f"SMOTE, {len(y):,} x 18 with {y.sum():,} minority rows",
        lambda: consume(im.SMOTE().fit_resample(df)),
        {IN_MEMORY: lambda: np.bincount(peer_smote().fit_resample(x, y)[1])},
    )


def smote_shapes(bench):
    for rows, features, ratio in ((1_000_000, 5, 10_000), (100_000, 300, 4)):
        df = bench.table(rows, features, 1 / (ratio + 1)).drop("id")
        yield beside_the_driver(f"SMOTE, {bench.rows(rows):,} x {features} at 1:{ratio:,}", df)

    shops = {f"shop{i}": F.expr(f"concat('s', pmod(xxhash64(id, {i}), {5 * 3**i}))") for i in range(3)}
    mixed = bench.table(200_000, 8, 0.05).withColumns(shops).drop("id")

    def with_categories():
        frame = mixed.toPandas()
        values, labels = peer_smote(over_sampling.SMOTENC, categorical_features=list(shops)).fit_resample(
            frame.drop(columns="label"), frame.label
        )
        return consume(bench.spark.createDataFrame(values.assign(label=labels)))

    title = f"SMOTE, {bench.rows(200_000):,} rows of 8 numbers and 3 categories"
    yield Case(title, lambda: consume(im.SMOTE().fit_resample(mixed)), {ROUND_TRIP: with_categories})

    size = bench.rows(100_000)
    random = np.random.default_rng(0)
    positions = np.arange(20) * 500 + random.integers(500, size=(size, 20))
    x = sparse.csr_matrix((random.random(positions.size), positions.ravel(), np.arange(size + 1) * 20), (size, 10_000))
    y = (np.arange(size) % 10 == 0).astype(int)

    def as_table():
        parts = zip(positions.tolist(), x.data.reshape(size, 20).tolist(), y.tolist(), strict=True)
        rows = [(SparseVector(10_000, indices, values), label) for indices, values, label in parts]
        return bench.spark.createDataFrame(rows, T.StructType().add("vector", VectorUDT()).add("label", "integer"))

    vectors = bench.spark.read.parquet(bench.path(f"sparse-{size}", as_table))
    yield Case(
        f"SMOTE, {size:,} sparse vectors of 20 values in 10,000",
        lambda: consume(im.SMOTE().fit_resample(vectors)),
        {IN_MEMORY: lambda: np.bincount(peer_smote().fit_resample(x, y)[1])},
    )


def under(bench):
    df = bench.table()

    def least():
        return min(row[1] for row in df.groupBy("label").count().collect())

    def window():
        # A literal limit lets Spark drop rows early where it can.
        number = F.row_number().over(Window.partitionBy("label").orderBy(F.rand(0)))
        return consume(df.withColumn("n", number).where(F.col("n") <= least()).drop("n"))

    def top():
        return consume(df.where("label = 0").orderBy(F.rand(0)).limit(least()).union(df.where("label = 1")))

    title = f"exact under-sampling, {bench.rows(5_000_000):,} x 30"
    yield Case(title, lambda: consume(im.RandomUnderSampler().fit_resample(df)), {"a row_number window": window})
    by_id = im.RandomUnderSampler(id_col="id")
    yield Case("the same with id_col", lambda: consume(by_id.fit_resample(df)), {"orderBy(rand).limit(n)": top})


def others(bench):
    df = bench.table(1_000_000)
    for title, resample in {
        "RandomOverSampler": im.RandomOverSampler().fit_resample,
        "RandomOverSampler(shrinkage=1)": im.RandomOverSampler(shrinkage=1).fit_resample,
        "EasyEnsembleSampler": im.EasyEnsembleSampler().fit_resample,
        "ClassWeighter": im.ClassWeighter().fit_resample,
        "train_test_split": lambda rows: im.train_test_split(rows)[0],
    }.items():
        yield Case(f"{title}, {bench.rows(1_000_000):,} x 30", lambda resample=resample: consume(resample(df)))


GROUPS = smote, large_minority, smote_shapes, under, others
