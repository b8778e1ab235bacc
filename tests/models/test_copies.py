"""No copy of a row is on two sides of a split or fold."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.feature import VectorAssembler
from sklearn.tree import DecisionTreeClassifier

import imbal_spark as im
from imbal_spark._learning.training import FOLD
from imbal_spark._utils import limits
from imbal_spark.workflows.splits import SplitSettings
from tests.support import bag

MEMORISER = im.ResampledClassifier(estimator=DecisionTreeClassifier())


@pytest.fixture(scope="module")
def table():
    """Random labels. Of 600 rows, 400 stand three times; `ticket` is an id that no name betrays."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(600, 2)), columns=["x", "a.b"]).assign(label=np.arange(600) % 10 == 0)
    rows = pd.concat([rows, rows[:400], rows[:400]], ignore_index=True)
    return rows.assign(ticket=random.permutation(1400), shop=[f"s{n}" for n in random.integers(90, size=1400)])


@pytest.fixture(scope="module")
def df(stored, table):
    return stored(table)


def sides_of_each_row(parts):
    rows = pd.concat([part.toPandas().assign(side=name) for name, part in parts.items()])
    return rows.groupby("x").side.nunique()


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("listed", [1000, 50])
def test_copies_share_a_fold_and_no_row_is_lost(df, monkeypatch, listed):
    monkeypatch.setattr(limits, "LISTED_COPY_SETS", listed)
    folded, _ = MEMORISER.check(df.drop("shop")).with_copies_found().with_folds(4, 0)
    rows = folded.toPandas()
    assert sorted(rows.ticket) == list(range(1400))
    assert rows.groupby("x")[FOLD].nunique().max() == 1
    assert rows.groupby(FOLD).label.sum().tolist() == [35] * 4 or listed == 50


@pytest.mark.slow
@pytest.mark.caches
def test_the_folds_of_copies_do_not_depend_on_partitions_and_vectors_are_looked_into(df):
    vectors = VectorAssembler(inputCols=["x", "y"], outputCol="v").transform(df.withColumnRenamed("a.b", "y"))
    classifier = im.ResampledClassifier(feature_cols=["v"])
    one, other = (
        classifier.check(rows).with_copies_found().with_folds(3, 0)[0].select("x", FOLD)
        for rows in (vectors, vectors.repartition(5))
    )
    assert bag(one) == bag(other)
    assert len(bag(one)) == 600


@pytest.mark.slow
def test_a_model_that_memorises_is_calibrated_to_know_nothing(df):
    scored = MEMORISER.fit(df.drop("shop", "ticket")).transform(df).toPandas()
    assert scored.probability.between(0.05, 0.2).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("splitting", "settings"),
    [
        ({}, {"exclude_cols": ["shop"]}),
        ({}, {"group_col": "shop"}),
        ({"time_col": "ticket"}, {"exclude_cols": ["shop"]}),
    ],
    ids=["random", "groups", "time"],
)
def test_copies_stay_on_one_side_of_a_training_split(df, splitting, settings):
    split = SplitSettings(**splitting).split(
        im.ResampledClassifier(**settings).check(df), None, seed=0, detect_copies=True
    )
    sides = sides_of_each_row(split.parts)
    assert (len(sides), sides.max()) == (600, 1)
    if not splitting and "group_col" not in settings:
        assert [part.counts[True] for part in split.counts.values()] == [84, 28, 28]


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_a_test_input_loses_the_rows_that_were_trained_on_or_is_refused(stored, table):
    distinct = table[:600].drop(columns="shop")
    rows = MEMORISER.check(stored(distinct[:400]))
    splitting = SplitSettings(test_input="later")
    split = splitting.split(rows, stored(distinct[380:].assign(ticket=np.arange(220.0))), seed=0, detect_copies=True)
    assert sorted(split.parts["test"].toPandas().x) == sorted(distinct.x[400:])
    with pytest.raises(im.DataError, match="later repeats the training rows"):
        splitting.split(rows, stored(distinct[:420]), seed=0, detect_copies=True)


@pytest.mark.slow
def test_a_test_input_of_a_few_categories_is_refused_if_it_is_part_of_the_input(stored):
    values = pd.DataFrame(np.random.default_rng(0).integers(6, size=(3000, 3)), columns=list("abc"))
    values["label"] = np.arange(3000) % 10 == 0
    rows = MEMORISER.check(stored(values[:2000]))
    splitting = SplitSettings(test_input="later")
    assert splitting.split(rows, stored(values[2000:]), seed=0, detect_copies=True).counts["test"].counts == {
        False: 900,
        True: 100,
    }
    with pytest.raises(im.DataError, match="repeats the training rows"):
        splitting.split(rows, stored(values[:1000]), seed=0, detect_copies=True)


def test_copies_of_weight_0_do_not_count(stored, table):
    twice = pd.concat([table[:600].assign(w=1), table[:600].assign(w=0)]).drop(columns="shop")
    assert im.ResampledClassifier(weight_col="w").check(stored(twice)).with_copies_found().plan_folds().n_folds == 5


@pytest.mark.slow
def test_natural_repeats_are_split_as_rows(spark):
    df = spark.range(20_000).selectExpr("pmod(hash(id), 4) AS a", "string(id % 5) AS b", "id % 37 = 0 AS label")
    assert im.ResampledClassifier(categorical_cols=["b"]).check(df).with_copies_found().copies is None


def test_few_positive_groups_make_fewer_calibration_folds(spark):
    df = spark.range(600).selectExpr("sin(id) AS x", "id % 30 AS site", "id % 30 < 3 AND id % 7 = 0 AS label")
    assert im.ResampledClassifier(group_col="site").check(df).plan_folds().n_folds == 3
