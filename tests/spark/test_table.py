import pandas as pd
import pytest

import imbal_spark as im
from imbal_spark._spark.table import Table, check_session


def test_a_session_passes_the_check(spark):
    check_session(spark, "read")


@pytest.mark.parametrize("value", [None, "local[2]", pd.DataFrame()], ids=["None", "text", "pandas"])
def test_another_kind_of_object_is_neither_a_session_nor_a_table(value):
    with pytest.raises(im.ParameterError, match=r"read needs a SparkSession.*getOrCreate"):
        check_session(value, "read")
    with pytest.raises(im.ParameterError, match=r"Expected a Spark DataFrame.*createDataFrame"):
        Table.of(value)
