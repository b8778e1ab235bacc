import operator
from contextlib import closing

import numpy as np

from imbal_spark._spark import spark_pool
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.pool import Exchange, MemoryPool, Message


def run_passes(pool):
    def send_by_last_digit(block):
        return [Message(-value % 10, 0, value) for value in block.tolist()]

    def relay_the_sum_and_a_long_text(inbox):
        return [Message(-1, 0, sum(message.content for message in inbox)), Message(-1, 1, "x" * 10_000)]

    def read_sums_and_lengths(inbox):
        contents = [message.content for message in inbox]
        return [*contents[:5], *map(len, contents[5:])]

    results = [sum(pool.gather(len))]
    pool.update(lambda block: block * 2)
    pool.update(lambda block: block + 1)
    results.append(sum(pool.gather(np.sum)))
    pool.update(lambda block: -block)
    results.append(pool.reduce(np.sum, operator.add))
    pool.exchange(Exchange(send_by_last_digit, relay_the_sum_and_a_long_text, read_sums_and_lengths, n_addresses=5))
    pool.update(sorted)
    return [*results, pool.gather(list)]


def test_a_pool_gives_the_same_results_in_memory_and_on_executors(spark, monkeypatch):
    expected = [30, 900, -900, [[-204, -192, -180, -168, -156] + [10_000] * 5]]
    monkeypatch.setattr(spark_pool, "_FAN_IN", 2)
    three_blocks_and_an_empty_partition = spark.range(0, 40, numPartitions=4).where("id < 30")
    blocks = spark_pool.pack_blocks(three_blocks_and_an_empty_partition, lambda frame: frame["id"].to_numpy())
    with closing(CheckpointChain()) as checkpoints:
        assert run_passes(spark_pool.SparkPool(blocks, checkpoints, keep_source=True)) == expected
    assert run_passes(MemoryPool([np.arange(30)])) == expected
