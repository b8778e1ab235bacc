"""Time the neighbour methods beside imbalanced-learn on Parquet files: python scripts/real_neighbours.py FILE:LABEL ...

imbalanced-learn has the rows in memory and all cores, and a k-d tree where it can take one. It is stopped once it has
taken --patience times as long as this library, or four times that for Tomek links.
"""

import argparse
import multiprocessing
import time

import numpy as np
from benchmarks.bench import consume, in_memory
from benchmarks.neighbors import CLEANERS, GROWERS, HYBRIDS, peer_named
from benchmarks.session import start
from sklearn.neighbors import NearestNeighbors

import imbal_spark as im


def run_peer(name, x, y, answers):
    peer = peer_named(name)
    tree = NearestNeighbors(n_neighbors=4, algorithm="kd_tree", n_jobs=-1)
    if name == "EditedNearestNeighbours":
        peer.set_params(n_neighbors=tree)
    elif name == "SMOTEENN":
        peer.set_params(enn=peer_named("EditedNearestNeighbours").set_params(n_neighbors=tree, sampling_strategy="all"))
    peer.fit_resample(x[::20], y[::20])
    answers.put(None)
    began = time.perf_counter()
    counts = np.bincount(peer.fit_resample(x, y)[1]).tolist()
    answers.put((time.perf_counter() - began, counts))


def peer_result(name, x, y, limit):
    context = multiprocessing.get_context("spawn")
    answers = context.Queue()
    process = context.Process(target=run_peer, args=(name, x, y, answers))
    process.start()
    answers.get(timeout=600)
    process.join(limit)
    if process.is_alive():
        process.kill()
        return None
    return answers.get(timeout=10)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", metavar="FILE:LABEL")
    parser.add_argument("--patience", type=float, default=3)
    arguments = parser.parse_args()
    spark = start()
    print("| data | method | ours | imbalanced-learn | ratio | our counts | its counts |\n| --- | --- |" + " --: |" * 5)
    for number, each in enumerate(arguments.sets):
        path, _, label = each.rpartition(":")
        df = spark.read.parquet(path).withColumnRenamed(label, "label")
        x, y = in_memory(df)
        if number == 0:  # warm Spark up
            for sampler in (im.ADASYN, im.SMOTETomek):
                consume(sampler(sampling_strategy=0.1).fit_resample(df))
        for name in (*CLEANERS, *GROWERS, *HYBRIDS):
            began = time.perf_counter()
            counts = consume(getattr(im, name)().fit_resample(df))
            ours = time.perf_counter() - began
            limit = ours * arguments.patience * (4 if name == "TomekLinks" else 1)
            theirs, their_counts = (found := peer_result(name, x.astype(float), y, limit)) or (limit, "")
            over = "" if found else "over "
            cells = f"{ours:.1f} s", f"{over}{theirs:.1f} s", f"{over}{theirs / ours:.2f}x", counts, their_counts
            print(f"| {path.rpartition('/')[2]} | {name} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
