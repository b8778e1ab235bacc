"""A driver program for test_cluster.py: TABLE FOLDER. It prints its findings as JSON on its last line."""

import json
import os
import signal
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from sklearn.tree import DecisionTreeClassifier

import imbal_spark as im
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils import limits

spark = SparkSession.builder.config("spark.log.level", "OFF").getOrCreate()
table = spark.read.parquet(sys.argv[1])
folder = Path(sys.argv[2])
limits.CLOSURE_VALUES = 0
limits.SEARCH_BLOCK_ROWS = 80


def bag(df):
    return Counter(map(tuple, df.collect()))


def through(df, mishap):
    """The same rows, by a step that the library takes for its own, and so does not copy."""

    def step(values: pd.Series) -> pd.Series:
        mishap(TaskContext.get())
        return values

    return df.withColumn("x", F.pandas_udf(wrap_udf(step), "double")("x"))


def fail_a_first_attempt(task):
    if task.partitionId() == 0 and task.attemptNumber() == 0:
        (folder / f"failed-{task.stageId()}").touch()
        raise RuntimeError("made to fail")


def kill_this_executor_once(task):
    if task.partitionId() == 1 and not (folder / "killed").exists():
        (folder / "killed").touch()
        executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
        assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
        os.kill(executor, signal.SIGKILL)


def flow(df):
    train, _ = im.train_test_split(df)
    return im.SMOTE(sampling_strategy=0.5).fit_resample(train)


def scores(df):
    return im.EasyEnsembleClassifier(n_estimators=2, estimator=DecisionTreeClassifier()).fit(df).transform(table)


found = {}
distinct = table.distinct()
changing = {
    "current_timestamp": distinct.withColumn("now", F.current_timestamp()),
    "rand after a shuffle": distinct.repartition(4, "y").withColumn("r", F.rand(1)),
    "limit": distinct.repartition(4).limit(2000),
    "dropDuplicates": distinct.withColumn("k", F.round("x", 3)).dropDuplicates(["k"]),
}
for name, df in changing.items():
    train, test = im.train_test_split(df)
    balanced, plan = im.RandomUnderSampler().resample(df)
    left = bag(train)
    right = bag(test)
    found[name] = {
        "exact": im.class_counts(balanced).counts == plan.after,
        "disjoint": not {row[:3] for row in left} & {row[:3] for row in right},
        "complete": left.total() + right.total() == df.count(),
        "repeatable": (left, right) == (bag(train.select("*")), bag(test.select("*"))),
    }

expected = bag(flow(table))
flaky = through(table, fail_a_first_attempt)
found["failed tasks"] = {"rows": bag(flow(flaky)) == expected, "model": bag(scores(flaky)) == bag(scores(table))}
found["killed executor"] = {"rows": bag(through(flow(table).repartition(4), kill_this_executor_once)) == expected}
print(json.dumps(found))
