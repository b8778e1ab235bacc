import gc
import time

import pandas as pd
import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import Window
from pyspark.sql import functions as F

import imbal_spark as im
from imbal_spark._learning import training
from imbal_spark._selection import selection
from imbal_spark._spark import broadcast
from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.pinning.policy import assume_stable, pin
from imbal_spark._spark.plans import explain, find_instability
from imbal_spark._spark.table import is_connect
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils import limits
from tests.support import bag, classes, count_by

ORDINARY = [
    r"regexp_extract(string(id), 'id(\\d+)', 1)",
    "CASE WHEN x > 0 AND id NOT IN (1, 2) THEN log1p(x) ELSE pow(y, 2) END",
    "CAST(x AS decimal(10, 2)) * 3",
    "date_format(timestamp_seconds(id) + INTERVAL 1 DAY, 'yyyy')",
    "months_between(to_date(string(id)), DATE'2020-01-01')",
    "from_json(to_json(struct(x, id)), 'x double, id array<int>')",
    "aggregate(transform(array(x, y), a -> a * 2), 0D, (a, b) -> a + b)",
    "base64(sha2(concat_ws('-', id, label), 256))",
    "nvl(nullif(split_part(trim(string(x)), '.', 1), '0'), 'none')",
    "try_divide(id, c1)",
    "parse_url(string(id), 'HOST')",
    "string(id) LIKE '%1%' OR string(id) RLIKE '2'",
]


def own_udf():
    def same(values: pd.Series) -> pd.Series:
        return values

    return F.pandas_udf(wrap_udf(same), "double")


UNSTABLE = {
    "limit": lambda df: df.limit(5),
    "top rows": lambda df: df.orderBy("label").limit(5),
    "sample": lambda df: df.repartition(3).sample(0.5, 1),
    "dropDuplicates": lambda df: df.dropDuplicates(["label"]),
    "rand": lambda df: df.withColumn("r", F.rand(1)),
    "rand in a filter": lambda df: df.where("rand() < 0.5"),
    "uuid": lambda df: df.withColumn("r", F.expr("uuid()")),
    "row ids": lambda df: df.withColumn("r", F.monotonically_increasing_id()),
    "timestamp": lambda df: df.withColumn("r", F.current_timestamp()),
    "seconds": lambda df: df.withColumn("r", F.unix_timestamp() - F.col("id")),
    "clock in a filter": lambda df: df.where("timestamp_seconds(id) < now() - INTERVAL 30 DAYS"),
    "float sum": lambda df: df.groupBy("label").agg(F.count("*"), F.sum("x")),
    "a sum of longs as doubles": lambda df: df.agg(F.sum(F.col("id") / 3)),
    "window": lambda df: df.withColumn("r", F.row_number().over(Window.partitionBy("label").orderBy("c1"))),
    "python": lambda df: df.withColumn("r", F.udf(lambda x: x, "long")("id")),
    "pandas": lambda df: df.mapInPandas(lambda batches: batches, df.schema),
    "python named like a built-in": lambda df: df.withColumn("r", F.udf(abs, "long")("id")),
    "python beside ours": lambda df: df.select(own_udf()("x"), F.pandas_udf(lambda x: x, "double")("y")),
    "python on a column of ours": lambda df: im.add_fold_column(df).select(F.udf(abs, "long")("fold")),
    "top rows of ours": lambda df: im.add_fold_column(df).orderBy("fold").limit(5),
    "scala": lambda df: VectorAssembler(inputCols=["x"], outputCol="v").transform(df),
    "java": lambda df: df.selectExpr("try_cast(java_method('java.lang.Math', 'random') AS double) AS r"),
    "a random cipher": lambda df: df.selectExpr("aes_encrypt(string(id), '0123456789abcdef') AS r"),
    "a subquery": lambda df: df.sparkSession.sql("SELECT * FROM {df} WHERE x > (SELECT avg(y) FROM {df})", df=df),
    "uuid on local rows": lambda df: df.sparkSession.sql("VALUES (1), (2)").selectExpr("*", "uuid() AS r"),
    "today in a wide table": lambda df: df.withColumn("r", F.datediff(F.current_date(), F.date_from_unix_date("c1"))),
    "last month in a wide table": lambda df: df.withColumn("r", F.expr("now() - INTERVAL 30 DAYS")),
    "a cached limit": lambda df: df.limit(7).cache(),
}
STABLE = {
    "scan": lambda df: df,
    "filter and join": lambda df: df.where("x > 0").join(df.select("id", F.col("x").alias("z")), "id"),
    "counts": lambda df: df.groupBy("label").agg(F.count("*"), F.max("x")),
    "telling names": lambda df: df.selectExpr("id AS CreditLimit", "x AS rand", "y AS Window"),
    "a copy": lambda df: pin(df.limit(5)),
    "split": lambda df: im.train_test_split(df.drop("id", "x", "y").union(df.drop("id", "x", "y")))[0],
    "group split": lambda df: im.train_test_split(df, group_col="id")[0],
    "smote": lambda df: im.SMOTE(feature_cols=["x"]).fit_resample(df),
    "draws": lambda df: im.RandomUnderSampler(replacement=True).fit_resample(df),
    "generated": lambda df: im.make_classification(df.sparkSession),
    "a sum of longs": lambda df: df.groupBy("label").sum("id"),
    "a cache": lambda df: df.where("id > 1").cache(),
    "local rows": lambda df: df.sparkSession.sql("VALUES (1, 'a'), (2, 'b')").selectExpr("col1 + 1", "upper(col2)"),
    "one row": lambda df: df.sparkSession.sql("SELECT 1 AS a"),
    "union and distinct": lambda df: df.union(df).distinct().exceptAll(df.where("id = 3")).orderBy("x").coalesce(1),
    "outer joins": lambda df: df.join(df.select("id"), "id", "full").crossJoin(df.agg(F.countDistinct("x", "y"))),
    "cube": lambda df: df.cube("label", "c1").count(),
    "brackets in constants": lambda df: df.where(F.col("id").cast("string").isin("Other(unknown)", "a.b(c)", ":)")),
    "brackets in names": lambda df: df.select(F.col("x").alias("sum(x) in all")).repartition(2).toDF("a"),
    "ordinary expressions": lambda df: df.selectExpr(*ORDINARY),
    "our window": lambda df: df.selectExpr("*", "id % 2 AS _imbal_g").selectExpr("sum(x) OVER (PARTITION BY _imbal_g)"),
    "our UDF": lambda df: df.select(own_udf()(F.struct(F.abs("x")))),
}


@pytest.fixture(scope="module")
def wide(spark, stored):
    """Wider than the 25 columns that most forms of a plan print."""
    return stored(classes(spark, [40, 10]).selectExpr("*", *(f"id % 2 AS c{i}" for i in range(30))))


@pytest.mark.caches
@pytest.mark.parametrize("step", UNSTABLE)
def test_a_step_that_may_change_is_found(wide, step):
    assert find_instability(UNSTABLE[step](wide))


@pytest.mark.caches
@pytest.mark.parametrize("step", STABLE)
def test_scans_and_our_own_results_are_not_copied(wide, step, monkeypatch):
    monkeypatch.setattr(selection, "_SMALL_TABLE_ROWS", 0)
    assert find_instability(STABLE[step](wide)) is None


def test_where_nothing_can_be_kept_the_error_names_the_remedy(wide, monkeypatch):
    def refuse(self, eager):
        raise NotImplementedError("[NOT_IMPLEMENTED] localCheckpoint")

    monkeypatch.setattr(type(wide), "localCheckpoint", refuse)
    with pytest.raises(im.UnstableInputError, match=r"because of rand\(\).*scratch"):
        im.RandomUnderSampler().fit_resample(wide.withColumn("r", F.rand()))


def test_scores_of_a_model_too_large_for_a_closure_are_not_copied(wide, monkeypatch):
    monkeypatch.setattr(limits, "CONNECT_CLOSURE_BYTES", 0)

    def work(model, batches) -> object:
        return batches

    rows, _ = broadcast.broadcast_to_udf(wide, "a model", work)
    assert find_instability(rows) is None


def test_version_2_file_scans_are_not_copied(spark, stored):
    spark.conf.set("spark.sql.sources.useV1SourceList", "")
    try:
        assert find_instability(stored(spark.range(3))) is None
    finally:
        spark.conf.unset("spark.sql.sources.useV1SourceList")


@pytest.mark.caches
def test_a_source_that_changes_between_reads_gives_exact_counts(spark):
    sources = pytest.importorskip("pyspark.sql.datasource")

    class Reader(sources.DataSourceReader):
        def read(self, partition):
            return ((__import__("random").random(), int(i % 10 == 0)) for i in range(4000))

    class Live(sources.DataSource):
        def schema(self):
            return "x double, label int"

        def reader(self, schema):
            return Reader()

    spark.dataSource.register(Live)
    kept = im.RandomUnderSampler().fit_resample(spark.read.format("Live").load())
    assert count_by(kept, "label") == {0: 400, 1: 400}
    assert bag(kept, "x") == bag(kept, "x")


@pytest.mark.caches
@pytest.mark.parametrize("partitions", [None, 2], ids=["in the last stage", "below a shuffle"])
def test_the_users_own_error_comes_through(spark, partitions):
    df = classes(spark, [9, 3]).withColumn("r", F.expr("IF(rand() < id, raise_error('the feed is late'), 0)"))
    with pytest.raises(SPARK_ERRORS, match="the feed is late"):
        im.RandomUnderSampler().fit_resample(df.repartition(partitions) if partitions else df)


@pytest.mark.caches
def test_a_cache_lasts_as_long_as_a_dataframe_needs_it(spark, monkeypatch):
    df = classes(spark, [9, 3])
    released = []
    unpersist = type(df).unpersist
    monkeypatch.setattr(type(df), "unpersist", lambda cache: released.append(unpersist(cache)))
    derived = pin(df, always=True).select("id").where("id > 1")
    gc.collect()
    assert "InMemoryTableScan" in explain(derived, "simple")
    assert "InMemoryTableScan" not in explain(df.select("id"), "simple")

    del derived
    deadline = time.monotonic() + 20
    while not released and time.monotonic() < deadline:
        gc.collect()
    assert released


@pytest.mark.caches
def test_an_input_that_is_assumed_stable_keeps_its_lineage(wide):
    with assume_stable(is_stable=True):
        assert "Scan parquet" in explain(pin(UNSTABLE["scala"](wide)), "formatted")


@pytest.mark.caches
def test_repeated_calls_leave_no_copies_behind(spark, monkeypatch):
    if is_connect(spark):
        pytest.skip("only classic Spark shows what it stores")
    monkeypatch.setattr(training, "_MANY_MINORITY_ROWS", 50)
    monkeypatch.setattr(limits, "MEMBER_VALUES", 2000)
    context = spark.sparkContext

    def stored():
        return {info.id() for info in context._jsc.sc().getRDDStorageInfo()}

    before = stored()
    for seed in range(3):
        im.RandomUnderSampler().fit_resample(classes(spark, [90, 10]).withColumn("r", F.rand(seed))).count()
        pin(classes(spark, [90, 10]), always=True).count()
    im.BalanceCascadeClassifier(n_estimators=2).fit(classes(spark, [900, 100]))
    for _ in range(100):
        gc.collect()
        context._jvm.System.gc()
        if stored() <= before:
            break
        time.sleep(0.2)
    assert stored() <= before
