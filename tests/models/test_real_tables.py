"""Large categories, times and sparse vectors, from a fit to a loaded model."""

import os

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import imbal_spark as im
from imbal_spark._utils import limits

TREE = DecisionTreeClassifier(max_depth=4, min_samples_leaf=20)
BOOSTER = LGBMClassifier(n_estimators=40, num_leaves=4)


def payments(rows, seed, first_day=0):
    """Fraud is at every tenth merchant, and at night. The card tells nothing, and has only a few rows."""
    random = np.random.default_rng(seed)
    merchant = random.integers(300, size=rows)
    paid_at = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.random(rows) * 20 + first_day, "D")
    risk = 0.005 + 0.3 * (merchant % 10 == 0) + 0.3 * (paid_at.hour == 3)
    return pd.DataFrame(
        {
            "merchant": [f"m{each}" for each in merchant],
            "card_id": random.integers(2000, size=rows),
            "paid_at": paid_at.floor("s"),
            "label": (random.random(rows) < risk).astype(int),
        }
    )


@pytest.fixture(scope="module")
def earlier(stored):
    return stored(payments(6000, 0))


@pytest.fixture(scope="module")
def later(stored):
    return stored(payments(4000, 1, first_day=20))


@pytest.fixture(scope="module")
def model(earlier):
    return im.BalancedBaggingClassifier(time_col="paid_at", n_estimators=2, estimator=BOOSTER).fit(earlier)


def scores(model, df):
    return model.transform(df).orderBy("paid_at", "card_id").select("label", "probability").toPandas()


def test_merchants_and_hours_are_learnt_and_cards_are_not_memorised(model, later):
    scored = scores(model, later)
    assert roc_auc_score(scored.label, scored.probability) > 0.85
    assert scored.probability.mean() == pytest.approx(scored.label.mean(), rel=0.2)
    assert model.encoder.inputs[-1].levels == ("hour", "weekday")


def test_a_loaded_model_scores_the_same_in_another_time_zone_and_from_other_types(model, later, spark, tmp_path):
    model.save(tmp_path / "model")
    assert "m10" not in next((tmp_path / "model/manifest").glob("part*")).read_text()
    loaded = im.load_model(spark, tmp_path / "model")
    expected = scores(model, later).probability
    retyped = later.withColumns({"paid_at": F.col("paid_at").cast("string"), "card_id": F.col("card_id") * 1.0})
    np.testing.assert_array_equal(scores(loaded, retyped).probability, expected)
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        with_offset = later.withColumn("paid_at", F.date_format("paid_at", "yyyy-MM-dd HH:mm:ssXXX"))
        np.testing.assert_array_equal(scores(loaded, with_offset).probability, expected)
        np.testing.assert_array_equal(scores(loaded, later).probability, expected)
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")


def test_the_feed_check_knows_every_merchant(model, later):
    assert model.check_feed(later.where("merchant > 'm5'")) == {}
    with pytest.raises(im.DataError, match='"merchant" has values that the model does not know'):
        model.check_feed(later.withColumn("merchant", F.upper("merchant")))


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_counts_that_are_summed_on_spark_and_sent_apart_give_the_same_model(model, earlier, later, monkeypatch):
    """These cells fit the driver, but the rows alone do not show it. Connect also gets them outside the closure."""
    monkeypatch.setattr(limits, "LEVEL_COUNT_VALUES", 2 * 15_000)
    monkeypatch.setattr(limits, "CONNECT_CLOSURE_BYTES", 1000)
    classifier = im.BalancedBaggingClassifier(time_col="paid_at", n_estimators=2, estimator=BOOSTER)
    again = classifier.fit(earlier.repartition(3))
    np.testing.assert_array_equal(scores(again, later).probability, scores(model, later).probability)


@pytest.mark.slow
def test_the_rarest_levels_give_way_when_the_driver_cannot_hold_all(earlier, monkeypatch):
    monkeypatch.setattr(limits, "LEVEL_COUNT_VALUES", 2 * 3000)
    model = im.ResampledClassifier(estimator=LogisticRegression(), exclude_cols=["paid_at"]).fit(earlier)
    merchants, cards = model.encoder.tables
    assert len(merchants.keys) == 300
    assert len(cards.keys) < 100


@pytest.mark.slow
def test_a_comparison_keeps_held_out_labels_out_of_the_statistics(earlier):
    """Only the card is given. Were a test or validation row counted, its card would give its label away."""
    rows = earlier.selectExpr("card_id", "label", "xxhash64(paid_at) / 1e19 AS noise")
    methods = {"bagging": im.BalancedBaggingClassifier(n_estimators=1)}
    folds = im.compare(rows, methods=methods, n_splits=3, estimator=TREE).folds
    assert folds.roc_auc.between(0.4, 0.6).all()
    assert (folds.f1 < 0.15).all()
    with pytest.raises(im.ParameterError, match="its own time_col"):
        im.compare(earlier, methods=[im.BalancedBaggingClassifier(time_col="paid_at")])


@pytest.mark.slow
def test_a_numeric_time_is_no_feature_and_every_row_needs_one(earlier):
    rows = earlier.selectExpr("merchant", "label", "IF(card_id = 7, NULL, unix_seconds(paid_at)) AS second")
    classifier = im.BalancedBaggingClassifier(time_col="second")
    assert [feature.field.name for feature in classifier.check(rows).features] == ["merchant"]
    with pytest.raises(im.DataError, match='time_col "second" is missing'):
        classifier.fit(rows)


@pytest.mark.slow
def test_a_sparse_vector_keeps_all_its_positions_and_no_member_is_fitted_on_the_driver(spark, tmp_path, monkeypatch):
    """Only the rarest words tell the class."""
    monkeypatch.setattr(limits, "MAX_VECTOR_POSITIONS", 3)
    monkeypatch.setattr(limits, "MEMBER_VALUES", 6000)
    driver = os.getpid()

    class OffTheDriver(LogisticRegression):
        def fit(self, x, y):
            is_trial = x.shape[1] == 8
            assert is_trial or (os.getpid() != driver and x.shape[1] == 43 and x.format == "csr")
            return super().fit(x, y)

    rows = [(Vectors.sparse(2**24, {i % 3: 1.0, 1000 + i % 40: 1.0}), float(i % 40 < 4)) for i in range(1200)]
    df = spark.createDataFrame(rows, ["words", "label"])
    model = im.BalanceCascadeClassifier(estimator=OffTheDriver(), n_estimators=1, detect_copies=False).fit(df)
    model.save(tmp_path / "model")
    assert im.evaluate(im.load_model(spark, tmp_path / "model").transform(df)).roc_auc == 1
