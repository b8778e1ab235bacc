"""Figures per period and per group, against pandas and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from sklearn import metrics

import imbal_spark as im
import imbal_spark.ml
from imbal_spark._utils import limits
from imbal_spark.cli.main import main
from imbal_spark.metrics.breakdown_columns import BreakdownColumns
from imbal_spark.metrics.scores import CLASSES

NASTY = "<script>北</script>"
DAYS = 4.5
"""From noon on 1 March to the end of 6 March, without the 4th."""


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    n = 1500
    label = (random.random(n) < 0.2).astype(float)
    times = pd.Timestamp("2024-03-01 12:00") + pd.to_timedelta(random.integers(0, 132 * 3600, n), unit="s")
    data = pd.DataFrame(
        {
            "label": label,
            "probability": (0.7 * random.random(n) + 0.3 * label * random.random(n)).round(2),
            "w": random.choice([0, 0.5, 1, 2.25], n),
            "at": pd.Series(times.strftime("%Y-%m-%d %H:%M:%S"), dtype=object),
            "card": pd.Series(random.choice([*map(str, range(80)), None, None, None], n), dtype=object),
            "region": pd.Series(random.choice([NASTY, "south", "", None], n), dtype=object),
        }
    )
    data.loc[random.random(n) < 0.1, "label"] = np.nan
    data.loc[:8, ["region", "label"]] = ["negatives", 0.0]
    data.loc[9:12, ["region", "label"]] = ["positives", 1.0]
    data.loc[20:24, "at"] = None
    data.loc[25:27, "at"] = "9999-12-31 00:00:00"
    return data[times.day != 4]


@pytest.fixture(scope="module")
def scored(stored, data):
    schema = "label double, probability double, w double, at string, card string, region string"
    return stored(data.to_numpy().tolist(), schema)


@pytest.fixture(scope="module")
def result(scored):
    return im.evaluate(scored, time_col="at", entity_col="card", by="region")


@pytest.fixture(scope="module", params=["small", "weighted in ranges"])
def case(request, scored, data, result):
    """An evaluation, and its rows with the weights that it used."""
    if request.param == "small":
        return result, data.assign(w=1.0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "DRIVER_SCORES", 10)
        patch.setattr(limits, "CURVE_SEGMENT_ROWS", 300)
        rows = scored.withColumn("at", F.col("at").cast("timestamp")).repartition(3)
        return im.evaluate(rows, weight_col="w", time_col="at", entity_col="card", by="region"), data


@pytest.mark.later_cases_slow
def test_a_daily_budget_equals_brute_force(case):
    result, rows = case
    scores = rows.probability[(rows.label == 1) & (rows.w > 0)]
    expected = min(score for score in scores if rows.w[rows.probability >= score].sum() <= 40 * DAYS)
    point = result.best_threshold("recall", max_alerts=40, per="day")
    assert (point.threshold, point.periods) == (expected, DAYS)
    assert point.to_dict()["alerts_per_period"] == pytest.approx(rows.w[rows.probability >= expected].sum() / DAYS)


def top_k_by_brute_force(rows, k):
    above = np.array([rows.w[rows.probability > score].sum() for score in rows.probability])
    tied = rows.groupby("probability").w.transform("sum")
    reviewed = rows.w * ((k - above) / tied).clip(0, 1)
    tp = reviewed[rows.label == 1].sum()
    return tp / reviewed[rows.label.notna()].sum(), tp / rows.w[rows.label == 1].sum()


@pytest.mark.later_cases_slow
def test_the_top_k_rows_and_cards_equal_brute_force(case):
    result, rows = case
    rows = rows[rows["at"].str.startswith("2024", na=False) & (rows.w > 0)]
    expected = {}
    for day, of_day in rows.groupby(rows["at"].str[:10]):
        card = of_day.card.where(of_day.card.notna(), -1 - of_day.index).astype(str)
        cards = of_day.groupby(card)[["probability", "label"]].max().assign(w=1)
        expected[day] = [*top_k_by_brute_force(of_day, 30), *top_k_by_brute_force(cards, 30)]
    top = result.top_k(30)
    names = ["precision", "recall", "entity_precision", "entity_recall"]
    assert list(top.by_period.index) == list(expected)
    np.testing.assert_allclose(top.by_period[names], list(expected.values()), atol=1e-9)
    np.testing.assert_allclose([getattr(top, name) for name in names], np.mean(list(expected.values()), axis=0))


@pytest.mark.later_cases_slow
def test_each_group_equals_scikit_learn(case):
    result, rows = case
    at_threshold = result.by_group_at(0.6)
    assert list(result.by_group.index) == ["", NASTY, "negatives", "positives", "south", None]
    for group, figures in result.by_group.iterrows():
        scored = rows[rows.region.isna() if group is None else rows.region == group]
        known = scored.dropna(subset=["label"])
        y, score, w = known.label, known.probability, known.w
        areas = [np.nan, np.nan]
        if y.nunique() == 2:
            functions = (metrics.average_precision_score, metrics.roc_auc_score)
            areas = [function(y, score, sample_weight=w) for function in functions]
            precision = metrics.precision_score(y, score >= 0.6, sample_weight=w)
            recall = metrics.recall_score(y, score >= 0.6, sample_weight=w)
            expected = [scored.w[scored.probability >= 0.6].sum(), w[score >= 0.6].sum(), precision, recall]
            np.testing.assert_allclose(at_threshold.loc[group].drop("tp"), expected, atol=1e-9)
        brier = np.average((y - score) ** 2, weights=w)
        np.testing.assert_allclose(figures, [len(y), y.sum(), np.average(y, weights=w), *areas, brier], atol=1e-9)


def test_periods_follow_the_sessions_time_zone(spark):
    rows = "(1, 0.9, TIMESTAMP'2024-03-31 23:30:00Z'), (0, 0.1, TIMESTAMP'2024-03-31 03:00:00Z'), (0, 0.2, NULL)"
    df = spark.sql(f"VALUES {rows} AS t(label, probability, at)")
    expected = {
        "hour": ["2024-03-31 12:00", "2024-04-01 08:00", None],
        "week": ["2024-03-25", "2024-04-01", None],
        "month": ["2024-03", "2024-04", None],
    }
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        assert {per: list(im.evaluate(df, time_col="at", by=per).by_group.index) for per in expected} == expected
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.slow
def test_a_wrong_setting_names_its_remedy(spark):
    columns = "id % 2 AS label, id / 4 AS probability, id, DATE'2024-03-01' AS date, '2024-03-01' AS text, 'x' AS word"
    df = spark.sql(f"SELECT {columns} FROM range(4)")
    hourly = im.ThresholdRule(max_alerts=1, per="hour")
    for time_col, message in [(None, "as time_col"), ("id", "timestamp_seconds"), ("date", 'Use "day"')]:
        with pytest.raises(im.ParameterError, match=message):
            BreakdownColumns(time_col=time_col).check_input(df, hourly)
    for time_col, message in [("text", 'Use "day"'), ("word", "must look like")]:
        with pytest.raises(im.DataError, match=message):
            im.evaluate(df, time_col=time_col).top_k(1, per="hour")
    for arguments, message in [({"by": "day"}, "as time_col"), ({"entity_col": "id"}, "Give time_col")]:
        with pytest.raises(im.ParameterError, match=message):
            im.evaluate(df, **arguments)
    numbered = im.evaluate(df, time_col="id")
    with pytest.raises(im.ParameterError, match="timestamp_seconds"):
        numbered.best_threshold(max_alerts=1, per="day")
    with pytest.raises(im.ParameterError, match="no groups"):
        numbered.by_group_at(0.5)
    evaluator = im.ml.Evaluator(metric="recall", threshold="best", max_alerts=1, per="day", time_col="date")
    assert evaluator.evaluate(df) == 0.5


def test_three_classes_get_macro_means_and_intervals(spark):
    random = np.random.default_rng(0)
    label = np.arange(60) % 3
    probabilities = random.dirichlet([1, 1, 1], 60)
    rows = [(int(label[i]), probabilities[i].tolist(), i // 30) for i in range(60)]
    df = spark.createDataFrame(rows, "label int, probability array<double>, day int")
    result = im.evaluate(df.withMetadata("probability", {CLASSES: [0, 1, 2]}), by="day")
    expected = metrics.roc_auc_score(label[30:], probabilities[30:], multi_class="ovr")
    assert result.by_group.loc[1, "roc_auc"] == pytest.approx(expected)
    page = im.Report(result).html()
    assert "95% intervals" in page
    assert "<h2>By day</h2>" in page


@pytest.mark.slow
def test_the_job_gives_the_budget_the_top_k_and_the_groups(spark, data, result, tmp_path, capsys):
    data.to_csv(tmp_path / "scored.csv", index=False)
    settings = "--metric recall --max-alerts 30 --per day --time-col at --entity-col card --by region"
    main(["evaluate", "--input", str(tmp_path / "scored.csv"), "--output", str(tmp_path / "out"), *settings.split()])
    printed = capsys.readouterr().out
    assert "top 30 per day, mean of 5 days" in printed
    assert "(null)" in printed

    written = json.loads((tmp_path / "out/metrics.json").read_text("utf-8"))
    assert written["best_threshold"]["periods"] == written["given_threshold"]["periods"] == DAYS
    assert written["top_k"]["entity_precision"] == pytest.approx(result.top_k(30).entity_precision)
    assert {group["group"]: group["roc_auc"] for group in written["by_group"]}["negatives"] is None

    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "alerts per day</b>, against a budget of 30." in page
    assert "The top 30 of each day" in page
    assert "&lt;script&gt;北" in page
    assert "<script" not in page
