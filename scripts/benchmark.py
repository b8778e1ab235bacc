"""Time imbal-spark beside its peers, on generated data: python scripts/benchmark.py [--scale 0.1] [GROUP ...]

Both sides run in one process and one Spark session. Each first runs on a twentieth of the rows to warm up. Then they
take turns, up to --repeats times while a side has used under --seconds, and the table gives each side's best time.
Their results must agree.
"""

import argparse
import tempfile
import time

from benchmarks import family, kernels, models, routes, sampling
from benchmarks.bench import Bench
from benchmarks.session import start

GROUPS = {group.__name__: group for module in (kernels, sampling, family, models, routes) for group in module.GROUPS}


def measure(case, repeats, seconds):
    sides, results = {"ours": case.ours, **case.peers}, {}
    times = {name: [] for name in sides}
    for _ in range(repeats):
        for name, work in sides.items():
            if sum(times[name]) < seconds:
                began = time.perf_counter()
                results[name] = work()
                times[name].append(time.perf_counter() - began)
    title, best = case.title + (case.check(results) or ""), {name: min(each) for name, each in times.items()}
    peers = [(name, f"{best[name]:.2f} s", f"{best[name] / best['ours']:.2f}x") for name in case.peers]
    for number, peer in enumerate(peers or [("", "", "")]):
        own = ("", "") if number else (title, f"{best['ours']:.2f} s")
        print(f"| {' | '.join((*own, *peer))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the rows")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20)
    arguments = parser.parse_args()

    spark = start()
    print("| work | ours | peer | its time | ratio |\n| --- | --: | --- | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        warm, bench = (Bench(spark, folder, arguments.scale, is_warming) for is_warming in (True, False))
        for group in (GROUPS[name] for name in arguments.groups or GROUPS):
            for case in group(warm):
                for work in (case.ours, *case.peers.values()):
                    work()
            for case in group(bench):
                measure(case, arguments.repeats, arguments.seconds)


if __name__ == "__main__":
    main()
