import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

# For every JVM that a test starts. They run tiny queries, on which the optimising compiler only loses time.
JVM_OPTIONS = [
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+UseTransparentHugePages",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]
os.environ.setdefault("JAVA_TOOL_OPTIONS", " ".join(JVM_OPTIONS))

SPARK_MODE = os.environ.get("IMBAL_TEST_SPARK", "interpreted")
if SPARK_MODE not in ("interpreted", "classic", "connect"):
    raise pytest.UsageError(f'IMBAL_TEST_SPARK is "{SPARK_MODE}". Set it to interpreted, classic or connect.')
IS_CONNECT = SPARK_MODE == "connect"

# Generating and compiling Java for a query takes longer than running it on a test's few rows.
INTERPRETED = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.artifact.isolation.enabled": "false",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker("spark")
        test = item.nodeid.partition("[")[0]
        if test in seen and item.get_closest_marker("later_cases_slow"):
            item.add_marker("slow")
        seen.add(test)


@pytest.fixture(autouse=True)
def serverless(request, monkeypatch):
    """The Connect run stands for serverless compute, where nothing can be cached."""

    def refuse(*args, **kwargs):
        raise RuntimeError("[NOT_SUPPORTED_WITH_SERVERLESS]")

    if IS_CONNECT and not request.node.get_closest_marker("caches"):
        for name in ("cache", "persist", "checkpoint", "localCheckpoint"):
            monkeypatch.setattr(f"pyspark.sql.connect.dataframe.DataFrame.{name}", refuse)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session for all tests: classic without generated code, unless IMBAL_TEST_SPARK is classic or connect."""
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    options = {
        "spark.driver.memory": "4g",
        "spark.driver.extraJavaOptions": "-Xms1g -Xmn600m -XX:ReservedCodeCacheSize=512m",
        "spark.python.daemon.module": "tests.worker_daemon",
        "spark.executorEnv.PYTHONPATH": str(Path(__file__).parents[1]),
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.ui.retainedExecutions": "20",
        "spark.sql.codegen.cache.maxEntries": "5000",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
    if SPARK_MODE == "interpreted":
        options |= INTERPRETED
    builder = SparkSession.builder.config(map=options)
    session = (builder.remote("local[2]") if IS_CONNECT else builder.master("local[2]")).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def stored(spark, tmp_path_factory):
    """Makes a DataFrame that scans Parquet files, from a DataFrame or from rows and a schema."""

    def store(data, schema=None):
        df = data if hasattr(type(data), "isStreaming") else spark.createDataFrame(data, schema)
        path = str(tmp_path_factory.mktemp("stored") / "rows")
        df.write.parquet(path)
        return spark.read.parquet(path)

    return store
