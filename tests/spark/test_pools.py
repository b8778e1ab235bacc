import operator
from contextlib import closing

import numpy as np

from imbal_spark._spark import spark_pool
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.pool import MemoryPool


def run_passes(pool):
    results = [sum(pool.gather(len))]
    pool.update(lambda block: block * 2)
    pool.update(lambda block: block + 1)
    results.append(sum(pool.gather(np.sum)))
    pool.update(lambda block: -block)
    results.append(pool.reduce(np.sum, operator.add))
    return results


def test_a_pool_gives_the_same_results_in_memory_and_on_executors(spark, monkeypatch):
    monkeypatch.setattr(spark_pool, "_FAN_IN", 2)
    three_blocks_and_an_empty_partition = spark.range(0, 40, numPartitions=4).where("id < 30")
    blocks = spark_pool.pack_blocks(three_blocks_and_an_empty_partition, lambda frame: frame["id"].to_numpy())
    with closing(CheckpointChain()) as checkpoints:
        assert run_passes(spark_pool.SparkPool(blocks, checkpoints, keep_source=True)) == [30, 900, -900]
    assert run_passes(MemoryPool([np.arange(30)])) == [30, 900, -900]
