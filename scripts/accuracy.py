"""Average precision beside the peers, on two-class Parquet files: python scripts/accuracy.py FILE:LABEL ...

Each seed splits a file 60:40 by class. Every method trains on the same rows and is measured on the same others. In
brackets is the mean probability over the base rate, which is 1 for a calibrated model.
"""

import argparse
import tempfile
from pathlib import Path

import imblearn.ensemble
import numpy as np
import pandas as pd
from benchmarks.session import start
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import imbal_spark as im

OURS = {
    "easy-ensemble": im.EasyEnsembleClassifier,
    "balance-cascade": im.BalanceCascadeClassifier,
    "self-paced": im.SelfPacedEnsembleClassifier,
    "rusboost": im.RUSBoostClassifier,
    "none": im.ResampledClassifier,
}
PEERS = {"imbalanced-learn": imblearn.ensemble.EasyEnsembleClassifier, "boosting": HistGradientBoostingClassifier}


def measure(spark, folder, data, label, seed, arguments):
    """Each method's average precision and calibration."""
    rare = data[label].value_counts().index[-1]
    train, test = train_test_split(data, train_size=0.6, stratify=data[label], random_state=seed)
    for name, rows in {"train": train, "test": test}.items():
        rows.to_parquet(f"{folder}/{name}", index=False, row_group_size=20_000)
    for method in arguments.methods:
        if method in PEERS:
            x = pd.get_dummies(data.drop(columns=label)).astype(float).dropna(axis=1, how="all")
            x = x if method == "boosting" else x.fillna(x.loc[train.index].median())
            model = PEERS[method](random_state=seed).fit(x.loc[train.index].to_numpy(), train[label] == rare)
            truth = test[label] == rare
            scores = model.predict_proba(x.loc[test.index].to_numpy())[:, 1]
        else:
            estimator = DecisionTreeClassifier() if arguments.trees else None
            classifier = OURS[method](label_col=label, pos_label=rare, estimator=estimator, random_state=seed)
            scored = classifier.fit(spark.read.parquet(f"{folder}/train")).transform(
                spark.read.parquet(f"{folder}/test")
            )
            result = scored.select(f"`{label}`", "probability").toPandas()
            truth = result[label] == rare
            scores = result.probability
        yield average_precision_score(truth, scores), scores.mean() / truth.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", metavar="FILE:LABEL")
    parser.add_argument("--methods", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--trees", action="store_true", help="single decision trees as our members")
    arguments = parser.parse_args()

    spark = start()
    means = []
    print(f"| data | {' | '.join(arguments.methods)} |\n| --- |{' --: |' * len(arguments.methods)}")
    for path, _, label in (each.rpartition(":") for each in arguments.sets):
        data = pd.read_parquet(path)
        runs = []
        for seed in range(arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                runs.append(list(measure(spark, folder, data, label, seed, arguments)))
        mean = np.mean(runs, axis=0)
        spread = np.std(runs, axis=0)[:, 0]
        cells = (
            f"{ap:.3f}{f' ± {sd:.3f}' * (len(runs) > 1)} ({ratio:.2f})"
            for (ap, ratio), sd in zip(mean, spread, strict=True)
        )
        print(f"| {Path(path).stem} | {' | '.join(cells)} |", flush=True)
        means.append(mean[:, 0])
    print(f"| mean | {' | '.join(f'{each:.3f}' for each in np.mean(means, axis=0))} |")


if __name__ == "__main__":
    main()
