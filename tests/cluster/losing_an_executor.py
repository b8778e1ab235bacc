"""A driver program for test_lost_executors.py: TABLE FOLDER. It prints its findings as JSON on its last line."""

import json
import os
import signal
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import imbal_spark as im
from imbal_spark._spark import spark_pool
from imbal_spark._spark.frames import to_pandas
from imbal_spark._spark.pinning import policy
from imbal_spark._utils import limits

spark = SparkSession.builder.config("spark.log.level", "OFF").config("spark.task.maxFailures", 6).getOrCreate()
table = spark.read.parquet(sys.argv[1])
folder = Path(sys.argv[2])


def bag(df):
    return Counter(map(tuple, df.select("*").collect()))


def executor_process(_):
    """The parent of the daemon that forked this Python worker."""
    return int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])


def kill_the_executors():
    """Both of this program's executors, so that it does not matter which has a copy. The master replaces them."""
    processes = set()
    while len(processes) < 2:
        processes |= set(spark.sparkContext.parallelize(range(8), 8).map(executor_process).collect())
    for process in processes:
        assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{process}/cmdline").read_bytes()
        os.kill(process, signal.SIGKILL)


def pool_of_sums(checkpoints):
    """A pool whose blocks add up to the number of rows plus twice the number of positives."""
    pool = spark_pool.SparkPool(
        spark_pool.pack_blocks(table.select("label"), lambda frame: frame["label"].to_numpy()), checkpoints
    )
    for change in (lambda labels: labels * 2, lambda labels: labels + 1):
        pool.update(change)
        pool.gather(len)
    return pool


def total(pool):
    return int(pool.reduce(sum, lambda left, right: left + right))


def as_under_connect(work):
    """Run `work` as if under Connect, where a CheckpointChain keeps local checkpoints."""
    is_connect = policy.is_connect
    policy.is_connect = spark_pool.is_connect = lambda df: True
    try:
        return work()
    finally:
        policy.is_connect = spark_pool.is_connect = is_connect


limits.DRIVER_AGGREGATION_ROWS = 0
changing = table.withColumn("r", F.rand())
with im.scratch(folder), closing(policy.CheckpointChain()) as chain_of_files:
    in_scratch = policy.pin(changing)
    rows_in_scratch = bag(in_scratch)
    pool_of_files = pool_of_sums(chain_of_files)
    kill_the_executors()
    found = {"scratch": bag(in_scratch) == rows_in_scratch, "pool of files": total(pool_of_files) == 3600}

cached = policy.pin(table.repartition(4), always=True)
checkpointed = policy.pin(changing)
pool_of_caches = pool_of_sums(policy.CheckpointChain())
pool_of_checkpoints = as_under_connect(lambda: pool_of_sums(policy.CheckpointChain()))
expected = bag(im.RandomUnderSampler().fit_resample(table))
kill_the_executors()

found["stable input"] = bag(im.RandomUnderSampler().fit_resample(cached)) == expected
found["pool of caches"] = total(pool_of_caches) == 3600
found["pool of checkpoints"] = as_under_connect(lambda: total(pool_of_checkpoints)) == 3600
try:
    to_pandas(checkpointed)
    found["unstable input"] = False
except im.UnstableInputError as error:
    found["unstable input"] = "scratch" in str(error)
print(json.dumps(found))
