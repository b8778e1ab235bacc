"""The formats and the tables that jobs read and write."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from imbal_spark._io.writing.table_writer import TableWriter
from tests.support import bag, count_by

COPY = ["resample", "--method", "random-over", "--sampling-strategy", "0.25"]
UNDER = ["resample", "--method", "random-under"]


@pytest.mark.later_cases_slow
@pytest.mark.on_connect
@pytest.mark.on_floor
@pytest.mark.parametrize(
    ("name", "writing", "reading"),
    [
        ("out.orc", ["--output-options", "{compression: zlib}"], []),
        ("out.jsonl.gz", [], []),
        ("out.tsv", ["--output-options", "{nullValue: '-'}"], ["--input-options", "{nullValue: '-'}"]),
    ],
)
def test_rows_survive_a_round_trip(job, spark, source, tmp_path, name, writing, reading):
    rows = spark.read.parquet(str(source)).drop("wild")
    rows.write.parquet(str(tmp_path / "in"))
    job(*COPY, "--input", tmp_path / "in", "--output", tmp_path / name, *writing)
    job(*COPY, "--input", tmp_path / name, "--output", tmp_path / "back", *reading)
    assert bag(spark.read.parquet(str(tmp_path / "back")), *rows.columns) == bag(rows)


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_a_format_by_name_that_has_no_path(job, failure, source, tmp_path):
    options = f"{{url: 'jdbc:derby:memory:{tmp_path.name};create=true', dbtable: balanced}}"
    command = [*UNDER, "--input", tmp_path / "in.json", "--label-col", "y", "--output-format", "jdbc"]
    (tmp_path / "in.json").write_text("\n".join(json.dumps({"x": i, "y": int(i < 3)}) for i in range(9)))
    job(*command, "--output-options", options)
    assert "already exists" in failure(*command, "--output-options", options)
    reading = ["--input-format", "jdbc", "--input-options", options, "--label-col", "y"]
    assert job("profile", *reading)["counts"] == {"0": 3, "1": 3}


def test_a_malformed_json_line_and_an_unknown_format_are_errors(failure, source, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"label": 1}\n{"label": \n')
    failure("profile", "--input", tmp_path / "in.jsonl")
    command = [*UNDER, "--input", source, "--output", tmp_path / "out", "--output-format", "parket"]
    assert 'not have the format "parket"' in failure(*command)
    assert os.listdir(tmp_path) == ["in.jsonl"]


@pytest.fixture
def shop(spark, source):
    spark.sql("CREATE DATABASE shop")
    spark.read.parquet(str(source)).write.saveAsTable("shop.orders")
    yield lambda: sorted(row.tableName for row in spark.sql("SHOW TABLES IN shop").collect() if not row.isTemporary)
    spark.sql("DROP DATABASE shop CASCADE")


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_a_table_is_replaced_only_when_asked_and_only_by_a_whole_one(job, failure, spark, shop, monkeypatch):
    input_and_output = ["--input", "table:shop.orders", "--output", "table:shop.balanced"]
    job(*UNDER, *input_and_output)
    assert "--overwrite" in failure(*UNDER, *input_and_output)
    with monkeypatch.context() as patch:
        write = TableWriter.write
        patch.setattr(
            TableWriter, "write", lambda self, df, *rest: write(self, df.where("raise_error('full') IS NULL"), *rest)
        )
        assert "full" in failure(*COPY, *input_and_output, "--overwrite")
    assert count_by(spark.table("shop.balanced"), "label") == {"no": 20, "yes": 20}
    job(*COPY, *input_and_output, "--overwrite")
    assert bag(spark.table("shop.balanced")) == bag(spark.table("shop.orders"))
    assert shop() == ["balanced", "orders"]


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_an_output_that_would_destroy_a_table_is_refused(failure, spark, shop, source, tmp_path):
    spark.sql("CREATE VIEW shop.recent AS SELECT * FROM shop.orders")
    spark.range(1).write.saveAsTable("shop.outside", path=str(tmp_path / "outside"))
    folder = spark.table("shop.orders").inputFiles()[0].rpartition("/")[0]
    for given, output, message in [
        ("table:shop.orders", "table:spark_catalog.SHOP.`Orders`", "overlaps"),
        ("table:shop.recent", "table:shop.orders", "overlaps"),
        ("table:shop.orders", folder, "overlaps"),
        (folder, "table:shop.orders", "overlaps"),
        (source, "table:shop.recent", "a view"),
        (source, "table:shop.outside", "external"),
        (source, "table:nowhere.orders", "no schema"),
        (source, "table:x; DROP TABLE shop.orders", "no table name"),
        (source, "shop.balanced", "table:shop.balanced"),
        ("shop.orders", tmp_path / "out", "table:shop.orders"),
    ]:
        assert message in failure(*UNDER, "--input", given, "--output", output, "--overwrite")
    assert "Name a folder" in failure("evaluate", "--input", source, "--output", "table:shop.x")
    assert (shop(), spark.table("shop.orders").count()) == (["orders", "outside", "recent"], 100)


@pytest.mark.slow
def test_a_table_outlives_the_job_that_wrote_it(tmp_path):
    (tmp_path / "in.csv").write_text("x,label\n1,a\n2,b\n3,b\n")
    command = [sys.executable, "-m", "imbal_spark", *UNDER, "--input", "in.csv", "--output", "table:kept", "--json"]
    subprocess.run(command, cwd=tmp_path, check=True)
    command = [*command[:3], *UNDER, "--input", "table:kept", "--output", "table:again", "--json"]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path))["before"] == {"a": 1, "b": 1}


def test_only_measurements_are_written_without_a_parquet_dictionary(job, source, tmp_path, monkeypatch):
    monkeypatch.setattr("imbal_spark._io.data_output.is_large", lambda df: True)
    job(*COPY, "--input", source, "--output", tmp_path / "out")
    group = pq.read_metadata(max((tmp_path / "out").glob("*.parquet"), key=os.path.getsize)).row_group(0)
    assert [group.column(position).has_dictionary_page for position in (1, 2)] == [False, True]


HIVE_SESSION = """
from pyspark.sql import SparkSession
from tests.cli.test_table_output import check_overwrite_keeps_partitioning_and_renews_marks as check

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").enableHiveSupport().getOrCreate()
spark.sql("CREATE TABLE sales (id BIGINT, label BIGINT) PARTITIONED BY (region STRING) STORED AS PARQUET")
check(spark, "sales", ["region"])
"""


@pytest.mark.slow
def test_a_hive_table_keeps_its_partitioning_and_gets_the_new_marks(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SPARK_")}
    environment |= {"PYTHONPATH": str(Path(__file__).parents[2]), "SPARK_LOCAL_IP": "127.0.0.1"}
    subprocess.run([sys.executable, "-c", HIVE_SESSION], cwd=tmp_path, env=environment, check=True)
