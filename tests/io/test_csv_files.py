"""Whole CSV files, as other programs save them."""

import datetime
import gzip

import pytest

from imbal_spark._io.input import InputSettings


def read(spark, path, **settings):
    df = InputSettings(input=str(path), **settings).read(spark, {"label": "label"})
    return df.dtypes, sorted(map(tuple, df.collect()), key=repr)


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("n;x;day;at;label\n1.200;1.234,5;31.01.2024;01.02.2024 15:04;yes\n3;-0,25;1.2.2024;;no\nNA;#DIV/0!;?;;no", {}),
        ('n,x,day,at,label\n"1,200","1,234.5",1/31/2024,2/1/2024 3:04 PM,yes\n3,-.25,2/1/2024,,no\n,,,,no', {}),
        (
            "n|x|day|at|label\n1200|1 234,5|31-Jan-24|2024/02/01 15:04|yes\n3|\u22122,5E-1|01-Feb-24||no\n||||no",
            {"date_order": "dmy", "encoding": "utf-16"},
        ),
    ],
)
def test_numbers_and_dates_in_other_spellings_give_the_clean_values(spark, tmp_path, text, settings):
    (tmp_path / "saved.CSV").write_bytes(text.encode(settings.get("encoding", "utf-8-sig")))
    types, rows = read(spark, tmp_path / "saved.CSV", **settings)
    assert [name for _, name in types] == ["bigint", "double", "date", "timestamp_ntz", "string"]
    assert rows == [
        (1200, 1234.5, datetime.date(2024, 1, 31), datetime.datetime(2024, 2, 1, 15, 4), "yes"),
        (3, -0.25, datetime.date(2024, 2, 1), None, "no"),
        (None, None, None, None, "no"),
    ]


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_several_files_are_matched_by_their_names_for_columns(spark, tmp_path):
    files = {
        "year=1/a.csv": ",城市,label\n0,北京,Yes\n1,,Yes\n",
        "year=2/b b.csv.gz": "Title\n,LABEL,城市\n2,yes ,NA\n3,no,x\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        content = text.encode("gbk")
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    (tmp_path / "year=1/0.csv").touch()
    types, rows = read(spark, tmp_path, encoding="gbk")
    assert [name for name, _ in types] == ["_c0", "城市", "label", "year"]
    assert rows == [(0, "北京", "Yes", 1), (1, None, "Yes", 1), (2, "NA", "Yes", 2), (3, "x", "no", 2)]


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_a_file_that_spark_cuts_into_blocks_keeps_its_quoted_line_breaks(spark, tmp_path):
    (tmp_path / "in.csv").write_text("n,label\n" + "".join(f'{n},"a\n\n\ufffd,{n % 2}"\n' for n in range(300)))
    spark.conf.set("spark.sql.files.maxPartitionBytes", "1001")
    try:
        assert set(read(spark, tmp_path / "in.csv")[1]) == {(n, f"a\n\n\ufffd,{n % 2}") for n in range(300)}
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


@pytest.mark.slow
def test_lists_and_impossible_dates_stay_text(spark, tmp_path):
    (tmp_path / "in.csv").write_text('x,picks,day,label\n1.5,"1,10",30/02/2024,a\n')
    assert read(spark, tmp_path / "in.csv", decimal=".")[1] == [(1.5, "1,10", "30/02/2024", "a")]
