"""What LightGBM learns from a weighted sample, beside what it learns from all rows.

python scripts/hard_negatives.py curve FILE:LABEL CHART.svg   average precision by the rows kept, over three splits
python scripts/hard_negatives.py large [ROWS]                 accuracy and time on generated rows at 1:1,000
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.session import start
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

import imbal_spark as im
from imbal_spark._utils.charts import Axis, Line, Plot

SAMPLERS = {
    "hard negatives": im.HardNegativeSampler,
    "uniform": lambda **settings: im.RandomUnderSampler(weighted=True, **settings),
}
RATIOS = (0.5, 0.2, 0.1, 0.025)


def fit(rows, label):
    """The penalty keeps LightGBM stable on a very rare class. With its defaults, all rows give far less."""
    model = LGBMClassifier(n_estimators=300, learning_rate=0.05, num_leaves=15, reg_lambda=10, verbose=-1)
    x = rows.drop(columns=[label, "id", "sample_weight"], errors="ignore")
    return model.fit(x, rows[label], sample_weight=rows.get("sample_weight"))


def measure(model, test, label):
    """The average precision, and the mean probability over the base rate."""
    scores = model.predict_proba(test.drop(columns=[label, "id"], errors="ignore"))[:, 1]
    return average_precision_score(test[label], scores), scores.mean() / test[label].mean()


def curve(arguments, folder):
    spark = start()
    path, label = arguments.data.split(":")
    rows = pd.read_parquet(path)
    records = []
    for seed in range(3):
        train, test = train_test_split(rows, train_size=0.6, stratify=rows[label], random_state=seed)
        train.to_parquet(f"{folder}/{seed}", index=False, row_group_size=20_000)
        df = spark.read.parquet(f"{folder}/{seed}")
        records.append(("all rows", 1.0, *measure(fit(train, label), test, label)))
        for name, sampler in SAMPLERS.items():
            for ratio in RATIOS:
                sample = (
                    sampler(label_col=label, sampling_strategy=ratio, random_state=seed).fit_resample(df).toPandas()
                )
                records.append((name, round(len(sample) / len(train), 4), *measure(fit(sample, label), test, label)))
    table = pd.DataFrame(records, columns=["rows", "share", "average_precision", "calibration"])
    means = table.groupby(["rows", "share"], as_index=False).mean()
    print(means.round(4).to_string(index=False))

    x_axis = Axis("share of the rows kept", 0.001, 0.1, log=True)
    by_name = dict(list(means.groupby("rows")))
    lines = [
        Line(name, by_name[name].share.to_numpy(), by_name[name].average_precision.to_numpy()) for name in SAMPLERS
    ]
    level = by_name["all rows"].average_precision.item()
    lines.append(Line("all rows", [x_axis.low, x_axis.high], [level, level], style="dashed"))
    y_axis = Axis("average precision", np.floor(10 * means.average_precision.min()) / 10, np.ceil(10 * level) / 10)
    Path(arguments.chart).write_text(Plot("LightGBM on a weighted sample", x_axis, y_axis, lines).svg + "\n")


def large(arguments, folder):
    """The samplers run on two executors of 1 GB. The driver needs more, to fetch all rows."""
    spark = start(**{"spark.master": "local-cluster[2,1,1024]", "spark.executor.memory": "1g"})
    n_test_rows = arguments.rows // 4
    generated = im.make_classification(spark, arguments.rows + n_test_rows, n_features=20, weights=[0.999])
    generated.write.parquet(f"{folder}/all")
    is_test = "pmod(xxhash64(id), 5) = 0"
    spark.read.parquet(f"{folder}/all").where(f"NOT {is_test}").write.parquet(f"{folder}/train")
    test = spark.read.parquet(f"{folder}/all").where(is_test).toPandas()
    df = spark.read.parquet(f"{folder}/train")

    sources = {name: sampler(sampling_strategy=1 / 18, id_col="id").fit_resample for name, sampler in SAMPLERS.items()}
    sources["hard negatives"](df.where("id < 200000")).count()  # to warm up
    for name, source in (sources | {"all rows": lambda rows: rows}).items():
        began = time.perf_counter()
        rows = source(df).toPandas()
        fetched = time.perf_counter()
        model = fit(rows, "label")
        seconds = f"{fetched - began:.0f} s to get them and {time.perf_counter() - fetched:.0f} s to fit"
        precision, ratio = measure(model, test, "label")
        print(f"{name}: {len(rows):,} rows, {seconds}, average precision {precision:.4f} ({ratio:.2f})", flush=True)
    spark.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("curve")
    command.add_argument("data", metavar="FILE:LABEL")
    command.add_argument("chart", metavar="CHART.svg")
    command.set_defaults(run=curve)
    command = commands.add_parser("large")
    command.add_argument("rows", nargs="?", type=int, default=20_000_000)
    command.set_defaults(run=large)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments.run(arguments, folder)


if __name__ == "__main__":
    main()
