"""Metrics, training and scoring."""

from functools import partial

import imblearn.ensemble
import numpy as np
from benchmarks.bench import Case, consume, in_memory
from benchmarks.sampling import IN_MEMORY
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import imbal_spark as im
from imbal_spark._learning.ensemble import Ensemble, Preprocessing
from imbal_spark._learning.export import to_member
from imbal_spark._learning.member import default_estimator


def evaluate(bench):
    size = bench.rows(20_000_000)

    def make():
        rows = bench.spark.range(size).selectExpr("int(rand(1) < 0.01) AS label", "randn(99) AS z")
        return rows.selectExpr("label", "1 / (1 + exp(4 - 2 * label - z)) AS probability")

    df = bench.spark.read.parquet(bench.path(f"scores-{size}", make))

    def ours():
        result = im.evaluate(df)
        return result.roc_auc, result.average_precision

    def scikit_learn():
        data = df.toPandas()
        given = data.label.to_numpy(), data.probability.to_numpy()
        return metrics.roc_auc_score(*given), metrics.average_precision_score(*given)

    def agree(results):
        for found in results.values():  # MLlib bins the scores
            np.testing.assert_allclose(
                found, results["ours"][: len(found)], rtol=0, atol=1e-9 if len(found) > 1 else 1e-3
            )

    peers = {
        "toPandas and scikit-learn": scikit_learn,
        "MLlib's evaluator, ROC AUC only": lambda: [
            BinaryClassificationEvaluator(rawPredictionCol="probability").evaluate(df)
        ],
    }
    yield Case(f"ROC AUC and average precision, {size:,} scores", ours, peers, agree)


def easy_ensemble(bench):
    rows = bench.table()
    size = bench.rows(5_000_000)
    train = rows.where("id % 50 > 0").drop("id")
    test = rows.where("id % 50 = 0")
    (x, y) = in_memory(train)
    (test_x, test_y) = in_memory(test)

    def no_worse(results):
        ours = im.evaluate(results["ours"].transform(test)).average_precision
        theirs = metrics.average_precision_score(test_y, results[IN_MEMORY].predict_proba(test_x)[:, 1])
        assert ours >= theirs
        return f" (average precision {ours:.3f} against {theirs:.3f})"

    peer = imblearn.ensemble.EasyEnsembleClassifier(n_jobs=-1, random_state=0)
    title = f"EasyEnsemble fit, {size * 49 // 50:,} x 30"
    yield Case(title, lambda: im.EasyEnsembleClassifier().fit(train), {IN_MEMORY: lambda: peer.fit(x, y)}, no_worse)


def classifiers(bench):
    df = bench.table(1_000_000)
    models = {}
    x, y = in_memory(df)

    def fit(name):
        models[name] = getattr(im, f"{name}Classifier")(**{"n_estimators": 3} if bench.is_warming else {}).fit(df)
        return 0

    for name in ("SelfPacedEnsemble", "BalanceCascade"):
        yield Case(f"{name} fit, {len(y):,} x 30", partial(fit, name))
    peer = imblearn.ensemble.RUSBoostClassifier(DecisionTreeClassifier(max_depth=3), learning_rate=0.3, random_state=0)
    yield Case(
        f"RUSBoost fit, {len(y):,} x 30",
        partial(fit, "RUSBoost"),
        {IN_MEMORY: lambda: peer.fit(x, y)},
        lambda results: f" (of 50 members, the peer stops at {len(peer.estimators_)})",
    )
    yield Case("transform of those rows, self-paced", lambda: consume(models["SelfPacedEnsemble"].transform(df)))


def scoring(bench):
    x, y = in_memory(bench.table(200_000, 30, 0.2))
    estimators = [default_estimator(20_000).fit(x[part::10], y[part::10]) for part in range(10)]
    ensemble = Ensemble.mean([to_member(each, x[:1000], Preprocessing()) for each in estimators])

    def ours():
        score = ensemble.scorer()
        return np.concatenate(
            [score(np.asfortranarray(x[start : start + 10_000])) for start in range(0, len(x), 10_000)]
        )

    def scikit_learn():
        with threadpool_limits(1):
            return np.mean([each.decision_function(x) for each in estimators], axis=0)

    yield Case(f"scoring {len(x):,} rows by 1,000 trees, one thread", ours, {"scikit-learn": scikit_learn})


GROUPS = evaluate, easy_ensemble, classifiers, scoring
