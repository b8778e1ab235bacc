import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbal_spark.models.repeats import Repeats, are_copies


def share_of_copies(table):
    """The share of the rows that are taken for copies, with the chances worked out by brute force."""
    features = [name for name in table if name != "label"]
    shares = [(table.groupby(name)[name].transform("size") - 1) / (len(table) - 1) for name in features]
    sets = table.assign(expected=np.prod(shares, axis=0) * (len(table) - 1)).groupby(features)
    sets = sets.agg(rows=("label", "size"), minority=("label", "sum"), expected=("expected", "first")).query("rows > 1")
    repeats = Repeats(np.arange(len(sets)), sets.rows.to_numpy(), sets.minority.to_numpy())
    is_copy = are_copies(repeats, sets.expected.to_numpy(), len(table), table.label.sum())
    return repeats.sizes[is_copy].sum() / len(table)


def table_of(random, rows, levels, columns):
    values = pd.DataFrame(random.integers(levels, size=(rows, columns)))
    return values.assign(label=(random.random(rows) < 0.1).astype(int))


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(2, 20), st.sampled_from([0.05, 0.3, 1]))
def test_copies_of_any_share_of_the_rows_are_found(seed, times, share):
    table = table_of(np.random.default_rng(seed), 400, 30, 6)
    copied = table[: int(400 * share)]
    whole = pd.concat([table, *[copied] * (times - 1)], ignore_index=True)
    assert share_of_copies(whole) == pytest.approx(times * len(copied) / len(whole), abs=0.01)


@pytest.mark.parametrize(("levels", "columns"), [(8, 3), (10**9, 1)])
def test_a_table_that_was_appended_to_itself_is_found_however_coarse_its_features(levels, columns):
    table = table_of(np.random.default_rng(0), 1500, levels, columns)
    assert share_of_copies(pd.concat([table] * 3, ignore_index=True)) == 1


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(2, 12), st.integers(1, 4))
def test_the_repeats_of_a_few_categories_are_natural(seed, levels, columns):
    assert share_of_copies(table_of(np.random.default_rng(seed), 5000, levels, columns)) == 0


def test_labels_that_follow_a_few_categories_exactly_make_no_copies():
    table = table_of(np.random.default_rng(0), 20_000, 6, 3)
    assert share_of_copies(table.assign(label=(table[0] + table[1] + table[2] > 11).astype(int))) == 0


def test_the_sales_of_one_shop_are_natural_though_all_its_columns_go_together():
    random = np.random.default_rng(0)
    shop = random.integers(300, size=20_000)
    label = random.random(20_000) < np.where(shop < 20, 0.7, 0.01)
    assert share_of_copies(pd.DataFrame(random.normal(size=(300, 4))[shop]).assign(label=label.astype(int))) == 0
