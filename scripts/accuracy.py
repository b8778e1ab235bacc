"""Average precision and fit time beside the peers, on Parquet files: python scripts/accuracy.py FILE:LABEL[:TIME] ...

A file NAME.train.parquet is measured on NAME.test.parquet. Any other is split 60:40 by class, once for each seed. With
more than two classes, the average precision is the macro mean. In brackets is the mean probability over the base rate,
which is 1 for a calibrated model; with more classes, that of the rarest. The peers get the rows in memory, all cores,
and the hour and weekday of a timestamp. CatBoost is no dependency: install it to measure it.
"""

import argparse
import tempfile
import time
from pathlib import Path

import imblearn.ensemble
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from benchmarks.session import start
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from imbal_spark.models.names import METHODS, make_classifier


def catboost(x, seed):
    from catboost import CatBoostClassifier

    categories = list(x.select_dtypes("category"))
    return CatBoostClassifier(300, cat_features=categories, random_seed=seed, verbose=False, allow_writing_files=False)


PEERS = {
    "CatBoost": catboost,
    "LightGBM": lambda x, seed: lightgbm.LGBMClassifier(random_state=seed, verbose=-1),
    "XGBoost": lambda x, seed: xgboost.XGBClassifier(random_state=seed, enable_categorical=True),
    "imbalanced-learn": lambda x, seed: imblearn.ensemble.BalancedRandomForestClassifier(random_state=seed, n_jobs=-1),
}


def peer_features(rows, peer):
    columns = {}
    for number, (_, column) in enumerate(rows.items()):
        if pd.api.types.is_datetime64_any_dtype(column):
            columns |= {f"hour{number}": column.dt.hour, f"weekday{number}": column.dt.weekday}
        elif pd.api.types.is_numeric_dtype(column):
            columns[f"x{number}"] = column.astype(float)
        else:
            categories = column.astype(str).astype("category")
            columns[f"x{number}"] = categories.cat.codes if peer == "imbalanced-learn" else categories
    return pd.DataFrame(columns)


def run_peer(peer, train, test, label, seed):
    x = peer_features(pd.concat([train, test], ignore_index=True).drop(columns=label), peer)
    model = PEERS[peer](x, seed)
    began = time.perf_counter()
    model.fit(x[: len(train)], train[label])
    seconds = time.perf_counter() - began
    return test[label].to_numpy(), model.predict_proba(x[len(train) :]), seconds


def run_ours(spark, method, train, test, settings):
    label = settings["label_col"]
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in {"train": train, "test": test}.items():
            rows.to_parquet(f"{folder}/{name}", index=False, row_group_size=20_000, coerce_timestamps="us")
        df = spark.read.parquet(f"{folder}/train")
        began = time.perf_counter()
        model = make_classifier(method, settings).fit(df)
        seconds = time.perf_counter() - began
        scored = model.transform(spark.read.parquet(f"{folder}/test")).select(f"`{label}`", "probability").toPandas()
    probabilities = np.vstack(scored.probability)
    if len(model.classes) == 2:
        probabilities = np.hstack([1 - probabilities, probabilities])
    return scored[label].to_numpy(), probabilities, seconds


def read_splits(path, label, arguments):
    """Yield the training and test rows for each seed. The classes are numbered from the commonest to the rarest."""
    rows = pd.read_parquet(path)
    n_training_rows = len(rows)
    if ".train." in path:
        rows = pd.concat([rows, pd.read_parquet(path.replace(".train.", ".test."))], ignore_index=True)
    rows = rows.drop(columns=arguments.exclude, errors="ignore")
    classes = rows[label].value_counts().index
    if arguments.classes:
        classes = classes[classes.astype(str).isin(arguments.classes)]
        rows = rows[rows[label].isin(classes)]
    rows = rows.assign(**{label: classes.get_indexer(rows[label])})
    for seed in range(arguments.seeds):
        if ".train." in path:
            yield seed, rows[:n_training_rows], rows[n_training_rows:]
        else:
            yield seed, *train_test_split(rows, train_size=0.6, stratify=rows[label], random_state=seed)


def figures(truth, probabilities, seconds):
    n_classes = probabilities.shape[1]
    measured = [1] if n_classes == 2 else range(n_classes)
    precision = np.mean([average_precision_score(truth == each, probabilities[:, each]) for each in measured])
    return precision, probabilities[:, -1].mean() / (truth == n_classes - 1).mean(), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", metavar="FILE:LABEL[:TIME]")
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, *PEERS], default=["balanced-bagging", *PEERS])
    parser.add_argument("--exclude", nargs="+", default=[], help="columns that are no features")
    parser.add_argument("--classes", nargs="+", help="use only the rows of these classes")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--trees", action="store_true", help="single decision trees as our members")
    arguments = parser.parse_args()

    ours = [method for method in arguments.methods if method in METHODS]
    spark = start() if ours else None
    means = []
    print(f"| data | {' | '.join(arguments.methods)} |\n| --- |{' --: |' * len(arguments.methods)}")
    for given in arguments.sets:
        path, label, *time_col = given.split(":")
        runs = []
        for seed, train, test in read_splits(path, label, arguments):
            estimator = DecisionTreeClassifier() if arguments.trees else None
            settings = {"label_col": label, "time_col": next(iter(time_col), None), "estimator": estimator}
            settings["categorical_cols"] = list(train.select_dtypes(object))  # also those that look like numbers
            if ours and not means and not runs:  # to warm Spark up
                run_ours(spark, ours[0], train[:20_000], test[:100], settings)
            results = [
                run_ours(spark, method, train, test, settings | {"random_state": seed})
                if method in ours
                else run_peer(method, train, test, label, seed)
                for method in arguments.methods
            ]
            runs.append([figures(*result) for result in results])
        mean = np.mean(runs, axis=0)
        spreads = [f" ± {each:.3f}" * (len(runs) > 1) for each in np.std(runs, axis=0)[:, 0]]
        cells = [
            f"{precision:.3f}{spread} ({ratio:.2f}), {seconds:.1f} s"
            for (precision, ratio, seconds), spread in zip(mean, spreads, strict=True)
        ]
        print(f"| {Path(path).name.partition('.')[0]} | {' | '.join(cells)} |", flush=True)
        means.append(mean[:, 0])
    print(f"| mean | {' | '.join(f'{each:.3f}' for each in np.mean(means, axis=0))} |")


if __name__ == "__main__":
    main()
