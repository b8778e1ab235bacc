"""Costs, reasons and local scoring on a Parquet file: python scripts/production.py FILE LABEL [SETTING=VALUE ...]

The settings are those of `train`, with values in YAML. With costs among them, it prints the test cost of the cost rule
beside that of the best threshold, for each seed. With --speed it times reasons and local scoring instead.
"""

import argparse
import tempfile
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import yaml
from benchmarks.session import start
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import imbal_spark as im
from imbal_spark._features.encoder import FeatureEncoder, ModelFeature
from imbal_spark._learning.ensemble import CalibratedEnsembles, Ensemble, Preprocessing
from imbal_spark._learning.export import to_member
from imbal_spark._learning.sigmoid import Sigmoid

EXPLAINED_ROWS = 10_000
BATCH_ROWS = 100_000


def seconds(work, repeats):
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        begin = time.perf_counter()
        work()
        times.append(time.perf_counter() - begin)
    return float(np.median(times[1:]))


def compare_costs(df, label, settings, seeds):
    print("| seed | no alerts | best threshold | cost rule | kept |\n| --- | --: | --: | --: | --- |")
    for seed in range(seeds):
        costs = im.train(df, label, metric="cost", random_state=seed, progress=False, **settings).to_dict()["costs"]
        cells = [f"{figures['cost']:,.0f}" for figures in costs["test"].values()]
        print(f"| {seed} | {' | '.join(cells)} | {costs['kept']} |", flush=True)


def time_default_model(spark, df, label, settings, folder):
    model = im.BalancedBaggingClassifier(label_col=label, **settings).fit(df)
    model.save(f"{folder}/model")
    local = im.load_local_model(f"{folder}/model")
    model.transform(df).orderBy("probability", ascending=False).limit(EXPLAINED_ROWS).write.parquet(f"{folder}/alerts")
    alerts = spark.read.parquet(f"{folder}/alerts")
    explain = seconds(lambda: model.explain(alerts).write.format("noop").mode("overwrite").save(), 3)
    row = alerts.limit(1).toPandas()
    trees = sum(len(member.trees) for member in model.ensembles.members)
    print(f"{trees:,} trees, {len(model.feature_cols)} features")
    print(f"reasons for {EXPLAINED_ROWS:,} rows on Spark: {explain:.1f} s")
    print(f"reasons for one local row: {1000 * seconds(lambda: local.explain(row), 5):.0f} ms")
    print(f"one local row: {1000 * seconds(lambda: local.predict_proba(row.copy()), 300):.2f} ms")
    return local


def time_beside_scikit_learn(local, rows, label):
    """Both sides score the same five members, fitted here on the numeric columns."""
    x = rows.drop(columns=label).select_dtypes("number").astype(float)
    settings = {"max_iter": 200, "max_leaf_nodes": 12, "l2_regularization": 3.0, "early_stopping": False}
    estimators = [
        HistGradientBoostingClassifier(**settings).fit(x.to_numpy()[part::5], rows[label][part::5]) for part in range(5)
    ]
    members = [to_member(estimator, x.to_numpy(), Preprocessing()) for estimator in estimators]
    same = replace(
        local,
        encoder=FeatureEncoder([ModelFeature(name, "number") for name in x]),
        ensembles=CalibratedEnsembles([Ensemble.mean(members)], [Sigmoid(1.0, 0.0)]),
    )
    for threads in (1, None):
        for batch, repeats in ((x[:1], 50), (x[:BATCH_ROWS], 3)):
            with threadpool_limits(threads):
                ours = seconds(lambda batch=batch: same.predict_proba(batch.copy()), repeats)
                theirs = seconds(lambda b=batch: [each.decision_function(b.to_numpy()) for each in estimators], repeats)
            print(
                f"{len(batch):,} rows, threads {threads or 'all'}: {1000 * ours:.1f} ms, {theirs / ours:.1f}x as fast"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("label")
    parser.add_argument("settings", nargs="*", metavar="SETTING=VALUE")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    settings = {name: yaml.safe_load(value) for name, value in (each.split("=") for each in arguments.settings)}
    spark = start()
    df = spark.read.parquet(arguments.file)
    if not arguments.speed:
        compare_costs(df, arguments.label, settings, arguments.seeds)
        return
    with tempfile.TemporaryDirectory() as folder:
        local = time_default_model(spark, df, arguments.label, settings, folder)
    time_beside_scikit_learn(local, pd.read_parquet(arguments.file), arguments.label)


if __name__ == "__main__":
    main()
