import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.cluster.conftest import ROOT, wait_for

pytestmark = pytest.mark.slow


def test_resample_runs_with_the_package_shipped_and_survives_a_kill_while_replacing(cluster, table, tmp_path):
    command = [ROOT / "jobs/resample_job.py", "--input", table, "--output", tmp_path / "out", "--method", "smote"]
    out, _ = cluster.run(*command, "--json", "--master", "local[1]")
    before = pd.read_parquet(tmp_path / "out")
    assert json.loads(out)["after"] == {"0": 2700, "1": 2700}
    assert len(before) == 5400
    assert all(list((cluster.folder / worker).glob("app-*")) for worker in "ab")

    process = cluster.submit(*command, "--overwrite", "--sampling-strategy", "{1: 300000000}")

    def is_writing_new_files():
        old_files = os.listdir(tmp_path / "out")
        return any(set(files).difference(old_files) for _, _, files in os.walk(tmp_path))

    wait_for(is_writing_new_files)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert [name for name in os.listdir(tmp_path) if not name.startswith("_")] == ["out"]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out"), before)


def test_train_runs_with_the_package_shipped(cluster, table, tmp_path):
    cluster.run(ROOT / "jobs/train_job.py", "--input", table, "--output", tmp_path / "run", "--n-estimators", 2)
    assert json.loads((tmp_path / "run/metrics.json").read_text())["roc_auc"] > 0.8
    assert "The decision" in (tmp_path / "run/report.html").read_text()


def test_train_runs_from_an_archive_where_executors_have_only_python(cluster, table, tmp_path):
    environment = os.environ | {"PYTHON": sys.executable, "DIST": str(tmp_path)}
    environment |= {"PIP_COMPILE": "false", "GZIP": "-1"}  # the job imports only a small part of the archive
    subprocess.run([ROOT / "scripts/package.sh", "--archive"], env=environment, check=True)
    bare = tmp_path / "python"  # without the site module, Python finds no installed package
    bare.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$@"\n')
    bare.chmod(0o755)
    assert subprocess.run([bare, "-c", "import numpy"], env=cluster.environment, capture_output=True).returncode

    options = ["--archives", f"{tmp_path}/environment.tar.gz#env", "--conf", "spark.executorEnv.PYTHONPATH=env"]
    options += ["--conf", f"spark.pyspark.python={bare}", "--conf", f"spark.pyspark.driver.python={sys.executable}"]
    options += ["--conf", "spark.python.daemon.module=pyspark.daemon"]
    command = ["--input", table, "--output", tmp_path / "run", "--method", "smote"]
    cluster.run(ROOT / "jobs/train_job.py", *command, options=options)
    assert json.loads((tmp_path / "run/metrics.json").read_text())["roc_auc"] > 0.8


def test_executors_without_the_package_say_what_to_do(cluster, table, tmp_path):
    command = [ROOT / "jobs/resample_job.py", "--input", table, "--output", tmp_path / "out", "--method", "smote"]
    out, err = cluster.run(*command, options=["--conf", f"spark.pyspark.driver.python={sys.executable}"], code=1)
    assert "error: The executors cannot import imbal_spark" in err
    assert "--py-files" in err
    assert "Traceback" not in out + err


def test_changing_inputs_failed_tasks_and_a_killed_executor(cluster, table, tmp_path):
    out, _ = cluster.run(Path(__file__).with_name("on_two_executors.py"), table, tmp_path)
    found = json.loads(out.splitlines()[-1])
    assert len(found) == 6
    assert all(all(checks.values()) for checks in found.values()), found
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("failed-*"))) > 5
