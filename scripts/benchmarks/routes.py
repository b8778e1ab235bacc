"""Jobs, small and wide inputs, and the ways to start Spark."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from benchmarks.bench import Case, consume, in_memory
from benchmarks.sampling import IN_MEMORY
from imblearn import over_sampling

import imbal_spark as im
from imbal_spark.cli.main import main


def job(bench):
    source = bench.table_path()
    target = f"{bench.folder}/out"

    def ours():
        shutil.rmtree(target, ignore_errors=True)  # as Spark's overwrite does first
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            main(["resample", "--method", "smote", "--input", source, "--output", target, "--overwrite"])
        return bench.spark.read.parquet(target).count()

    def copy():
        majority = bench.spark.read.parquet(source).where("label = 0")
        majority.union(majority).write.parquet(target, mode="overwrite")
        return bench.spark.read.parquet(target).count()

    yield Case(
        f"the SMOTE job, {bench.rows(5_000_000):,} x 30, Parquet to Parquet", ours, {"Spark copying as many rows": copy}
    )


def small(bench):
    df = bench.table(5000, 20, 0.05).drop("id")
    x, y = in_memory(df)
    peer = {IN_MEMORY: lambda: np.bincount(over_sampling.SMOTE().fit_resample(x, y)[1])}
    for name in ("SMOTE", "RandomUnderSampler", "ADASYN", "EditedNearestNeighbours", "SMOTETomek"):
        yield Case(
            f"{name}, {len(y):,} x 20",
            lambda name=name: consume(getattr(im, name)().fit_resample(df)),
            peer if name == "SMOTE" else {},
        )
    yield Case("evaluate, the same", lambda: im.evaluate(df, score_col="x0").roc_auc)
    for name in ("EasyEnsembleClassifier", "SelfPacedEnsembleClassifier"):
        yield Case(f"{name} fit, the same", lambda name=name: getattr(im, name)().fit(df).threshold)


def wide(bench):
    df = bench.table(2000, 200 if bench.is_warming else 2000, 0.05).drop("id")
    for name in ("RandomUnderSampler", "SMOTE"):
        yield Case(f"{name}, 2,000 x 2,000", lambda name=name: consume(getattr(im, name)().fit_resample(df)))


def processes(bench):
    """Each starts Python and a JVM of its own, so there is nothing to warm."""
    if bench.is_warming:
        return
    tools = Path(sys.executable).parent
    launcher = Path(__file__).parents[2] / "jobs/resample_job.py"
    flags = [
        "--method",
        "smote",
        "--input",
        bench.table_path(1_000_000),
        "--output",
        f"{bench.folder}/out",
        "--overwrite",
    ]
    title = f"the SMOTE job on {bench.rows(1_000_000):,} x 30, with Spark's start"
    for name, command, more in [
        ("imbal-spark --help", [tools / "imbal-spark", "--help"], {}),
        ("imbal-spark train --help", [tools / "imbal-spark", "train", "--help"], {}),
        (f"{title}: the command", [tools / "imbal-spark", "resample", *flags], {}),
        ("the same by spark-submit", [tools / "spark-submit", "--driver-memory", "4g", launcher, *flags], {}),
        ("the same over Connect", [tools / "imbal-spark", "resample", *flags], {"SPARK_REMOTE": "local[*]"}),
    ]:
        settings = {"env": os.environ | more, "capture_output": True, "check": True}
        yield Case(name, lambda command=command, settings=settings: subprocess.run(command, **settings).returncode)


GROUPS = job, small, wide, processes
