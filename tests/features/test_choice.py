import pytest

import imbal_spark as im
from imbal_spark._features.choice import FeatureParams
from imbal_spark._features.code_names import is_code_name
from imbal_spark._spark.table import Table


def chosen(df, **settings):
    features = FeatureParams(**settings).choose_features(Table.of(df), []).features
    return [feature.field.name for feature in features]


def test_our_own_output_is_no_feature_after_it_has_lost_its_metadata(spark):
    df = spark.range(3).selectExpr("1 AS x", "0.5 AS sample_weight", "0.1 AS probability", "'no' AS prediction")
    assert chosen(df) == ["x"]
    assert chosen(df.drop("prediction")) == ["x", "probability"]
    assert chosen(df, feature_cols=["sample_weight"]) == ["sample_weight"]


def test_the_mark_that_keeps_numbers_from_being_numbers_is_shown(spark):
    with pytest.raises(im.DataError, match='If "-" marks a gap'):
        chosen(spark.range(9).selectExpr("IF(id = 3, '-', string(id)) AS x"))


def test_only_names_that_clearly_say_id_or_code_are_taken_for_codes():
    codes = """customer_id zip_code merchantId postcode MerchantID CUSTOMER_ID userid ZIP id_store diag_code_2
        AccountNo store_nbr ProductKey billing.zipcode 客户编号 cc_num account_num loc_id"""
    others = """number FloorNo index body_mass_index paid Valid humid key order_number lines_of_code n_customer_id
        id_length id_02 orders_per_user_id code_churn num_codes education_num #"""
    assert [name for name in f"{codes} {others}".split() if is_code_name(name)] == codes.split()


def test_repeated_whole_numbers_named_like_codes_are_categories_whether_listed_or_not(spark):
    df = spark.range(100).selectExpr(
        "id % 9 AS customer_id",
        "IF(id = 0, double('nan'), id % 9 * 1e7) AS merchantId",
        "id % 9 / 4 AS signal_code",
        "id % 9 AS FloorNo",
        "id AS zip_code",
    )
    expected = {"customer_id": "category", "merchantId": "category", "signal_code": "number", "FloorNo": "number"}
    for listed, near_unique in [((), {}), (df.columns, {"zip_code": "number"})]:
        features, _ = FeatureParams(feature_cols=listed).choose_features(Table.of(df), [])
        assert {feature.field.name: feature.kind for feature in features} == expected | near_unique
