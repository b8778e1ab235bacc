import logging
import math
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import DenseVector, SparseVector, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql import types as T

import imbal_spark as im
from tests.support import brute_force, classes, count_by, pairwise


def new_rows_with_parents(spark, values, schema, majority=60, **settings):
    """SMOTE on a minority with these feature values: (new, base, neighbour) for each new row, and the result."""
    schema = spark.createDataFrame([], schema).schema.add("id", "long").add("label", "integer")
    rows = [(*row, i, 1) for i, row in enumerate(values)] + [(*values[0], -1 - i, 0) for i in range(majority)]
    df = spark.createDataFrame(rows, schema)
    result = im.SMOTE(id_col="id", provenance=True, **settings).fit_resample(df)
    assert list(result.schema["label"].metadata) == ["imbal_spark.resampled"]
    *others, label = result.schema.fields[: len(schema)]
    assert [*others, T.StructField(label.name, label.dataType, label.nullable)] == schema.fields
    found = result.where("label = 1").collect()
    real = {row.id: row for row in found if not row.synthetic}
    assert len(found) == majority
    return [(row, real[row.base_id], real[row.neighbor_id]) for row in found if row.synthetic]


def assert_on_segment(new, base, neighbour):
    new, base, neighbour = (np.asarray(each, float) for each in (new, base, neighbour))
    step = neighbour - base
    u = (new - base) @ step / (step @ step)
    assert 0 <= u < 1
    np.testing.assert_allclose(new, base + u * step, atol=1e-9)


def neighbours_used(found, rows):
    used = [set() for _ in range(rows)]
    for new, _, _ in found:
        used[new.base_id].add(new.neighbor_id)
    return used


def test_three_classes_grow_to_the_largest(spark):
    assert count_by(im.SMOTE().fit_resample(classes(spark, [72, 263, 4665])), "label") == {0: 4665, 1: 4665, 2: 4665}


@pytest.mark.parametrize("standardize", [False, True])
def test_new_rows_lie_between_a_row_and_one_of_its_true_neighbours(spark, standardize):
    values = np.random.default_rng(0).normal(size=(40, 3)) * [1, 10, 100]
    found = new_rows_with_parents(
        spark, values.tolist(), "a double, b double, c double", 3001, k_neighbors=3, standardize=standardize
    )
    expected = brute_force(pairwise(values / values.std(axis=0) if standardize else values), 3)
    assert neighbours_used(found, 40) == [set(row) for row in expected]
    assert set(Counter(new.base_id for new, _, _ in found).values()) == {74, 75}
    assert all(new.id is None for new, _, _ in found)
    for trio in found:
        assert_on_segment(*(row[:3] for row in trio))


def test_mixed_data_follows_smote_nc(spark):
    random = np.random.default_rng(1)
    values = random.normal(size=(30, 2))
    codes = random.integers(2, size=(30, 3))
    rows = [(*x, "ab"[c[0]], bool(c[1]), 2**60 + int(c[2])) for x, c in zip(values.tolist(), codes, strict=True)]
    schema = "a double, b double, s string, flag boolean, code long"
    found = new_rows_with_parents(spark, rows, schema, 2500, k_neighbors=3, categorical_cols=["code"])
    penalty = np.median(values.std(axis=0)) ** 2
    expected = brute_force(pairwise(values) + penalty * (codes[:, None] != codes).sum(axis=2), 3)
    assert neighbours_used(found, 30) == [set(row) for row in expected]
    for new, base, _ in found:
        for column in (2, 3, 4):
            assert new[column] == Counter(rows[i][column] for i in expected[base.id]).most_common(1)[0][0]


def test_all_categorical_data_works(spark):
    rows = [("a", "x")] * 4 + [("b", "y")] * 4
    found = new_rows_with_parents(spark, rows, "s string, t string", k_neighbors=3)
    assert all(new[:2] == base[:2] == neighbour[:2] for new, base, neighbour in found)


def test_integers_and_decimals_are_rounded_not_truncated(spark):
    rows = [(0, Decimal("9.98"), [0]), (1, Decimal("9.99"), [1])]
    found = new_rows_with_parents(spark, rows, "n tinyint, d decimal(3,2), a array<int>", 1002, k_neighbors=1)
    assert {(new.n, new.d, new.a[0]) for new, _, _ in found} == {(0, Decimal("9.98"), 0), (1, Decimal("9.99"), 1)}
    assert np.mean([new.n for new, _, _ in found]) == pytest.approx(0.5, abs=0.06)


def test_longs_and_decimals_beyond_a_double_keep_every_digit(spark):
    top = 2**63 - 1
    fine = Decimal("12345678901234567890.0000001")
    rows = [(top, fine, [top - 4, None], -top), (top - 4, fine + Decimal("4e-7"), [top, 1], top)]
    found = new_rows_with_parents(spark, rows, "n long, d decimal(27,7), a array<long>, wide long", 200, k_neighbors=1)
    assert {new.n for new, _, _ in found} == {new.a[0] for new, _, _ in found} == set(range(top - 4, top + 1))
    assert {new.d for new, _, _ in found} == {fine + i * Decimal("1e-7") for i in range(5)}
    assert all(new.a[1] == base.a[1] for new, base, _ in found)
    assert len({new.wide for new, _, _ in found}) == len(found)


def test_a_missing_value_in_either_parent_gives_the_base_rows_value(spark):
    gaps = [(None, None, None), (math.nan, "a", [math.nan, None]), (1.0, "b", [1.0, 2.0]), (2.0, None, [None, 3.0])]
    rows = [(float(i), *gap, None) for i, gap in enumerate(gaps)]
    found = new_rows_with_parents(
        spark, rows, "x double, f float, s string, a array<double>, empty double", 200, k_neighbors=3
    )
    for new, base, neighbour in found:
        assert new.empty is None
        if {base.id, neighbour.id} == {2, 3}:
            assert 1 <= new.f <= 2
            assert new.a[0] == base.a[0]
            assert 2 <= new.a[1] <= 3
        else:
            assert repr((new.f, new.a)) == repr((base.f, base.a))
        if None in (base.s, neighbour.s):
            assert new.s == base.s


def test_arrays_and_vectors_are_features_and_sparse_vectors_stay_sparse(spark):
    random = np.random.default_rng(2)
    size = 2**24
    values = np.hstack([random.normal(size=(25, 4)), random.normal(size=(25, 90)) * (random.random((25, 90)) < 0.05)])
    rows = [
        (row[:2], DenseVector(row[2:4]), SparseVector(size, {i * 1000: v for i, v in enumerate(row[4:]) if v}))
        for row in values.tolist()
    ]
    schema = T.StructType().add("a", T.ArrayType(T.DoubleType(), False)).add("d", VectorUDT()).add("s", VectorUDT())
    found = new_rows_with_parents(spark, rows, schema, 800, k_neighbors=2)
    assert neighbours_used(found, 25) == [set(row) for row in brute_force(pairwise(values), 2)]
    for trio in found[::20]:
        assert (type(trio[0].d), type(trio[0].s), trio[0].s.size) == (DenseVector, SparseVector, size)
        assert_on_segment(*([*row.a, *row.d, *(row.s[i * 1000] for i in range(90))] for row in trio))


def test_null_vectors_and_nan_in_vectors_are_missing_values(spark):
    rows = [(0.0, None), (1.0, DenseVector([math.nan, 1.0])), (2.0, SparseVector(2, {0: 5.0, 1: 1.0}))]
    found = new_rows_with_parents(spark, rows, T.StructType().add("x", "double").add("v", VectorUDT()), k_neighbors=2)
    assert all(repr(new.v) == repr(base.v) for new, base, _ in found)


def test_row_numbers_are_no_features_under_their_usual_names(spark, caplog):
    names = ["RowNumber", "row_num", "ROW", "InvoiceNo", "UDI", "#", "客户编号"]
    kept = ["price_per_row", "Casino", "audi"]
    df = spark.range(40).selectExpr(*(f"id AS `{name}`" for name in names + kept), "id % 3 AS FloorNo", "id < 9 label")
    with caplog.at_level(logging.INFO):
        im.SMOTE().fit_resample(df)
    assert 'Features: "price_per_row", "Casino", "audi", "FloorNo". Not' in caplog.text


def test_columns_that_are_no_features_are_copied_from_the_base_row(spark, caplog):
    days = pd.date_range("2020-01-01", periods=25).date
    rows = [(i / 3, day, f"user-{i}", 7 * i, 1.0 + i, i * i / 2) for i, day in enumerate(days)]
    df = spark.createDataFrame(rows, "x double, day date, user string, order_id int, w double, other double")
    df = df.selectExpr("*", "order_id < 49 AS label")
    with caplog.at_level(logging.INFO):
        result = im.SMOTE(weight_col="w", exclude_cols=["other"]).fit_resample(df).collect()
    assert 'Features: "x". Not "day" (date), "user" (identifier), "order_id" (identifier)' in caplog.text
    assert {row[1:6] for row in result} == {row[1:] for row in rows}
    assert len({row.x for row in result}) == len(result) == 36


def test_neighbours_are_sought_inside_a_stratum(spark):
    rows = [(float(i), "ns"[i % 2]) for i in range(12)]
    found = new_rows_with_parents(spark, rows, "x double, region string", strata=["region"], k_neighbors=2)
    assert all(new.region == base.region == neighbour.region for new, base, neighbour in found)


def test_a_dominant_column_is_pointed_out(spark, caplog):
    im.SMOTE(feature_cols=["x", "big"]).fit_resample(classes(spark, [30, 10]).selectExpr("*", "1000 * y AS big"))
    assert '"big" has 100%' in caplog.text


@pytest.mark.slow
def test_a_second_run_marks_its_rows_too_and_evaluate_refuses_them(spark):
    once = im.SMOTE(provenance=True, sampling_strategy=0.5).fit_resample(classes(spark, [40, 10]))
    twice = im.SMOTE().fit_resample(once)
    assert count_by(twice, "synthetic") == {False: 50, True: 30}
    with pytest.raises(im.DataError, match='30 rows marked "synthetic"'):
        im.evaluate(twice.withMetadata("label", {"imbal_spark.resampled": False}), score_col="x")


def test_majority_rows_never_enter_python(spark):
    """They hold what would be refused there."""
    df = classes(spark, [40, 10]).withColumn("x", F.expr("IF(label = 0, double('inf'), x)"))
    assert im.SMOTE().fit_resample(df).count() == 80


@pytest.mark.parametrize(
    ("column", "settings", "message"),
    [
        ("1", {"k_neighbors": 10}, r"1 \(10 rows\), but k_neighbors=10 needs 11.*skip_classes=\[1\]"),
        ("id % 2", {"strata": ["z"]}, 'Class 1 of "label" with "z" = . has 5 rows'),
        ("IF(id = 45, double('-inf'), 0)", {}, '"z" holds infinity'),
        ("array(IF(id = 45, double('inf'), 0))", {}, '"z" holds infinity'),
        ("sequence(0, id % 2)", {}, '"z" has from 1 to 2 values'),
        ("IF(id = 3, ' ', CAST(x AS STRING))", {}, '"z" is a string column, but 49 of its 49 values are numbers'),
        ("DATE'2020-01-01'", {"feature_cols": ["z"]}, '"z" has the type date'),
        ("1", {"feature_cols": ["x", "label"]}, '"label" is the label'),
        ("1", {"exclude_cols": ["x", "y", "z"]}, "No column is usable"),
    ],
)
def test_what_smote_cannot_use_is_named(spark, column, settings, message):
    with pytest.raises(im.ImbalSparkError, match=message):
        im.SMOTE(**settings).fit_resample(classes(spark, [40, 10]).withColumn("z", F.expr(column)))
