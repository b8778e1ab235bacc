"""A real standalone master with two workers, on this machine. Its Python lacks the package until that is shipped."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyspark
import pytest

ROOT = Path(__file__).parents[2]
SPARK_HOME = Path(pyspark.__file__).parent
SETTINGS = [
    "spark.executor.memory=1g",
    "spark.ui.enabled=false",
    "spark.scheduler.minRegisteredResourcesRatio=1",
    "spark.cores.max=2",
    "spark.sql.shuffle.partitions=4",
    "spark.sql.adaptive.coalescePartitions.enabled=false",
    "spark.python.daemon.module=worker_daemon",
]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


@dataclass
class Cluster:
    folder: Path
    url: str
    environment: dict
    processes: list

    def start(self, tool, *arguments, **streams):
        command = [SPARK_HOME / "bin" / tool, *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, start_new_session=True, text=True, **streams
        )
        self.processes.append(process)
        return process

    def submit(self, script, *arguments, options=None):
        if options is None:
            options = ["--py-files", self.folder / "imbal_spark.zip"]
        settings = [word for setting in SETTINGS for word in ("--conf", setting)]
        options = ["--master", self.url, *settings, *options]
        return self.start("spark-submit", *options, script, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def run(self, script, *arguments, options=None, code=0):
        process = self.submit(script, *arguments, options=options)
        out, err = process.communicate(timeout=600)
        assert process.returncode == code, out[-4000:] + err[-4000:]
        return out, err


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    subprocess.run(
        [ROOT / "scripts/package.sh"], env=os.environ | {"PYTHON": sys.executable, "DIST": str(folder)}, check=True
    )
    # Without the site module, Python does not follow the link that an editable install leaves.
    python = folder / "python"
    (folder / "modules").mkdir()
    shutil.copy(ROOT / "tests/worker_daemon.py", folder / "modules")
    packages = shlex.quote(f"{sysconfig.get_path('purelib')}:{folder / 'modules'}")
    python.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH":{packages} exec {shlex.quote(sys.executable)} -S "$@"\n')
    python.chmod(0o755)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if "SPARK" not in name and name != "PYTHONPATH"}
    environment |= {"SPARK_HOME": str(SPARK_HOME), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": str(python)}
    environment |= {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false", "SPARK_DAEMON_MEMORY": "512m"}
    cluster = Cluster(folder, f"spark://127.0.0.1:{port}", environment, [])
    try:
        with (folder / "daemons.log").open("w") as log:
            common = ["--host", "127.0.0.1", "--webui-port", 0]
            streams = {"stdout": log, "stderr": log}
            cluster.start("spark-class", "org.apache.spark.deploy.master.Master", *common, "--port", port, **streams)
            wait_for(lambda: "elected leader" in (folder / "daemons.log").read_text())
            for name in "ab":
                size = ["--cores", 1, "--memory", "1g", "--work-dir", folder / name]
                cluster.start(
                    "spark-class", "org.apache.spark.deploy.worker.Worker", *common, *size, cluster.url, **streams
                )
        wait_for(lambda: (folder / "daemons.log").read_text().count("Registering worker") == 2)
        yield cluster
    finally:
        for process in cluster.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture(scope="session")
def table(cluster):
    """3,000 rows in three files: 300 positives, and some repeated rows."""
    random = np.random.default_rng(0)
    path = cluster.folder / "table"
    label = (np.arange(3000) % 10 == 0).astype(int)
    rows = pd.DataFrame(random.normal(size=(3000, 3)) + label[:, None], columns=list("xyz")).assign(label=label)
    rows.iloc[2900:] = rows.iloc[:100].to_numpy()
    path.mkdir()
    for part in range(3):
        rows[1000 * part : 1000 * (part + 1)].to_parquet(path / f"{part}.parquet", index=False)
    return path
