import pytest

import imbal_spark as im
from tests.support import classes


def test_limits_are_refused_quickly(spark):
    endless = spark.range(10**13)
    for label, message in [("id", "more than 10,000"), ("id / 7", "no class label")]:
        with pytest.raises(im.DataError, match=message):
            im.RandomUnderSampler().fit_resample(endless.selectExpr(f"{label} AS label"))
    with pytest.raises(im.ParameterError, match="above the limit"):
        im.SMOTE(sampling_strategy={1: 10**15}).fit_resample(classes(spark, [9, 9]))
