import numpy as np
import pytest

import imbal_spark as im
from tests.support import bag, classes, count_by


def test_over_sampling_fills_every_class_and_keeps_every_row(spark):
    result = im.RandomOverSampler().fit_resample(classes(spark, [72, 263, 4665]))
    assert count_by(result, "label") == {0: 4665, 1: 4665, 2: 4665}
    assert result.distinct().count() == 5000
    assert set(count_by(result.where("label = 0"), "id").values()) == {64, 65}


def test_one_row_can_be_copied_more_than_a_million_times(spark):
    result = im.RandomOverSampler(sampling_strategy={1: 1_200_001}).fit_resample(classes(spark, [5, 1]))
    assert count_by(result, "label") == {0: 5, 1: 1_200_001}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {0: 10, 1: 10, 2: 10}),
        ({"sampling_strategy": "majority"}, {0: 10, 1: 30, 2: 10}),
        ({"sampling_strategy": {0: 0, 2: 99}}, {1: 30, 2: 99}),
        ({"skip_classes": [0], "sampling_strategy": 0.5}, {0: 10, 1: 30, 2: 60}),
    ],
)
def test_under_sampling_meets_each_form_of_strategy(spark, settings, expected):
    assert count_by(im.RandomUnderSampler(**settings).fit_resample(classes(spark, [10, 30, 100])), "label") == expected


@pytest.mark.parametrize("sampler", [im.RandomUnderSampler, im.RandomOverSampler, im.SMOTE])
def test_a_ratio_that_holds_changes_nothing(spark, sampler):
    df = classes(spark, [30, 10])
    assert bag(sampler(sampling_strategy=1 / 3).fit_resample(df)) == bag(df)


def test_draws_with_replacement_repeat_rows_as_a_bootstrap_does(spark):
    uses = count_by(
        im.RandomUnderSampler(replacement=True).fit_resample(classes(spark, [4000, 3999])).where("label = 0"), "id"
    )
    assert len(uses) / 4000 == pytest.approx(1 - np.exp(-1), abs=0.025)


def test_with_an_id_the_choice_does_not_depend_on_other_columns(spark):
    df = classes(spark, [200, 20])
    sampler = im.RandomUnderSampler(id_col="id")
    assert bag(sampler.fit_resample(df), "id") == bag(sampler.fit_resample(df.drop("x")), "id")


def test_repeated_and_missing_ids_are_still_exact_and_repeatable(spark):
    df = classes(spark, [200, 20]).selectExpr("nullif(id % 3, 0) AS id", "x", "label")
    sampler = im.RandomUnderSampler(id_col="id")
    result = sampler.fit_resample(df)
    assert count_by(result, "label") == {0: 20, 1: 20}
    assert bag(result) == bag(sampler.fit_resample(df.repartition(5).sortWithinPartitions("x")))


def test_the_wrong_side_cannot_be_named():
    with pytest.raises(im.ParameterError, match='Use "majority"'):
        im.RandomUnderSampler(sampling_strategy="minority")


@pytest.mark.parametrize("kind", [im.RandomUnderSampler, im.EasyEnsembleSampler, im.NearMiss])
def test_a_stray_class_stops_under_sampling_until_it_is_skipped(spark, kind):
    df = classes(spark, [40, 10, 1])
    with pytest.raises(im.DataError, match=r"Class 2 has only 1 row.*skip_classes"):
        kind().fit_resample(df)
    assert kind(skip_classes=[2]).plan(df).after[1] >= 10
    assert im.RandomUnderSampler(sampling_strategy={0: 1, 1: 1}).plan(df).after == {0: 1, 1: 1, 2: 1}
