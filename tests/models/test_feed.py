"""A row's score is its own, and a broken feed is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.sql import functions as F
from sklearn.linear_model import LogisticRegression

import imbal_spark as im
from imbal_spark._features.spelling import spell_level
from imbal_spark.models.feed import is_far_above_usual
from imbal_spark.models.fitted import AddedColumns
from imbal_spark.models.spark_scoring import add_scores


@pytest.fixture(scope="module")
def df(stored):
    random = np.random.default_rng(0)
    label = np.arange(600) % 5 == 0
    table = {
        "x": random.normal(size=600) + label,
        "pair": random.normal(size=(600, 2)).tolist(),
        "sparse": np.where(random.random(600) < 0.8, np.nan, 1.0),
        "abroad": random.random(600) < 0.2 + 0.5 * label,
        "code": random.integers(3, size=600) + label,
        "shop": random.choice(["Web", "Till"], 600),
        "town": [f"t{n}" for n in random.integers(1200, size=600)],
    }
    return stored(pd.DataFrame(table).assign(label=label))


@pytest.fixture(scope="module")
def model(df):
    return im.ResampledClassifier(estimator=LogisticRegression(), categorical_cols=["code"]).fit(df)


def changed(df, **columns):
    return df.withColumns({name: F.expr(value) for name, value in columns.items()})


def scores(model, df):
    return sorted(row.probability for row in add_scores(model, df, AddedColumns(), parse_text=True).collect())


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    "columns",
    [
        {"abroad": "int(abroad)", "code": "double(code)", "x": "string(x)"},
        {"abroad": "IF(abroad, 'TRUE', ' no')", "code": "concat(code, '.0')", "sparse": "sparse = 1"},
    ],
)
def test_the_types_of_training_decide_how_a_batch_is_read(model, df, columns):
    assert scores(model, changed(df, **columns)) == scores(model, df)


def test_infinity_and_words_among_numbers_count_as_missing_and_infinity_is_reported(model, df):
    odd = changed(df, pair="array(pair[0], IF(label, double('-inf'), pair[1]))", x="IF(abroad, 'unknown', string(x))")
    gappy = changed(df, pair="array(pair[0], IF(label, NULL, pair[1]))", x="IF(abroad, NULL, x)")
    assert scores(model, odd) == scores(model, gappy)
    assert model.check_feed(changed(odd, sparse="double('inf')")) == {"pair": 120, "sparse": 600}


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": "double('nan')"}, '"x" is empty or unreadable in 100%'),
        ({"abroad": "IF(label, 'true', 'unknown')"}, '"abroad" is empty or unreadable in 80%'),
        ({"shop": "lower(shop)"}, '"shop" has values that the model does not know, such as "(web|till)", in 100%'),
    ],
)
def test_a_broken_feed_is_named_but_not_in_a_small_batch(model, df, columns, message):
    with pytest.raises(im.DataError, match=message):
        model.check_feed(changed(df, **columns))
    assert model.check_feed(changed(df, **columns).limit(20)) == {}


@pytest.mark.slow
def test_what_was_usual_in_training_or_among_held_out_rows_is_no_alarm(model, df, spark, tmp_path):
    assert model.check_feed(changed(df, sparse="double(NULL)", town="'new'", x="IF(label, NULL, x)")) == {}
    later = changed(df, shop="'App'")
    expectant = model.with_reference(later)
    expectant.save(tmp_path / "model")
    loaded = im.load_model(spark, tmp_path / "model")
    assert (loaded.encoder.inputs, loaded.check_feed(later)) == (expectant.encoder.inputs, {})
    with pytest.raises(im.DataError, match="does not know"):
        loaded.with_reference(df).check_feed(later)
    assert scores(loaded, changed(df, x="x * 1e6")) == scores(model, changed(df, x="x * 1e6"))


def test_an_empty_cost_is_a_broken_feed_though_it_is_no_feature(model, df, caplog):
    by_costs = model.with_costs(amount_col="worth", cost_alert=5)
    with pytest.raises(im.DataError, match='the cost "worth" is empty or unreadable in 100%'):
        by_costs.check_feed(changed(df, worth="double(NULL)"))
    assert by_costs.check_feed(changed(df, worth="IF(label, NULL, 9)")) == {}
    assert '"worth" is missing in 120 rows' in caplog.text


@pytest.mark.slow
def test_float32_and_long_codes_are_the_same_levels_in_spark_and_in_pandas(spark, df, tmp_path):
    rows = changed(df, tenth="float(code / 10)", long="IF(abroad, NULL, 9007199254740993 + 2 * code)")
    codes = ["tenth", "long"]
    im.ResampledClassifier(estimator=LogisticRegression(), feature_cols=codes, categorical_cols=codes).fit(rows).save(
        tmp_path / "model"
    )
    model, local = im.load_model(spark, tmp_path / "model"), im.load_local_model(tmp_path / "model")
    assert model.encoder.inputs[0].levels[0] in ("0.1", "0.2")
    assert scores(model, changed(rows, tenth="double(tenth)")) == scores(model, rows)

    tenths, longs = zip(*rows.select(codes).collect(), strict=True)
    frame = pd.DataFrame({"tenth": np.float32(tenths), "long": pd.array(longs, "Int64")})
    assert sorted(local.predict_proba(frame)[:, 1]) == scores(model, rows)
    with pytest.raises(im.DataError, match="Give them as text"):
        local.predict(frame.astype(float))


@given(st.floats(width=32, min_value=-1e6, max_value=1e6))
def test_a_float32_has_one_spelling_however_wide_it_comes(code):
    assert spell_level(repr(code), "number") == spell_level(str(np.float32(code)), "number")


@given(st.integers(0, 5000), st.floats(0, 0.49), st.integers(0, 99))
def test_a_batch_like_the_training_rows_raises_no_alarm_and_an_empty_one_does(rows, usual, seed):
    assert not is_far_above_usual(np.random.default_rng(seed).binomial(rows, usual), rows, usual)
    assert is_far_above_usual(rows, rows, usual) == (rows >= 30)


@given(st.integers(-(2**63), 2**63))
def test_a_code_has_one_spelling(code):
    assert {spell_level(text, "number") for text in (f"{code}", f" {code}.00")} == {str(code)}
    assert spell_level(f"0{code}", "text") == f"0{code}"
