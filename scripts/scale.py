"""Time and memory at full size and at a tenth of it: python scripts/scale.py [CASE ...]

Spark has a driver and two executors of 1 GB and one core each, as separate processes. Memory is the most that one
process held while the case ran. The log has the recall of each search in the linear mode.
"""

import argparse
import logging
import tempfile
import threading
import time

import psutil
from benchmarks.bench import Bench, consume
from benchmarks.session import start

import imbal_spark as im


def sampled(sampler, df):
    result, plan = sampler.resample(df)
    assert consume(result) == list(plan.after.values())


def under(bench):
    df = bench.table(50_000_000, 6)
    return "under-sampling, 50 million x 6", lambda: sampled(im.RandomUnderSampler(), df)


def smote(bench):
    df = bench.table(50_000_000, 6)
    return "SMOTE, 50 million x 6 at 1%", lambda: sampled(im.SMOTE(), df.drop("id"))


def evaluate(bench):
    df = bench.table(50_000_000, 6)
    return "evaluate, 50 million scores at 1%", lambda: im.evaluate(df, score_col="x0").best_threshold()


def positives(bench):
    df = bench.table(50_000_000, 6).selectExpr("x0", "x0 + x5 > 0 AS label")
    return "evaluate, 50 million scores, about half positive", lambda: im.evaluate(df, score_col="x0").best_threshold()


def partition(bench):
    df = bench.table(50_000_000, 6).where(f"id < {bench.rows(15_000_000)}")
    df = df.withColumn("label", (df.id % 3 == 0).cast("int")).drop("id")
    return "linear SMOTE, 5 million minority rows x 6", lambda: sampled(im.SMOTE(neighbors="partition"), df)


def borderline(bench):
    df = bench.table(20_000_000, 20)
    sampler = im.BorderlineSMOTE(neighbors="partition", id_col="id")
    return "linear Borderline-SMOTE, 20 million x 20 at 1%", lambda: sampled(sampler, df)


def smote_enn(bench):
    df = bench.table(20_000_000, 20)
    sampler = im.SMOTEENN(neighbors="partition", sampling_strategy=0.25, id_col="id")
    return "linear SMOTEENN, 20 million x 20 from 1% to 1:4", lambda: sampled(sampler, df)


def strata(bench):
    df = bench.spark.range(bench.rows(10_000_000)).selectExpr("id", "id DIV 10 AS shop", "int(id % 10 = 0) AS label")
    return "under-sampling, a million strata of 10 rows", lambda: sampled(im.RandomUnderSampler(strata=["shop"]), df)


def repeated(bench):
    df = bench.spark.range(bench.rows(10_000_000)).selectExpr(
        "IF(id % 100 = 0, id, 1) AS x", "int(id % 100 = 0) AS label"
    )
    return "under-sampling, one row 10 million times", lambda: sampled(im.RandomUnderSampler(), df)


CASES = {
    case.__name__: case
    for case in (under, smote, evaluate, positives, partition, borderline, smote_enn, strata, repeated)
}


def measure(work):
    """The seconds, and the peak resident memory of the Python driver, of a Python worker and of a JVM."""
    peaks = {"driver": 0, "worker": 0, "java": 0}
    done = threading.Event()
    me = psutil.Process()

    def watch():
        while not done.wait(0.1):
            for process in [me, *me.children(recursive=True)]:
                try:
                    kind = "driver" if process == me else "java" if process.name() == "java" else "worker"
                    peaks[kind] = max(peaks[kind], process.memory_info().rss)
                except psutil.NoSuchProcess:
                    continue

    threading.Thread(target=watch).start()
    began = time.perf_counter()
    try:
        work()
    finally:
        done.set()
    return time.perf_counter() - began, " / ".join(f"{peak >> 20:,}" for peak in peaks.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default all")
    names = parser.parse_args().cases or CASES
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("imbal_spark").setLevel(logging.INFO)
    spark = start(
        **{"spark.master": "local-cluster[2,1,1024]", "spark.driver.memory": "1g", "spark.executor.memory": "1g"}
    )
    print("| work | a tenth | MiB | full size | MiB | time ratio |\n| --- | --: | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        warm, tenth, full = (Bench(spark, f"{folder}/{scale}", scale, is_warming=False) for scale in (0.01, 0.1, 1.0))
        for name in names:
            CASES[name](warm)[1]()
            small = measure(CASES[name](tenth)[1])
            title, work = CASES[name](full)
            large = measure(work)
            cells = title, f"{small[0]:.1f} s", small[1], f"{large[0]:.1f} s", large[1], f"{large[0] / small[0]:.1f}"
            print(f"| {' | '.join(cells)} |", flush=True)
    spark.stop()


if __name__ == "__main__":
    main()
