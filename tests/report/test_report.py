import re
from xml.etree import ElementTree

import numpy as np
import pytest
from pyspark.sql import functions as F
from scipy.stats import binomtest

import imbal_spark as im
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.report.intervals import wilson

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
    page, point = (tmp_path / "report.html").read_text("utf-8"), result.at(0.5)
    assert re.findall("<h2>(.*?)<", page) == ["The decision", "Other operating points", "Curves", "The data"]
    assert re.findall(r"<svg.*?<title>(\w+)", page) == ["Precision", "Metrics", "Calibration", "ROC"]
    assert not re.search(r"<script|src=|href=|url\(", page)
    assert "&lt;script&gt;违约&lt;/script&gt;" in page
    cells = re.sub("<[^>]+>", " ", page).split()
    assert f"Total cost {10 * point.fn + 2 * point.alerts:,} {10 * result.positives:,}" in " ".join(cells)


def test_the_threshold_on_the_page_gives_the_figures_beside_it(result):
    printed = re.search(r'at a score of <span class="number">(\S+)</span> or more', im.Report(result).html())[1]
    best = result.best_threshold()
    assert len(printed) <= len("0.1234")
    assert printed in str(best).split()
    assert best.to_dict()["threshold"] == best.threshold != float(printed)
    # Rounding down loses no alert. Here it adds at most one, as neighbouring scores differ in the fourth decimal.
    assert result.at(float(printed)).alerts - best.alerts in (0, 1)


def test_results_show_in_a_notebook_with_text_as_text(scored, result):
    shown = [result, result.at(0.5), im.class_counts(scored, "<b>"), im.SMOTE(label_col="<b>").plan(scored)]
    for each in [*shown, *(result.plot(kind) for kind in ("pr", "roc", "threshold", "calibration"))]:
        assert not list(ElementTree.fromstring(each._repr_html_()).iter("script"))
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
    assert wilson(hits / rows, rows) == pytest.approx(
        tuple(binomtest(hits, rows).proportion_ci(method="wilson")), abs=1e-6
    )
