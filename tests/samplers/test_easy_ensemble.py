import pytest

import imbal_spark as im
from tests.support import classes, count_by


def test_one_to_four_gives_four_balanced_sets_that_hold_each_majority_row_once(spark):
    result = im.EasyEnsembleSampler().fit_resample(classes(spark, [400, 100]))
    assert count_by(result, "subset", "label") == {(subset, label): 100 for subset in range(4) for label in (0, 1)}
    assert count_by(result, "id") == {row: 1 if row < 400 else 4 for row in range(500)}


def test_hundreds_of_subsets_differ_by_at_most_one_row(spark):
    result, plan = im.EasyEnsembleSampler().resample(classes(spark, [3004, 10]))
    sizes = count_by(result.where("label = 0"), "subset")
    assert plan.n_subsets == len(sizes) == 300
    assert sum(sizes.values()) == 3004
    assert set(sizes.values()) == {10, 11}


def test_a_middle_class_reuses_its_parts_in_turn(spark):
    result, plan = im.EasyEnsembleSampler().resample(classes(spark, [50, 21, 10]))
    assert count_by(result.where("label = 1"), "subset") == {0: 11, 1: 10, 2: 11, 3: 10, 4: 11}
    assert count_by(result, "label") == plan.after == {0: 50, 1: 53, 2: 50}


def test_draws_with_replacement_can_fill_more_subsets_than_the_majority(spark):
    df = classes(spark, [40, 10])
    result = im.EasyEnsembleSampler(n_subsets=9, replacement=True, sampling_strategy=0.5).fit_resample(df)
    assert count_by(result, "subset", "label") == {(s, label): (20, 10)[label] for s in range(9) for label in (0, 1)}
    with pytest.raises(im.ParameterError, match="only 4 disjoint subsets"):
        im.EasyEnsembleSampler(n_subsets=9).fit_resample(df)


def test_a_users_own_subset_column_is_never_replaced(spark):
    df = classes(spark, [40, 10]).withColumnRenamed("x", "Subset")
    with pytest.raises(im.DataError, match="subset_col"):
        im.EasyEnsembleSampler().fit_resample(df)
    assert im.EasyEnsembleSampler(subset_col="bag").fit_resample(df).columns == [*df.columns, "bag"]
