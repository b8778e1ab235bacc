"""Time imbal-spark beside its peers, on generated data: python scripts/benchmark.py [--scale 0.1] [GROUP ...]

Both sides run in one process and one Spark session. Each first runs on a tenth of the rows to warm up. Then they
take turns, up to --repeats times while a side has used under --seconds, and the table gives each side's best time.
Their results must agree. Each group has a process of its own, as the peers hold on to several GiB.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time

from benchmarks import files, kernels, models, neighbors, routes, sampling
from benchmarks.bench import Bench
from benchmarks.session import start

MODULES = (kernels, sampling, neighbors, models, routes, files)
GROUPS = {group.__name__: group for module in MODULES for group in module.GROUPS}


def measure(case, repeats, seconds):
    sides = {"ours": case.ours, **case.peers}
    results = {}
    times = {name: [] for name in sides}
    for _ in range(repeats):
        for name, work in sides.items():
            if sum(times[name]) < seconds:
                began = time.perf_counter()
                results[name] = work()
                times[name].append(time.perf_counter() - began)
    title = case.title + (case.check(results) or "")
    best = {name: min(each) for name, each in times.items()}
    peers = [(name, f"{best[name]:.3g} s", f"{best[name] / best['ours']:.2g}x") for name in case.peers]
    for number, peer in enumerate(peers or [("", "", "")]):
        own = ("", "") if number else (title, f"{best['ours']:.3g} s")
        print(f"| {' | '.join((*own, *peer))} |", flush=True)


def run_group(name, folder, arguments):
    spark = start()
    warm, bench = (Bench(spark, folder, arguments.scale, is_warming) for is_warming in (True, False))
    for case in GROUPS[name](warm):
        for work in (case.ours, *case.peers.values()):
            work()
    for case in GROUPS[name](bench):
        measure(case, arguments.repeats, arguments.seconds)
    spark.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the rows")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20)
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}")

    print("| work | ours | peer | its time | ratio |\n| --- | --: | --- | --: | --: |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.groups or GROUPS:
            process = multiprocessing.get_context("spawn").Process(target=run_group, args=(name, folder, arguments))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"The group {name} failed.")


if __name__ == "__main__":
    main()
