import pytest
from sklearn.tree import DecisionTreeClassifier

import imbal_spark as im
from imbal_spark._spark import broadcast
from imbal_spark._utils import limits
from tests.support import bag, classes


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_a_model_too_large_for_a_closure_travels_as_a_table(spark, monkeypatch):
    df = classes(spark, [300, 30])
    classifier = im.ResampledClassifier(estimator=DecisionTreeClassifier())
    expected = bag(classifier.fit(df).transform(df).where("id % 7 = 3"))
    monkeypatch.setattr(broadcast, "is_connect", lambda df: True)
    monkeypatch.setattr(limits, "CONNECT_CLOSURE_BYTES", 0)
    monkeypatch.setattr(broadcast, "_PART_BYTES", 500)
    assert bag(classifier.fit(df).transform(df.repartition(3)).where("id % 7 = 3")) == expected
