import pytest

import imbal_spark as im
from imbal_spark._spark.features import FeatureParams
from imbal_spark._spark.table import Table


def chosen(df, **settings):
    return [feature.field.name for feature in FeatureParams(**settings).choose_features(Table.of(df), [])[0]]


def test_our_own_output_is_no_feature_after_it_has_lost_its_metadata(spark):
    df = spark.range(3).selectExpr("1 AS x", "0.5 AS sample_weight", "0.1 AS probability", "'no' AS prediction")
    assert chosen(df) == ["x"]
    assert chosen(df.drop("prediction")) == ["x", "probability"]
    assert chosen(df, feature_cols=["sample_weight"]) == ["sample_weight"]


def test_the_mark_that_keeps_numbers_from_being_numbers_is_shown(spark):
    with pytest.raises(im.DataError, match='If "-" marks a gap'):
        chosen(spark.range(9).selectExpr("IF(id = 3, '-', string(id)) AS x"))
