import numpy as np
import pytest
from sklearn.utils.class_weight import compute_class_weight

import imbal_spark as im
from imbal_spark._labels.weights import without_class_factors
from tests.support import bag, classes, count_by

BALANCED = compute_class_weight("balanced", classes=np.arange(3), y=np.repeat(range(3), [60, 30, 10]))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, BALANCED),
        ({"class_weight": {2: 7}}, [1, 1, 7]),
        ({"cost_matrix": {0: {1: 1, 2: 3}, 1: {0: 10, 1: 1, 2: 10}, 2: {0: 50}}}, [2, 9, 25]),
    ],
)
def test_each_class_gets_its_weight_times_the_rows_own(spark, settings, expected):
    df = classes(spark, [60, 30, 10, 5]).selectExpr("x", "nullif(label, 3) AS label", "2 AS w")
    result = im.ClassWeighter(weight_col="w", **settings).fit_resample(df)
    assert bag(result.drop("sample_weight")) == bag(df)
    real = without_class_factors(result, "label", "sample_weight").dropna()
    assert {row.sample_weight for row in real.collect()} == {2}
    weights = dict(count_by(result, "label", "sample_weight").keys())
    assert weights.pop(None) is None
    assert weights == pytest.approx(dict(enumerate(2 * np.array(expected))))


def test_a_class_that_costs_nothing_to_mistake_is_refused(spark):
    with pytest.raises(im.ParameterError, match="mistaking class 0"):
        im.ClassWeighter(cost_matrix={1: {0: 5}}).fit_resample(classes(spark, [9, 3]))
