import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from scipy.stats import binomtest

import imbal_spark as im
from imbal_spark.metrics.intervals import wilson_interval
from imbal_spark.metrics.threshold import ThresholdRule

NASTY = "<script>违约</script>"


@pytest.fixture(scope="module")
def scored(spark):
    rows = spark.range(20_000).selectExpr("pow(id / 20000, 9) AS probability", "pmod(xxhash64(id), 10000) / 1e4 AS u")
    label = F.when(F.col("u") < F.col("probability"), NASTY).otherwise("ok")
    return rows.select("probability", label.alias("<b>"), F.lit(10).alias("amount"))


@pytest.fixture(scope="module")
def result(scored):
    return im.evaluate(scored, "<b>", amount_col="amount")


def test_the_page_is_whole_in_order_offline_and_keeps_text_as_text(result, tmp_path):
    im.Report(result, threshold=0.5, rule=ThresholdRule(metric="cost", cost_alert=2)).save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    point = result.at(0.5)
    assert re.findall("<h2>(.*?)<", page) == ["The decision", "Other operating points", "Curves", "The data"]
    assert re.findall(r"<svg.*?<title>(\w+)", page) == ["Precision", "Metrics", "Calibration", "ROC"]
    assert not re.search(r"<script|src=|href=|url\(", page)
    assert "&lt;script&gt;违约&lt;/script&gt;" in page
    cells = re.sub("<[^>]+>", " ", page).split()
    assert f"Total cost {10 * point.fn + 2 * point.alerts:,} {10 * result.positives:,}" in " ".join(cells)


def test_the_threshold_on_the_page_is_short_and_loses_no_alert(result):
    printed = re.search(r'at a score of <span class="number">(\S+)</span> or more', im.Report(result).html())[1]
    best = result.best_threshold()
    assert len(printed) <= len("0.1234")
    assert printed in str(best).split()
    assert best.to_dict()["threshold"] == best.threshold != float(printed)
    # Rounding down loses no alert. Here it adds at most one, as neighbouring scores differ in the fourth decimal.
    assert result.at(float(printed)).alerts - best.alerts in (0, 1)


def test_intervals_on_the_page_stay_on_one_line(result):
    styles = re.findall(r'<td style="([^"]*)">[^<]*\d%? to \d', im.Report(result).html())
    assert len(styles) == 8
    assert all("white-space:nowrap" in style for style in styles)


def test_results_show_in_a_notebook_with_text_as_text(scored, result):
    shown = [result, result.at(0.5), im.class_counts(scored, "<b>"), im.SMOTE(label_col="<b>").plan(scored)]
    for displayed in [*shown, *(result.plot(kind) for kind in ("pr", "roc", "threshold", "calibration"))]:
        assert not list(ElementTree.fromstring(displayed._repr_html_()).iter("script"))
    assert NASTY in "".join(ElementTree.fromstring(shown[2]._repr_html_()).itertext())


def test_true_probabilities_lie_on_the_diagonal(result):
    groups = result.plot("calibration").lines[0]
    assert len(groups.x) == 10
    np.testing.assert_allclose(groups.x, groups.y, rtol=0.2)


def test_scores_that_are_no_probabilities_get_no_calibration_chart(spark):
    page = im.Report(im.evaluate(spark.range(9).selectExpr("7 AS probability", "id < 2 AS label"))).html()
    assert (page.count("<svg"), "Calibration" in page) == (3, False)


@pytest.mark.parametrize(("hits", "rows"), [(0, 10), (3, 17), (98, 98)])
def test_intervals_equal_scipys(hits, rows):
    expected = tuple(binomtest(hits, rows).proportion_ci(method="wilson"))
    assert tuple(wilson_interval(hits / rows, rows)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("report", [im.Report, im.ComparisonReport])
@pytest.mark.parametrize("wrong", [pd.DataFrame({"label": [0, 1]}), None, {"roc_auc": 0.9}])
def test_a_report_of_the_wrong_kind_of_object_is_refused(report, wrong):
    with pytest.raises(im.ParameterError, match=r"result must be .* Pass what (evaluate|compare) returns"):
        report(wrong)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (im.ComparisonReport, "use Report for evaluate"),
        (lambda result: im.Report(result, threshold="0.5"), "threshold must be a number"),
        (lambda result: im.Report(result, model=im.EasyEnsembleClassifier()), "model must be"),
        (lambda result: im.Report(result, tuning=pd.DataFrame()), "tuning must be"),
        (lambda result: im.Report(result, rule="f1"), "rule must be"),
        (lambda result: im.Report(result, splits=["test"]), "splits must be"),
        (lambda result: im.Report(result, splits={"test": 100}), "what class_counts returns"),
        (lambda result: im.Report(result, settings=["seed"]), "settings must be"),
        (lambda result: im.Report(result, treshold=0.5), 'Did you mean "threshold"'),
        (lambda result: im.Report(result).save(None), "path must be"),
        (lambda result: result.plot("pr", 0.5), "point must be an OperatingPoint"),
        (lambda result: result.best_threshold(max_alert=5), 'Did you mean "max_alerts"'),
    ],
)
def test_a_wrong_argument_gets_our_own_error(result, call, message):
    with pytest.raises(im.ParameterError, match=message):
        call(result)
