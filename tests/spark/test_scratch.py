import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

import imbal_spark as im
from imbal_spark._learning import training
from imbal_spark._spark.failures import SPARK_ERRORS, translate_errors
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.pinning.scratch_folders import scratch_path
from imbal_spark._spark.plans import find_instability
from imbal_spark._utils import limits
from tests.support import bag, classes, count_by

POINT = "X'0101000000000000000000F03F0000000000000040'"
VALUES = [
    "DATE'0001-01-01'",
    "DATE'1582-10-10'",
    "TIMESTAMP'1000-02-03 04:05:06.123456'",
    "TIMESTAMP_NTZ'1000-02-03 04:05:06.123456'",
    "INTERVAL '1-2' YEAR TO MONTH",
    "INTERVAL '-3 04:05:06.000007' DAY TO SECOND",
    "NULL",
    "array()",
    "struct()",
    "named_struct('a', 1, 'A', DATE'0001-01-01', 'b.`c', array(TIMESTAMP'0001-01-01 00:00:00', NULL))",
    "map(DATE'0001-01-01', named_struct('a', NULL, 'b', -0D))",
]
SPARK_4_VALUES = [
    "make_interval(1, -2, 0, 3, 50, 6, 7.000008)",
    "array(make_interval(0, 0, 0, 0, 0, 0, -0.5))",
    "parse_json('[1, null]')",
    "collate('a', 'UTF8_LCASE')",
]


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_copies_are_exact_and_emptied_afterwards(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_MANY_MINORITY_ROWS", 50)
    monkeypatch.setattr(limits, "MEMBER_VALUES", 2000)
    with im.scratch(tmp_path):
        df = classes(spark, [900, 100]).withColumn("r", F.rand())
        train, test = im.train_test_split(df)
        assert count_by(test, "label") == {0: 225, 1: 25}
        assert len(bag(train, "id") + bag(test, "id")) == 1000
        im.BalanceCascadeClassifier(n_estimators=2).fit(train)
    assert len(list(tmp_path.iterdir())) > 2
    assert not list(tmp_path.rglob("*.parquet"))


@pytest.mark.caches
@pytest.mark.parametrize("cache", [False, True])
def test_a_result_used_after_the_block_is_an_error(spark, tmp_path, cache):
    lenient = ["spark.sql.files.ignoreMissingFiles", "spark.sql.files.ignoreCorruptFiles"]
    for option in lenient:
        spark.conf.set(option, True)
    try:
        with im.scratch(tmp_path):
            result = im.RandomUnderSampler().fit_resample(classes(spark, [9, 3]).withColumn("r", F.rand()))
            assert (result.cache() if cache else result).count() == 6
        with pytest.raises(SPARK_ERRORS, match="scratch-block-ends"):
            result.count()
        with pytest.raises(im.StorageError, match="inside the block"), translate_errors():
            result.select("id").collect()
    finally:
        for option in lenient:
            spark.conf.unset(option)


def test_a_copy_holds_every_type(spark, tmp_path):
    values = VALUES + (SPARK_4_VALUES if spark.catalog.functionExists("parse_json") else [])
    columns = [F.expr(f"IF(id = 0, {value}, NULL)").alias("same name", metadata={"a": 1}) for value in values]
    df = spark.range(2).select(*columns, F.struct(array_to_vector(F.array("id")), F.expr("DATE'0001-01-01'")))

    def as_text(rows):
        renamed = rows.toDF(*(f"c{position}" for position in range(len(rows.columns))))
        return bag(renamed, *(F.col(name).cast("string") for name in renamed.columns))

    with im.scratch(tmp_path):
        copy = pin(df)
        assert as_text(copy) == as_text(df)
        assert copy.dtypes == df.dtypes
        assert [field.metadata for field in copy.schema] == [field.metadata for field in df.schema]
        assert find_instability(copy) is None


def test_a_copy_holds_geometries(spark, tmp_path):
    if not spark.catalog.functionExists("st_setsrid"):
        pytest.skip("this Spark has no spatial types")
    shapes = {
        "plain": f"st_geomfromwkb({POINT})",
        "mixed": f"st_setsrid(st_geomfromwkb({POINT}), IF(id = 0, 4326, 3857))",
        "on_earth": f"st_geogfromwkb({POINT})",
    }
    df = spark.range(3).selectExpr(*(f"IF(id < 2, {shape}, NULL) AS {name}" for name, shape in shapes.items()))
    parts = [F.expr(f"{part}({name})") for name in shapes for part in ("st_asbinary", "st_srid")]
    with im.scratch(tmp_path):
        copy = pin(df, always=True)
        assert copy.dtypes == df.dtypes
        assert bag(copy, *parts) == bag(df, *parts)
        assert find_instability(copy) is None


@pytest.mark.slow
def test_cross_validators_threads_use_the_block(spark, tmp_path, monkeypatch):
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.tuning import CrossValidator

    from imbal_spark.ml import Evaluator, Pipeline

    df = classes(spark, [60, 30]).select("label", array_to_vector(F.array("x", F.rand(0))).alias("features"))
    for name in ("cache", "persist"):  # CrossValidator's own
        monkeypatch.setattr(type(df), name, lambda rows, *level: rows)
    monkeypatch.setattr(type(df), "localCheckpoint", None, raising=False)
    pipeline = Pipeline(stages=[im.RandomUnderSampler(), LogisticRegression(maxIter=1)])
    with im.scratch(tmp_path):
        CrossValidator(estimator=pipeline, estimatorParamMaps=[{}], evaluator=Evaluator(), numFolds=2).fit(df)
    assert len(list(tmp_path.iterdir())) >= 3


@pytest.mark.parametrize("path", [None, "", 3, pd.DataFrame()], ids=["None", "empty", "number", "pandas"])
def test_a_path_of_the_wrong_kind_is_refused(path):
    with pytest.raises(im.ParameterError, match="scratch needs the path of a folder"), im.scratch(path):
        pass


def test_a_block_covers_the_threads_that_start_in_it_and_no_others():
    with ThreadPoolExecutor(1) as older:
        older.submit(int).result()
        with im.scratch("/outer"), im.scratch("/inner"), ThreadPoolExecutor(1) as younger:
            assert younger.submit(scratch_path).result() == "/inner"
            assert older.submit(scratch_path).result() is None
    assert scratch_path() is None


def test_a_threads_copy_outlasts_the_block_of_another_thread(spark, tmp_path):
    is_open = threading.Event()
    may_close = threading.Event()

    def other_work():
        with im.scratch(tmp_path / "other"):
            is_open.set()
            may_close.wait(60)

    with im.scratch(tmp_path / "own"), ThreadPoolExecutor(2) as pool:
        other = pool.submit(other_work)
        is_open.wait(60)
        copy = pool.submit(pin, spark.range(9).limit(5)).result()
        may_close.set()
        other.result()
        assert copy.count() == 5
    assert not list(tmp_path.rglob("*.parquet"))
