"""Tables in Spark's own catalog, and in a catalog plug-in: Spark's JDBC catalog over the Derby that it bundles."""

import pytest
from pyspark.sql import functions as F

from imbal_spark._io.data_output import DataOutputSettings
from imbal_spark._io.storage.tables import TableDescription, Tables
from imbal_spark._io.writing.partitioning import Partitioning
from imbal_spark._io.writing.table_output import TableOutput
from imbal_spark._io.writing.table_writer import TableWriter
from imbal_spark.errors import StorageError
from tests.support import bag, count_by

MARK = {"imbal_spark.resampled": "SMOTE"}


def rows(spark, n, mark=None):
    label = (F.col("id") % 2).alias("label", metadata=mark or {})
    return spark.range(0, n, 1, 1).select("id", label, F.expr("IF(id < 2, 'north', 'south') AS region"))


def save(df, name, block=lambda rows: None):
    output = DataOutputSettings(output=f"table:{name}", overwrite=True).claim(df.sparkSession, [])
    with output.written(df) as written:
        block(written)


def tables_in(spark, schema):
    return sorted(row.tableName for row in spark.sql(f"SHOW TABLES IN {schema}").collect() if not row.isTemporary)


@pytest.fixture(params=["spark_catalog.store", "derby.APP"])
def schema(request, spark, monkeypatch):
    """An empty schema, in a catalog that refuses to rename."""
    jdbc = "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"
    spark.conf.set("spark.sql.catalog.derby", jdbc)
    spark.conf.set("spark.sql.catalog.derby.url", "jdbc:derby:memory:catalog;create=true")
    spark.sql("CREATE DATABASE store")
    sql = type(spark).sql

    def without_rename(self, query):
        assert "RENAME" not in query
        return sql(self, query)

    monkeypatch.setattr(type(spark), "sql", without_rename)
    yield request.param
    for name in tables_in(spark, "derby.APP"):
        spark.sql(f"DROP TABLE derby.APP.`{name}`")
    spark.sql("DROP DATABASE store CASCADE")


only_own_catalog = pytest.mark.parametrize("schema", ["spark_catalog.store"], indirect=True)
only_derby = pytest.mark.parametrize("schema", ["derby.APP"], indirect=True)


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
@only_derby
def test_a_job_writes_and_replaces_a_table_of_a_catalog_plug_in(job, failure, spark, source, schema):
    command = ["resample", "--input", "table:store.finite", "--method", "random-under"]
    command += ["--output", "table:derby.`My rows (1)`"]
    spark.read.parquet(str(source)).drop("wild").write.saveAsTable("store.finite")  # Derby has no infinity
    job(*command)
    assert "Add --overwrite" in failure(*command)
    job(*command, "--overwrite", "--sampling-strategy", "0.5")
    assert spark.table("derby.APP.`My rows (1)`").toPandas().label.value_counts().to_dict() == {"no": 40, "yes": 20}
    assert tables_in(spark, schema) == ["My rows (1)"]


@pytest.mark.later_cases_slow
def test_an_error_in_the_block_leaves_the_catalog_as_it_was(spark, schema):
    def fail(written):
        assert written.count() == 6
        raise ZeroDivisionError

    save(rows(spark, 4), f"{schema}.sales")
    for name in ("sales", "other"):
        with pytest.raises(ZeroDivisionError):
            save(rows(spark, 6), f"{schema}.{name}", fail)
    assert tables_in(spark, schema) == ["sales"]
    assert bag(spark.table(f"{schema}.sales")) == bag(rows(spark, 4))


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("failing_writes", [{2}, {3}, {3, 4}], ids=["backup", "final copy", "putting back too"])
def test_a_failed_swap_loses_neither_table(spark, schema, monkeypatch, failing_writes):
    save(rows(spark, 4), f"{schema}.sales")
    write = TableWriter.write
    writes = []

    def faulty(self, df, *rest):
        writes.append(df)
        if len(writes) in failing_writes:
            df = df.where("raise_error('full') IS NULL")
        write(self, df, *rest)

    monkeypatch.setattr(TableWriter, "write", faulty)
    with pytest.raises(StorageError, match="full") as caught:
        save(rows(spark, 6), f"{schema}.sales")
    (staged,) = (name for name in tables_in(spark, schema) if "unfinished" in name)
    assert staged in str(caught.value)
    assert bag(spark.table(f"{schema}.{staged}")) == bag(rows(spark, 6))
    with pytest.raises(StorageError, match="Add --overwrite"):
        DataOutputSettings(output=f"table:{schema}.sales").claim(spark, [])
    assert bag(spark.table(f"{schema}.sales")) == bag(rows(spark, 4))


def check_overwrite_keeps_partitioning_and_renews_marks(spark, name, partitioned_by):
    for df in (rows(spark, 6, MARK), rows(spark, 4)):
        save(df, name)
        table = spark.table(name)
        assert bag(table, *df.columns) == bag(df)
        assert table.schema["label"].metadata == df.schema["label"].metadata
        assert all(f"/{column}=" in file for file in table.inputFiles() for column in partitioned_by)


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
@only_own_catalog
def test_overwriting_keeps_partitions_and_buckets_but_no_stale_mark(spark, schema):
    rows(spark, 2).write.partitionBy("region", "label").bucketBy(2, "id").sortBy("id").saveAsTable("store.sales")
    check_overwrite_keeps_partitioning_and_renews_marks(spark, "store.sales", ["region", "label"])
    created = spark.sql("SHOW CREATE TABLE store.sales").first()[0]
    assert "PARTITIONED BY (region, label) CLUSTERED BY (id) SORTED BY (id) INTO 2" in " ".join(created.split())
    with pytest.raises(StorageError, match='partitioned by "region"'):
        save(rows(spark, 2).drop("region"), "store.sales")
    assert count_by(spark.table("store.sales"), "label") == {0: 2, 1: 2}


@only_derby
def test_a_table_that_drops_marks_says_so(spark, schema, caplog):
    save(rows(spark, 2, MARK), f"{schema}.sales")
    assert "keeps no column metadata" in caplog.text


@pytest.mark.later_cases_slow
@only_derby
@pytest.mark.parametrize("route", ["_replaces_atomically", "_is_transactional"])
def test_a_catalog_with_transactions_gets_one_write_after_the_block(spark, schema, monkeypatch, route):
    """Derby stands in for such a catalog: the statements run, but are not atomic there."""
    save(rows(spark, 4), f"{schema}.sales")
    monkeypatch.setattr(TableOutput, route, lambda self, provider: True)
    monkeypatch.delattr("imbal_spark._io.writing.table_output.swap_table")
    seen = []
    save(rows(spark, 6), f"{schema}.sales", lambda _: seen.append(spark.table(f"{schema}.sales").count()))
    assert seen == [4]
    assert bag(spark.table(f"{schema}.sales")) == bag(rows(spark, 6))


def test_the_partitioning_of_a_plug_ins_table_is_read_from_its_description():
    columns = TableDescription({"# Partition Information": [("`sales region`", "string"), ("year", "int")]})
    assert Partitioning.of(columns) == Partitioning(columns=("sales region", "year"))
    transforms = TableDescription({"# Partitioning": [("Part 0", "days(paid_at)"), ("Part 1", "bucket(4, id)")]})
    assert Partitioning.of(transforms) == Partitioning(transforms=("days(paid_at)", "bucket(4, id)"))


@only_own_catalog
@pytest.mark.filterwarnings("ignore:Deprecated in 4.0.0")
def test_partition_transforms_reach_the_catalog(spark, schema):
    writer = TableWriter(Tables(spark), "parquet", options={})
    writer.write(rows(spark, 4), "table:store.sales", Partitioning(transforms=("region", "bucket(4, id)")))
    expected = Partitioning(columns=("region",), buckets=4, bucket_columns=("id",))
    assert Partitioning.of(Tables(spark).describe("table:store.sales")) == expected
    with pytest.raises(StorageError, match=r"truncate\(2, region\)"):
        writer.write(rows(spark, 4), "table:store.other", Partitioning(transforms=("truncate(2, region)",)))
