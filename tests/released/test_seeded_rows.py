"""A seed gives the rows and the scores that it gave before.

The values in seeded_rows.json change only with a changelog entry that tells users so. After writing that entry, run

    python -m tests.released.test_seeded_rows
"""

import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vector
from pyspark.sql import SparkSession
from sklearn.linear_model import LogisticRegression

import imbal_spark as im
from tests.released.table import table

pytestmark = [pytest.mark.slow, pytest.mark.on_floor]

EXPECTED = Path(__file__).with_name("seeded_rows.json")
SEED = {"random_state": 7}
FEATURES = ["a", "b", "gappy", "items", "shop"]
COLUMNS = {
    "two classes": [*FEATURES, "label"],
    "three classes": [*FEATURES, "grade"],
    "ids": ["id", *FEATURES, "label"],
    "dummies": ["a", "b", "is_web", "is_phone", "label"],
    "categories": ["shop", "items", "label"],
    "weights": [*FEATURES, "weight", "label"],
    "groups": [*FEATURES, "customer", "label"],
    "days": [*FEATURES, "day", "label"],
}

SAMPLERS = {
    "under": ("two classes", im.RandomUnderSampler, {}),
    "under, replacement": ("two classes", im.RandomUnderSampler, {"replacement": True, "sampling_strategy": 0.5}),
    "under, ids and strata": ("ids", im.RandomUnderSampler, {"id_col": "id", "strata": ["shop"]}),
    "under, three classes": ("three classes", im.RandomUnderSampler, {}),
    "under, vector": ("vector", im.RandomUnderSampler, {}),
    "over": ("two classes", im.RandomOverSampler, {}),
    "over, counts": ("three classes", im.RandomOverSampler, {"sampling_strategy": {"high": 130, "middle": 90}}),
    "over, shrinkage": ("two classes", im.RandomOverSampler, {"shrinkage": 1}),
    "over, shrinkage of a vector": ("vector", im.RandomOverSampler, {"shrinkage": 0.5}),
    "subsets": ("two classes", im.EasyEnsembleSampler, {}),
    "subsets, three classes": ("three classes", im.EasyEnsembleSampler, {"n_subsets": 2}),
    "subsets, replacement": ("two classes", im.EasyEnsembleSampler, {"n_subsets": 3, "replacement": True}),
    "smote": ("two classes", im.SMOTE, {}),
    "smote, three classes": ("three classes", im.SMOTE, {"k_neighbors": 3, "standardize": True}),
    "smote, provenance": ("ids", im.SMOTE, {"id_col": "id", "provenance": True, "strata": ["shop"], "k_neighbors": 2}),
    "smote, dummies": ("dummies", im.SMOTE, {}),
    "smote, categories only": ("categories", im.SMOTE, {"categorical_cols": ["items"]}),
    "smote, vector": ("vector", im.SMOTE, {}),
    "smote, partition": ("two classes", im.SMOTE, {"neighbors": "partition"}),
    "smote, partition of a large class": ("large", im.SMOTE, {"neighbors": "partition"}),
    "borderline-1": ("two classes", im.BorderlineSMOTE, {}),
    "borderline-2": ("three classes", im.BorderlineSMOTE, {"kind": "borderline-2"}),
    "adasyn": ("two classes", im.ADASYN, {}),
    "adasyn, three classes": ("three classes", im.ADASYN, {"standardize": True}),
    "tomek": ("two classes", im.TomekLinks, {}),
    "tomek, vector": ("vector", im.TomekLinks, {"sampling_strategy": "all"}),
    "edited": ("two classes", im.EditedNearestNeighbours, {}),
    "edited, mode": ("three classes", im.EditedNearestNeighbours, {"kind_sel": "mode"}),
    "near miss 1": ("two classes", im.NearMiss, {"version": 1}),
    "near miss 2": ("three classes", im.NearMiss, {"version": 2}),
    "near miss 3": ("two classes", im.NearMiss, {"version": 3}),
    "smote and tomek": ("two classes", im.SMOTETomek, {}),
    "smote and edited": ("two classes", im.SMOTEENN, {}),
}
WEIGHTERS = {
    "balanced": ("three classes", {"label_col": "grade"}),
    "given, times a column": ("weights", {"class_weight": {1: 20}, "weight_col": "weight"}),
    "costs": ("two classes", {"cost_matrix": {0: {1: 1}, 1: {0: 8}}}),
}
SPLITS = {
    "plain": ("two classes", {}),
    "three classes, a number of rows": ("three classes", {"test_size": 50}),
    "ids and strata": ("ids", {"id_col": "id", "strata": ["shop"]}),
    "group": ("groups", {"group_col": "customer"}),
    "time": ("days", {"time_col": "day"}),
}
FOLDS = {
    "plain": ("two classes", {}),
    "three classes": ("three classes", {"n_splits": 3}),
    "ids and strata": ("ids", {"id_col": "id", "strata": ["shop"]}),
    "group": ("groups", {"group_col": "customer", "n_splits": 4}),
}
CLASSIFIERS = {
    "no sampler": ("weights", im.ResampledClassifier, {"weight_col": "weight"}),
    "under-sampled": ("two classes", im.ResampledClassifier, {"sampler": im.RandomUnderSampler(**SEED)}),
    "easy ensemble": ("groups", im.EasyEnsembleClassifier, {"n_estimators": 3, "group_col": "customer"}),
    "self-paced": ("two classes", im.SelfPacedEnsembleClassifier, {"n_estimators": 3}),
    "cascade": ("two classes", im.BalanceCascadeClassifier, {"n_estimators": 3}),
    "rusboost": ("two classes", im.RUSBoostClassifier, {"n_estimators": 3}),
}


def make_tables(spark, store):
    whole = store(table(spark))
    tables = {name: whole.select(*columns) for name, columns in COLUMNS.items()}
    assembler = VectorAssembler(inputCols=["a", "b", "items"], outputCol="features")
    tables["vector"] = store(assembler.transform(whole).select("features", "label"))
    # The smaller class is too large for one cell of the search.
    large = spark.range(0, 92_000, 1, 1).selectExpr(
        "id * id % 100003 / 1024 AS a", "id * id * id % 99991 / 1024 AS b", "int(id < 45000) AS label"
    )
    tables["large"] = store(large)
    return tables


def plain(value):
    """Floats have 9 digits, as their last ones vary with the versions of numpy and the JVM."""
    if isinstance(value, Vector):
        return [plain(float(each)) for each in value.toArray()]
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def fingerprint(df):
    lines = sorted(json.dumps([plain(value) for value in row]) for row in df.collect())
    digest = hashlib.sha256("\n".join([repr(df.dtypes), *lines]).encode()).hexdigest()
    return f"{len(lines)} rows, {digest[:16]}"


def label_of(df):
    return "grade" if "grade" in df.columns else "label"


def sampled(tables, name):
    source, kind, settings = SAMPLERS[name]
    df = tables[source]
    return fingerprint(kind(label_col=label_of(df), **SEED, **settings).fit_resample(df))


def weighted(tables, name):
    source, settings = WEIGHTERS[name]
    return fingerprint(im.ClassWeighter(**settings).fit_resample(tables[source]))


def split(tables, name):
    source, settings = SPLITS[name]
    df = tables[source]
    return [fingerprint(part) for part in im.train_test_split(df, label_of(df), **SEED, **settings)]


def folded(tables, name):
    source, settings = FOLDS[name]
    df = tables[source]
    return fingerprint(im.add_fold_column(df, label_of(df), **SEED, **settings))


def scored(tables, name):
    source, kind, settings = CLASSIFIERS[name]
    # Newton's method ends at the optimum itself, so the versions of scikit-learn agree.
    member = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    model = kind(estimator=member, **SEED, **settings).fit(tables[source])
    rows = model.transform(tables["ids"])
    result = im.evaluate(rows)
    figures = {
        "threshold": model.threshold,
        "roc_auc": result.roc_auc,
        "average_precision": result.average_precision,
        "brier_score": result.brier_score,
    }
    scores = {f"row {row.id}": row.probability for row in rows.where("id < 7").orderBy("id").collect()}
    return {key: round(value, 8) for key, value in (figures | scores).items()}


@pytest.fixture(scope="module")
def tables(spark, stored):
    return make_tables(spark, stored)


@pytest.fixture(scope="module")
def expected():
    return json.loads(EXPECTED.read_text("utf-8"))


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_seed_gives_a_sampler_the_same_rows(tables, expected, name):
    assert sampled(tables, name) == expected["samplers"][name]


@pytest.mark.parametrize("name", WEIGHTERS)
def test_the_classes_get_the_same_weights(tables, expected, name):
    assert weighted(tables, name) == expected["weights"][name]


@pytest.mark.parametrize("name", SPLITS)
def test_a_seed_gives_the_same_split(tables, expected, name):
    assert split(tables, name) == expected["splits"][name]


@pytest.mark.parametrize("name", FOLDS)
def test_a_seed_gives_the_same_folds(tables, expected, name):
    assert folded(tables, name) == expected["folds"][name]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_seed_gives_a_classifier_the_same_scores(tables, expected, name):
    assert scored(tables, name) == pytest.approx(expected["classifiers"][name], abs=1e-6)


def write_expected():
    os.environ["PYSPARK_PYTHON"] = sys.executable
    spark = SparkSession.builder.master("local[2]").config("spark.sql.shuffle.partitions", "3").getOrCreate()
    sections = {
        "samplers": (sampled, SAMPLERS),
        "weights": (weighted, WEIGHTERS),
        "splits": (split, SPLITS),
        "folds": (folded, FOLDS),
        "classifiers": (scored, CLASSIFIERS),
    }
    with tempfile.TemporaryDirectory() as folder:

        def store(df):
            path = f"{tempfile.mkdtemp(dir=folder)}/rows"
            df.write.parquet(path)
            return spark.read.parquet(path)

        tables = make_tables(spark, store)
        values = {key: {name: run(tables, name) for name in names} for key, (run, names) in sections.items()}
    EXPECTED.write_text(json.dumps(values, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    write_expected()
