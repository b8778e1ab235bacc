"""Target statistics and calendar parts, against pandas and without a JVM."""

import pickle

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from imbal_spark._features.calendar import calendar_parts, choose_parts
from imbal_spark._features.statistics import CELL, N_FOLD_BLOCKS, N_PERIODS, NO_BLOCK, LevelCounts, merge_cells


def make_rows(seed, n_blocks, n_classes=2):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "key": random.integers(-20, 20, 200),
            "block": random.integers(n_blocks, size=200),
            "class_index": random.integers(n_classes, size=200),
        }
    )


def count(rows, is_ordered, n_classes=2):
    cells = np.zeros(len(rows), CELL)
    for name in rows:
        cells[name] = rows[name]
    cells["rows"] = 1
    block_counts = np.zeros((NO_BLOCK, n_classes), np.int64)
    np.add.at(block_counts, (rows.block, rows.class_index), 1)
    return LevelCounts.from_cells((0,), merge_cells(cells), block_counts, is_ordered=is_ordered)


def expected_log_odds(seen, key, class_index, n_classes, weights=1.0):
    prior = ((seen.class_index == class_index).sum() + 1) / (len(seen) + n_classes)
    of_level = (seen.key == key) * weights
    share = ((of_level * (seen.class_index == class_index)).sum() + 10 * prior) / (of_level.sum() + 10)
    return logit(share) - logit(prior)


@given(st.integers(0, 999), st.booleans(), st.integers(2, 3))
def test_a_row_gets_the_smoothed_shares_of_the_blocks_that_it_may_see(seed, is_ordered, n_classes):
    rows = make_rows(seed, N_PERIODS if is_ordered else N_FOLD_BLOCKS, n_classes)
    asked = pd.concat([rows[:3], pd.DataFrame({"key": [rows.key[0], 999], "block": NO_BLOCK})])
    values = count(rows, is_ordered, n_classes).look_up(asked.key.to_numpy(), asked.block.to_numpy())
    for found, (key, block) in zip(values, asked[["key", "block"]].to_numpy(), strict=True):
        seen = rows[rows.block < block] if is_ordered else rows[rows.block != block]
        expected = [np.log1p((seen.key == key).sum() * len(rows) / max(1, len(seen)))]
        expected += [expected_log_odds(seen, key, each, n_classes) for each in range(1, n_classes)]
        if is_ordered:
            recency = 0.5 ** ((seen.block.max() - seen.block) / 2)
            expected += [expected_log_odds(seen, key, each, n_classes, recency) for each in range(1, n_classes)]
        np.testing.assert_allclose(found, expected, atol=1e-3)


@given(st.integers(0, 999), st.booleans(), st.integers(0, N_FOLD_BLOCKS - 1))
def test_neither_a_rows_own_label_nor_a_later_one_reaches_its_features(seed, is_ordered, block):
    rows = make_rows(seed, N_FOLD_BLOCKS)
    is_hidden = rows.block >= block if is_ordered else rows.block == block
    flipped = rows.assign(class_index=(rows.class_index + is_hidden) % 2)
    own = rows[rows.block == block]
    before, after = (
        count(each, is_ordered).look_up(own.key.to_numpy(), own.block.to_numpy()) for each in (rows, flipped)
    )
    np.testing.assert_array_equal(before, after)


@given(st.integers(0, 999), st.integers(0, N_FOLD_BLOCKS - 1))
def test_the_labels_of_a_held_out_fold_reach_no_rows_features(seed, held_out):
    rows = make_rows(seed, N_FOLD_BLOCKS)
    flipped = rows.assign(class_index=(rows.class_index + (rows.block == held_out)) % 2)
    asked = rows.key.to_numpy(), rows.block.to_numpy()
    np.testing.assert_array_equal(*(count(each, False).look_up(*asked, held_out) for each in (rows, flipped)))
    in_fold = asked[1] == held_out
    np.testing.assert_array_equal(*(count(rows, False).look_up(*asked, each)[in_fold] for each in (held_out, NO_BLOCK)))


@given(st.integers(0, 999), st.booleans())
def test_the_saved_table_gives_new_rows_what_the_counts_give(seed, is_ordered):
    counts = count(make_rows(seed, N_FOLD_BLOCKS), is_ordered)
    keys = np.arange(-30, 30)
    expected = counts.look_up(keys, None)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(counts)).for_new_rows().look_up(keys, None), expected)
    assert not expected[:10].any()


def test_a_category_that_tells_the_class_has_more_information_than_noise():
    noise = make_rows(0, N_FOLD_BLOCKS)
    telling = noise.assign(class_index=(noise.key > 0).astype(int))
    assert count(telling, False).information() > 0 > count(noise, False).information()


@given(st.lists(st.integers(-(2**32), 2**32), min_size=1, max_size=5))
def test_calendar_parts_are_those_of_pandas(seconds):
    times = pd.to_datetime(seconds, unit="s")
    parts = calendar_parts(np.array([*seconds, np.nan]), ["hour", "weekday", "day", "month"])
    np.testing.assert_array_equal(parts[:-1].T, [times.hour, times.weekday, times.day, times.month])
    assert np.isnan(parts[-1]).all()


def test_only_parts_that_repeat_are_used():
    assert choose_parts([7], has_clock=True) == choose_parts([], has_clock=True) == ()
    assert choose_parts([*range(21), 2_932_896], has_clock=True) == ("hour", "weekday")
    assert choose_parts(range(0, 1000, 30), has_clock=False) == ("weekday", "day", "month")
