import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.utils import check_sampling_strategy

from imbal_spark import DataError, ParameterError
from imbal_spark._labels.classes import find_class
from imbal_spark.samplers.targets import STRATEGY, check_stray_classes, target_counts


@given(
    st.lists(st.integers(1, 40), min_size=2, max_size=5),
    st.sampled_from(["auto", "all", "not minority", "not majority", "own"]),
    st.sampled_from(["over", "under"]),
)
def test_names_mean_what_they_do_in_imbalanced_learn(sizes, name, direction):
    name = {"over": "minority", "under": "majority"}[direction] if name == "own" else name
    counts = dict(enumerate(sizes))
    theirs = check_sampling_strategy(name, np.repeat(list(counts), sizes), f"{direction}-sampling")
    expected = counts | {label: rows + counts[label] * (direction == "over") for label, rows in theirs.items()}
    assert target_counts(counts, name, direction) == expected


@given(st.integers(1, 10**12), st.integers(1, 100))
def test_a_ratio_is_exact(unit, percent):
    counts = {0: 100 * unit, 1: unit}
    assert target_counts(counts, percent / 100, "over") == {0: 100 * unit, 1: percent * unit}
    assert target_counts(counts, percent / 100, "under") == {0: 100 * unit // percent, 1: unit}


def test_100_and_10_rows_at_029_give_29():
    assert target_counts({0: 100, 1: 10}, 0.29, "over") == {0: 100, 1: 29}


@given(st.integers(1, 10**10), st.integers(0, 10**10), st.sampled_from(["over", "under"]))
def test_a_ratio_that_holds_changes_nothing(few, more, direction):
    counts = {"a": few + more, "b": few}
    assert target_counts(counts, few / (few + more), direction) == counts


def test_dicts_and_functions_give_final_counts():
    counts = {0: 50, 1: 5, 2: 9}
    assert target_counts(counts, {"1": 20}, "over") == {0: 50, 1: 20, 2: 9}
    assert target_counts(counts, lambda given: {0: 2 * given[2]}, "under") == {0: 18, 1: 5, 2: 9}


@pytest.mark.parametrize(
    ("counts", "strategy", "direction", "message"),
    [
        ({0: 100, 1: 10}, 0.05, "over", "below the present ratio"),
        ({0: 100, 1: 10}, 0.05, "under", "below the present ratio"),
        ({0: 100, 1: 10, 2: 5}, 0.5, "over", "needs two classes"),
        ({0: 100, 1: 10}, {1: 9}, "over", "10 or more"),
        ({0: 100, 1: 10}, {0: 101}, "under", "100 or fewer"),
        ({0: 100, 1: 10}, {7: 50}, "over", "class 7, which no row has"),
    ],
)
def test_impossible_targets_are_refused(counts, strategy, direction, message):
    with pytest.raises(ParameterError, match=message):
        target_counts(counts, strategy, direction)


@pytest.mark.parametrize(
    ("wanted", "labels", "found"),
    [("true", [False, True], True), ("1", [0.0, 1.0], 1.0), (1, ["01", "1"], "1"), ("No", ["No", "no"], "No")],
)
def test_text_names_a_class_of_any_type(wanted, labels, found):
    assert repr(find_class(wanted, labels, "pos_label")) == repr(found)


@pytest.mark.parametrize("counts", [{0: 32, 1: 8, 8: 1}, {0: 1000, 8: 2}])
def test_a_class_of_one_or_two_rows_does_not_shrink_a_real_table(counts):
    with pytest.raises(DataError, match=r"Class 8 has only . rows?, .*skip_classes=\[8\].*dict of final row counts"):
        check_stray_classes(counts, target_counts(counts, "auto", "under"))


@pytest.mark.parametrize("counts", [{0: 18, 1: 2}, {0: 5, 1: 3, 2: 1}, {0: 1000, 1: 3}])
def test_toy_tables_and_classes_of_three_rows_are_under_sampled(counts):
    check_stray_classes(counts, target_counts(counts, "auto", "under"))


def test_a_ratio_above_one_is_told_what_the_ratio_means():
    with pytest.raises(ParameterError, match=r"minority / majority.*not 2\.0"):
        STRATEGY.check("sampling_strategy", 2.0)
