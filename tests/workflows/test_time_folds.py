"""`compare` on forward-chaining folds."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import imbal_spark as im
from imbal_spark.cli.main import main
from imbal_spark.workflows.time_folds import TimeFolds

FEATURES = ["a", "b"]
DAYS_IN_PERIOD = 20


@pytest.fixture(scope="module")
def table():
    """Five periods of 20 days, with 15 rows a day."""
    random = np.random.default_rng(0)
    label = (random.random(1500) < 0.15).astype(int)
    values = pd.DataFrame(random.normal(size=(1500, 2)) + label[:, None], columns=FEATURES)
    return values.assign(day=np.arange(1500) // 15, label=label)


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_each_fold_trains_before_its_gap_and_keeps_a_copy_in_its_first_part(stored, table):
    copies = table[table.day == 3].assign(day=45)
    unlabelled = table[table.day == 4].assign(day=50, a=9.0, label=-1)
    rows = pd.concat([table[table.day != 45], copies, unlabelled], ignore_index=True)
    df = stored(rows).selectExpr("a", "b", "day", "nullif(label, -1) AS label")
    folds = TimeFolds.of(df, im.ResampledClassifier(time_col="day"), 3, "day", 5)
    for number, fold in enumerate(folds):
        validation_start = (number + 1) * DAYS_IN_PERIOD
        test_start = validation_start + DAYS_IN_PERIOD
        expected = {
            "training": rows[rows.day < validation_start - 5],
            "validation": rows[rows.day.between(validation_start, test_start - 1) & (rows.day != 45)],
            "test": rows[rows.day.between(test_start, test_start + DAYS_IN_PERIOD - 1) & (rows.day != 45)],
        }
        for name, part in fold.split.parts.items():
            assert sorted(part.toPandas().b) == sorted(expected[name].b)
    assert folds.periods.to_numpy().tolist() == [
        [0, 225, 300, 285, "40", "59"],
        [1, 525, 285, 300, "60", "79"],
        [2, 825, 300, 300, "80", "99"],
    ]


@pytest.mark.slow
def test_the_figures_of_the_job_are_those_of_scikit_learn(spark, table, tmp_path):
    table.to_parquet(tmp_path / "rows.parquet")
    paths = ["--input", str(tmp_path / "rows.parquet"), "--output", str(tmp_path / "out")]
    settings = "--time-col day --gap 5 --n-splits 3 --methods class-weight --estimator GaussianNB"
    assert not main(["compare", *paths, *settings.split()])
    result = json.loads((tmp_path / "out/metrics.json").read_text())
    assert (result["time_col"], result["gap"], len(result["periods"])) == ("day", 5, 3)

    figures = result["methods"]["none"]
    period = table.day // DAYS_IN_PERIOD
    for fold in range(3):
        train = table[table.day < (fold + 1) * DAYS_IN_PERIOD - 5]
        tuning = table[period == fold + 1]
        test = table[period == fold + 2]
        model = GaussianNB().fit(train[FEATURES], train.label)
        score = model.predict_proba(test[FEATURES])[:, 1]
        tuning_score = model.predict_proba(tuning[FEATURES])[:, 1]
        threshold = max(
            tuning_score[tuning.label == 1], key=lambda at: metrics.f1_score(tuning.label, tuning_score >= at)
        )
        expected = metrics.average_precision_score(test.label, score)
        assert figures["average_precision"]["folds"][fold] == pytest.approx(expected)
        assert figures["f1"]["folds"][fold] == pytest.approx(metrics.f1_score(test.label, score >= threshold))


@pytest.mark.slow
def test_later_rows_cannot_change_an_earlier_fold(stored, table):
    """The shops are many enough to get target statistics. The changed rows also have shops of their own."""
    rows = table.assign(shop=[f"s{each}" for each in np.arange(1500) % 23])
    is_last = rows.day >= 4 * DAYS_IN_PERIOD
    changed = rows.assign(label=rows.label.mask(is_last, 1 - rows.label), shop=rows.shop.mask(is_last, "new"))
    settings = {"time_col": "day", "n_splits": 3, "estimator": GaussianNB()}
    methods = [im.BalancedBaggingClassifier(n_estimators=1)]
    before, after = (
        im.compare(stored(each), methods=methods, **settings).folds.drop(columns="seconds") for each in (rows, changed)
    )
    assert len(before) == 6
    pd.testing.assert_frame_equal(before[before.fold < 2], after[after.fold < 2])
    assert (after.roc_auc[after.fold == 2] < 0.5).all()


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("label", "settings", "message"),
    [
        ("label", {"group_col": "b"}, "Leave out group_col, or time_col"),
        ("label", {"gap": "7d"}, "plain number in that unit"),
        ("label", {"gap": 20}, "In fold 1 of 3: A gap of 20 leaves no rows"),
        ("IF(day DIV 20 = 3, 0, label)", {}, 'Period 4 of 5 by "day" has no row of class 1. Lower n_splits'),
    ],
)
def test_folds_that_cannot_be_made_are_refused_before_any_fit(stored, table, label, settings, message):
    df = stored(table).selectExpr("a", "b", "day", f"{label} AS label")
    with pytest.raises(im.ImbalSparkError, match=message):
        im.compare(df, time_col="day", n_splits=3, **settings)


def test_the_interval_and_the_report_are_those_of_folds_by_time():
    gains = np.array([0.1, 0.12, 0.2])
    folds = pd.DataFrame({"method": ["none"] * 3 + ["smote"] * 3, "fold": [0, 1, 2] * 2})
    folds["average_precision"] = folds["f1"] = [0.5, 0.5, 0.5, *(0.5 + gains)]
    periods = pd.DataFrame({"fold": [0, 1, 2], "training_rows": [50, 150, 250], "test_rows": 100})
    result = im.Comparison(folds, {}, im.ThresholdRule(), "label", 1, {0: 450, 1: 50}, "day", "7 days", periods)
    half_width = 4.302653 * gains.std(ddof=1) * (1 / 3 + (2 + 2 / 3 + 2 / 5) / 3) ** 0.5
    assert result.gains().loc["smote", "high"] == pytest.approx(0.14 + half_width)
    page = im.ComparisonReport(result).html()
    assert all(text in page for text in ("into 5 periods", "less a gap of 7 days", "training rows"))
    assert "In turn" not in page
