import random

import numpy as np
import pytest
from pyspark.sql import functions as F
from pyspark.sql import types as T

import imbal_spark as im
from imbal_spark._selection import cut_search, selection
from imbal_spark._selection.cuts import Cuts
from imbal_spark._selection.xxhash import compute_row_keys
from imbal_spark._spark import map_reduce
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.pinning import policy
from imbal_spark._spark.plans import explain
from imbal_spark._spark.table import Table
from imbal_spark._utils import limits
from tests.support import bag, classes, count_by


class TagsType(T.UserDefinedType):
    @classmethod
    def sqlType(cls):
        return T.MapType(T.StringType(), T.IntegerType())

    @classmethod
    def module(cls):
        return __name__

    def serialize(self, tags):
        return dict(tags)

    def deserialize(self, entries):
        return Tags(entries)


class Tags(dict):
    __UDT__ = TagsType()


@pytest.fixture(scope="module")
def repeated(spark):
    return spark.range(3000).selectExpr("IF(id < 900, id % 300, id) AS x", "id % 10 = 0 AS label")


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (selection, "_SMALL_TABLE_ROWS", 0),
        (limits, "LISTED_REPEATED_HASHES", 0),
        (limits, "DRIVER_SELECTION_KEYS", 20),
        (limits, "DRIVER_AGGREGATION_ROWS", 0),
        (Cuts, "likely_buckets", lambda self: np.array([0])),
    ],
    ids=[
        "repeated rows set apart",
        "too many repeated rows",
        "too many keys for one pass",
        "on executors",
        "an unlucky guess",
    ],
)
def test_every_route_to_the_cuts_gives_the_same_rows(repeated, monkeypatch, owner, name, value):
    expected = bag(im.add_fold_column(repeated, n_splits=3))
    monkeypatch.setattr(map_reduce, "_ROWS_PER_TASK", 300)
    monkeypatch.setattr(owner, name, value)
    assert bag(im.add_fold_column(repeated, n_splits=3)) == expected


@pytest.mark.parametrize("first", ["id", "least(id, 998)"])
def test_a_few_columns_stand_for_the_row_only_if_they_tell_all_rows_apart(spark, monkeypatch, first):
    monkeypatch.setattr(selection, "_SMALL_TABLE_ROWS", 0)
    monkeypatch.setattr(cut_search, "_PREVIEW_ROWS", 10)
    df = spark.range(1000).selectExpr(f"{first} AS a", "string(id) AS text", "id < 100 AS label")
    result = im.RandomUnderSampler().fit_resample(df)
    assert count_by(result, "label") == {False: 100, True: 100}
    assert bag(result) == bag(im.RandomUnderSampler().fit_resample(df.orderBy(df.a.desc())))
    assert ("string" in explain(result.select("label"), "formatted")) == (first != "id")


def test_draws_reach_every_block_of_ranks(spark, monkeypatch):
    df = classes(spark, [500, 100])
    sampler = im.RandomUnderSampler(replacement=True)
    monkeypatch.setattr(selection, "_RANK_BLOCK_ROWS", 100)
    expected = bag(sampler.fit_resample(df))
    monkeypatch.setattr(selection, "_RANK_BLOCK_ROWS", 7)
    assert bag(sampler.fit_resample(df)) == expected
    assert expected.total() == 200


def test_numpy_and_spark_give_a_row_the_same_key(spark):
    rows = spark.range(500).selectExpr("xxhash64(id) AS h", "id").collect()
    keys = spark.range(500).selectExpr("shiftrightunsigned(xxhash64(xxhash64(id), id, 123456789012345L), 1)").collect()
    assert compute_row_keys(*np.array(rows).T.copy(), 123456789012345).tolist() == [row[0] for row in keys]


def test_distinct_rows_are_not_shuffled(spark):
    assert "Exchange" not in explain(im.RandomUnderSampler().fit_resample(classes(spark, [90, 10])), "simple")


@pytest.mark.parametrize("broadcast_rows", [700, 2000])
def test_a_thousand_strata_each_keep_their_share(spark, monkeypatch, broadcast_rows):
    monkeypatch.setattr(limits, "BROADCAST_LOOKUP_ROWS", broadcast_rows)
    df = spark.range(12_000).selectExpr("id", "id % 1000 AS shop", "id >= 9000 AS label")
    result = im.RandomUnderSampler(strata=["shop"]).fit_resample(df)
    assert count_by(result, "shop") == dict.fromkeys(range(1000), 6)


@pytest.mark.parametrize(
    "values",
    [
        "(NULL, 1), (1, NULL), (NULL, NULL), (1, 1)",
        "(array(1), array(2, 3)), (array(1, 2), array(3)), (array(1, 2, 3), array()), (array(1, 2, 3), NULL)",
        "(array(1, NULL), 0), (array(NULL, 1), 0), (array(1), 0)",
        "(array(array(1), array(2)), 0), (array(array(1, 2), array()), 0)",
        "(struct(int(NULL), 1), 0), (struct(1, int(NULL)), 0), (struct(int(NULL), int(NULL)), 0), (NULL, 0)",
        "(map(1, 2), 0), (map(2, 1), 0), (map(1, int(NULL)), 0), (map(), 0), (NULL, 0)",
        "('ab', 'c'), ('a', 'bc'), ('', 'abc'), (NULL, 'abc')",
        "(named_struct('a', 1, 'A', 2), NULL), (named_struct('a', 2, 'A', 1), NULL)",
    ],
)
def test_different_rows_hash_differently(spark, values):
    table = Table.of(spark.sql(f"VALUES {values}"))
    hashes = table.df.selectExpr(hash_sql(table.fields)).collect()
    assert len(set(hashes)) == len(hashes)


@pytest.mark.parametrize("holder", ["{}", "array({})", "map(1, {})", "named_struct('a', {}, 'A', 1)"])
def test_geometries_hash_by_their_shape_and_reference_system(spark, holder):
    if not spark.catalog.functionExists("st_setsrid"):
        pytest.skip("this Spark has no spatial types")
    point = "unhex(concat('0101000000000000000000F03F00000000000000', IF(id % 2 = 0, '40', '41')))"
    geometry = f"IF(id = 4, NULL, st_setsrid(st_geomfromwkb({point}), IF(id < 2, 4326, 3857)))"
    table = Table.of(spark.range(5).selectExpr(holder.format(geometry), "st_geogfromwkb(NULL)"))
    assert len(set(table.df.selectExpr(hash_sql(table.fields)).collect())) == 5


def test_a_user_defined_type_that_holds_a_map_is_hashed(spark):
    schema = T.StructType().add("tags", TagsType())
    table = Table.of(spark.createDataFrame([(Tags(a=1),), (Tags(a=2),), (None,)], schema))
    assert len(set(table.df.selectExpr(hash_sql(table.fields)).collect())) == 3


def test_no_row_number_decides_where_a_row_is_shuffled_to(repeated, monkeypatch):
    plans = []
    to_pandas = map_reduce.to_pandas

    def record_plan(df):
        plans.append(explain(df, "simple"))
        return to_pandas(df)

    monkeypatch.setattr(limits, "DRIVER_AGGREGATION_ROWS", 0)
    monkeypatch.setattr(map_reduce, "to_pandas", record_plan)
    im.train_test_split(repeated)
    assert plans
    assert not any("Exchange" in plan.partition("monotonically_increasing_id")[0] for plan in plans)


def test_a_change_that_no_plan_shows_is_noticed(spark, monkeypatch):
    monkeypatch.setattr(policy, "find_instability", lambda df: None)
    coin = F.udf(lambda: random.randrange(1000) // 400, "int").asNondeterministic()
    with pytest.raises(im.UnstableInputError, match="other rows"):
        im.train_test_split(spark.range(5000).select("id", coin().alias("label")))
