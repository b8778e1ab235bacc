"""What every sampler promises: exact, repeatable, fair, and nothing altered."""

import dataclasses
import datetime
import pickle
from collections import Counter
from decimal import Decimal

import pytest
from pyspark.sql import functions as F
from pyspark.sql import types as T

import imbal_spark as im
from imbal_spark._labels.mark import RESAMPLED
from tests.support import bag, classes, count_by

SAMPLERS = {
    "under": im.RandomUnderSampler(),
    "under-replacement": im.RandomUnderSampler(replacement=True),
    "over": im.RandomOverSampler(),
    "easy": im.EasyEnsembleSampler(n_subsets=2),
    "easy-replacement": im.EasyEnsembleSampler(n_subsets=2, replacement=True),
    "smote": im.SMOTE(k_neighbors=3),
    "smoten": im.SMOTEN(k_neighbors=3),
}
# Which rows these take depends on their features, so the promises on random choice do not apply.
BY_DISTANCE = {
    "hard-negative": im.HardNegativeSampler(sampling_strategy="auto"),
    "rose": im.RandomOverSampler(shrinkage=1),
    "borderline": im.BorderlineSMOTE(kind="borderline-2", k_neighbors=3),
    "adasyn": im.ADASYN(),
    "tomek": im.TomekLinks(),
    "enn": im.EditedNearestNeighbours(),
    "near-miss": im.NearMiss(version=2),
    "repeated-enn": im.RepeatedEditedNearestNeighbours(),
    "all-knn": im.AllKNN(),
    "neighbourhood-cleaning": im.NeighbourhoodCleaningRule(),
    "condensed": im.CondensedNearestNeighbour(),
    "one-sided": im.OneSidedSelection(),
    "instance-hardness": im.InstanceHardnessThreshold(cv=2),
    "cluster-centroids": im.ClusterCentroids(),
    "svm-smote": im.SVMSMOTE(),
    "kmeans-smote": im.KMeansSMOTE(kmeans_estimator=3, cluster_balance_threshold=0.05),
    "smote-tomek": im.SMOTETomek(),
    "smote-enn": im.SMOTEENN(),
}
every_sampler = pytest.mark.parametrize("sampler", [*SAMPLERS, *BY_DISTANCE], indirect=True)
LABEL = "the.label"
SCHEMA = (
    T.StructType()
    .add("big id", "long", metadata={"unit": "one"})
    .add("a.b", "double")
    .add("A.B", "float")
    .add("tick`", "decimal(38,18)")
    .add("when", "timestamp")
    .add("map", T.MapType(T.StringType(), T.ArrayType(T.IntegerType())))
    .add("struct", T.StructType().add("x.y", "integer").add("z", T.MapType(T.IntegerType(), T.StringType())))
    .add("bytes", "binary")
    .add("text", "string")
    .add(LABEL, "string", metadata={"meaning": "outcome"})
)


@pytest.fixture(params=SAMPLERS)
def sampler(request):
    return (SAMPLERS | BY_DISTANCE)[request.param]


def unmarked_fields(df):
    """The schema without the label's mark, which is the one addition that a sampler may make to it."""
    schema = df.schema.jsonValue()
    for field in schema["fields"]:
        if field["name"] in (LABEL, "label"):
            field["metadata"] = {key: value for key, value in field["metadata"].items() if key != RESAMPLED}
    return T.StructType.fromJson(schema).fields


def awkward_row(i, label):
    def unless(n, value):
        return None if i % n == 0 else value

    return (
        2**62 + i,
        unless(5, [float("nan"), -0.0, i / 7][i % 3]),
        unless(7, i / 3),
        unless(4, Decimal(10**19 + i) + Decimal("1e-7")),
        unless(6, datetime.datetime(2020, 1, 1, microsecond=i)),
        unless(3, {"k": [i, None]}),
        unless(8, (unless(3, i), {i: "v"})),
        bytearray([i % 256, 0]),
        unless(9, ["é", "", "'; --"][i % 3]),
        label,
    )


@pytest.fixture(scope="module")
def awkward(stored):
    rows = [awkward_row(i % 90, "ok") for i in range(130)] + [awkward_row(i % 17, "it's rare") for i in range(23)]
    rows += [awkward_row(i, label) for i, label in enumerate([None, None, "", " \t"])]
    # Parquet refuses names that differ only in case.
    safe = T.StructType([T.StructField(f"f{i}", f.dataType, metadata=f.metadata) for i, f in enumerate(SCHEMA)])
    return stored(rows, safe).toDF(*SCHEMA.names)


@pytest.mark.later_cases_slow
@pytest.mark.on_floor
@pytest.mark.on_connect
@every_sampler
def test_counts_are_exact_and_real_rows_unaltered_under_any_partitioning(sampler, awkward):
    sampler = dataclasses.replace(sampler, label_col=LABEL)
    result, plan = sampler.resample(awkward.repartition(1))
    rows = result.collect()
    width = len(SCHEMA)

    assert plan.before == {"it's rare": 23, "ok": 130}
    assert Counter(row[width - 1] for row in rows) == plan.after | {None: 2, "": 1, " \t": 1}
    assert unmarked_fields(result)[:width] == awkward.schema.fields
    assert result.columns[width:] == ["subset"] * bool(plan.n_subsets) + ["sample_weight"] * plan.is_weighted

    before = bag(awkward)
    after = Counter(repr(row[:width]) for row in rows)
    if isinstance(sampler, im.SMOTETomek | im.SMOTEENN):
        assert not any(" 'ok')" in row for row in after - before)
    elif isinstance(sampler, im.ClusterCentroids):
        assert all(" 'ok')" in row for row in (after - before) + (before - after))
    elif sampler.direction == "over":
        assert before <= after
    else:
        assert (
            set(after) <= set(before) if plan.n_subsets or getattr(sampler, "replacement", False) else after <= before
        )

    expected = Counter(repr(tuple(row)) for row in rows)
    assert bag(sampler.fit_resample(awkward.repartition(5).sortWithinPartitions(F.desc("text")))) == expected


@pytest.mark.later_cases_slow
def test_another_seed_gives_other_rows(sampler, spark):
    df = classes(spark, [95, 10])
    assert bag(sampler.fit_resample(df)) != bag(dataclasses.replace(sampler, random_state=1).fit_resample(df))


@pytest.mark.later_cases_slow
@every_sampler
def test_boolean_labels_and_columns_without_nulls_keep_their_schema(sampler, spark):
    df = spark.range(60).selectExpr("id", "CAST(id AS INT) AS n", "array(id) AS a", "'s' AS s", "id < 7 AS label")
    result, plan = sampler.resample(df)
    assert unmarked_fields(result)[:5] == df.schema.fields
    assert Counter(count_by(result, "label")) == Counter(plan.after)
    assert plan.after[True] in (7, 14, 53) or isinstance(sampler, im.SMOTETomek | im.SMOTEENN)
    assert plan == sampler.plan(df)


@pytest.mark.later_cases_slow
def test_identical_rows_are_drawn_as_independent_rows(sampler, spark):
    """One row stands 3,000 times among 6,000 of its class, and should get half of the draws."""
    heavy, other = (0, 1) if sampler.direction == "under" else (1, 0)
    rows = 1000 if sampler.direction == "under" else 7000
    df = spark.range(6000 + rows).selectExpr(
        "IF(id < 3000, -1e6, id) AS x", f"IF(id < 6000, {heavy}, {other}) AS label"
    )
    result, plan = sampler.resample(df)
    counts = count_by(result.where(f"label = {heavy}").selectExpr("x = -1e6 AS heavy"), "heavy")
    assert sum(counts.values()) == plan.after[heavy]
    drawn = plan.after[heavy] - 6000 * (sampler.direction == "over")
    assert abs(counts[True] - counts[False]) < 4 * drawn**0.5


@pytest.mark.later_cases_slow
def test_a_split_and_a_sample_with_one_seed_are_independent(sampler, spark):
    """If both used the same keys, the sample of the training rows would repeat the choice made on the whole table."""
    under = sampler.direction == "under"
    df = classes(spark, [2000, 200] if under else [2200, 2000])
    train, _ = im.train_test_split(df, test_size=0.5)
    train, _ = im.train_test_split(train, test_size=0.1)

    def chosen(rows):
        result = dataclasses.replace(sampler, exclude_cols=["id"]) if isinstance(sampler, im.SMOTE) else sampler
        uses = count_by(result.fit_resample(rows).where(f"label = {int(not under)}"), "id")
        return {key for key, times in uses.items() if under or times > 1}

    part = chosen(train)
    whole = chosen(df)
    assert len(part) >= 80
    assert 0.02 < len(part & whole) / len(part) < 0.35


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("sampler", [*SAMPLERS, "hard-negative"], indirect=True)
def test_strata_keep_their_share_of_each_class(sampler, spark):
    df = classes(spark, [300, 41]).selectExpr(
        "*", "CASE WHEN id % 5 = 0 THEN 'n' WHEN id % 5 < 3 THEN 's' END AS region"
    )
    result, plan = dataclasses.replace(sampler, strata=["region"]).resample(df)
    before = count_by(df, "label", "region")
    after = count_by(result, "label", "region")
    for label, rows in plan.after.items():
        assert sum(n for (each, _), n in after.items() if each == label) == rows
    for (label, region), rows in before.items():
        assert abs(after[label, region] - rows * plan.after[label] / plan.before[label]) < (plan.n_subsets or 1) + 1e-9


@pytest.mark.later_cases_slow
@pytest.mark.caches
def test_an_input_that_changes_between_reads_is_still_exact(sampler, spark):
    df = classes(spark, [90, 10]).withColumn("now", F.current_timestamp())
    result, plan = sampler.resample(df)
    assert count_by(result, "label") == plan.after
    assert bag(result) == bag(result.select("*"))


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("condition", "change", "message"),
    [
        ("true", {"label_col": "lable"}, 'column "lable".*Did you mean "label"'),
        ("true", {"label_col": "x"}, "no class label"),
        ("label = 0", {}, "one class only"),
        ("false", {}, "no rows"),
        ("true", {"sampling_strategy": 0.01}, "below the present ratio"),
    ],
)
def test_bad_input_is_refused_on_the_driver(sampler, spark, condition, change, message):
    with pytest.raises(im.ImbalSparkError, match=message) as caught:
        dataclasses.replace(sampler, **change).fit_resample(classes(spark, [90, 10]).where(condition))
    assert isinstance(caught.value, ValueError)


@every_sampler
def test_a_sampler_is_checked_immutable_and_keyword_only(sampler):
    assert pickle.loads(pickle.dumps(sampler)) == sampler
    with pytest.raises(dataclasses.FrozenInstanceError):
        sampler.random_state = 1
    with pytest.raises(TypeError):
        type(sampler)("label")
    for wrong in ({"sampling_strategy": 1.5}, {"sampling_strategy": "best"}, {"random_state": None}, {"strata": [1]}):
        with pytest.raises(im.ParameterError, match=next(iter(wrong))):
            type(sampler)(**wrong)
