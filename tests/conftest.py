import os
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

IS_CONNECT = os.environ.get("IMBAL_TEST_SPARK") == "connect"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker("spark")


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
    """One session for all tests: classic, or Connect if IMBAL_TEST_SPARK says so."""
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    options = {
        "spark.driver.memory": "4g",
        # The tests are thousands of tiny queries, on which the optimising compilers only lose time.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m -XX:+UseSerialGC",
        "spark.sql.codegen.cache.maxEntries": "5000",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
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
