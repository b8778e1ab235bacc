"""How thresholds and other figures are printed."""

import decimal
import math
from importlib import resources
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbal_spark._utils.html import html_table
from imbal_spark._utils.text import format_threshold


@pytest.mark.parametrize(
    ("threshold", "printed"),
    [
        (0.36129712345678, "0.3612"),
        (0.3, "0.3"),
        (0.1 + 0.2, "0.3"),
        (np.float64(0.5), "0.5"),
        (0.00172749, "0.001727"),
        (1.23456e-9, "1.234e-09"),
        (0.99996, "0.99996"),
        (0.99996123456, "0.9999612"),
        (1 - 2**-53, "0.9999999999999999"),
        (1, "1"),
        (0.0, "0"),
        (15234.5678, "15234.56"),
        (-0.36121, "-0.3613"),
        (1e300, "1e+300"),
        (math.inf, "inf"),
    ],
)
def test_a_threshold_is_printed_short(threshold, printed):
    assert format_threshold(threshold) == printed


@given(st.floats(allow_nan=False) | st.floats(0, 1))
def test_the_row_at_a_threshold_reaches_the_printed_one(threshold):
    printed = float(format_threshold(threshold))
    assert printed <= threshold
    assert printed == pytest.approx(threshold, rel=1e-3)


def test_the_callers_decimal_precision_changes_no_threshold():
    with decimal.localcontext(decimal.Context(prec=2)):
        assert format_threshold(0.361297) == "0.3612"


def test_figures_in_a_table_stay_on_one_line():
    table = ElementTree.fromstring(html_table(["", "a", "b", "c"], [["name", "0.81 to 0.92", 1234, "0.5 ± 0.01"]]))
    unbroken = [cell.text for cell in table.iter("td") if "white-space:nowrap" in cell.get("style")]
    assert unbroken == ["0.81 to 0.92", "1,234", "0.5 ± 0.01"]


def test_the_style_sheet_breaks_words_in_the_title_alone():
    rules = resources.files("imbal_spark.report").joinpath("style.css").read_text().splitlines()
    breaking = [rule.partition(" {")[0] for rule in rules if "overflow-wrap" in rule or "word-break" in rule]
    assert breaking == [".imbal-spark h1"]
    assert any(".number { white-space: nowrap; }" in rule for rule in rules)
