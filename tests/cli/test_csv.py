import datetime
import gzip
import re

import pytest

from imbal_spark._io.input import InputSettings

HEADER = "postcode,long id,n,x,country,note,day,moment,flag,label\n"
ROWS = [
    '01234,12345678901234567890,1,1.5,NA,"say ""hi"", ok",2024-01-31,2024-01-31 02:30:00.000001,true,a\n',
    '99999,2,NA,1e-3,DE,"two\nlines",2024-02-29,2024-03-31T02:30,FALSE,b\n',
    "00001,3,9007199254740993, ?,,  padded ,,,,b\n",
]


def test_values_keep_their_meaning_through_a_round_trip(job, spark, tmp_path):
    (tmp_path / "in.csv").write_text(HEADER + "".join(ROWS))
    copy = ["resample", "--method", "random-over", "--sampling-strategy", "0.5"]
    job(*copy, "--input", tmp_path / "in.csv", "--output", tmp_path / "middle.csv")
    job(*copy, "--input", tmp_path / "middle.csv", "--output", tmp_path / "out")
    result = spark.read.parquet(str(tmp_path / "out")).orderBy("postcode")
    types = "string string bigint double string string date timestamp_ntz boolean string"
    assert [name for _, name in result.dtypes] == types.split()
    assert [row[:6] for row in result.collect()] == [
        ("00001", "3", 2**53 + 1, None, None, "padded"),
        ("01234", "12345678901234567890", 1, 1.5, "NA", 'say "hi", ok'),
        ("99999", "2", None, 0.001, "DE", "two\nlines"),
    ]
    assert [row.moment and row.moment.microsecond for row in result.collect()] == [None, 1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x,label\n1,a\n2,b,extra\n", 'Line 3 .* malformed row: it has 3 cells.* holds "," in quotes'),
        (b"x,y,label\n1,1,a\n2,b\n", "Line 3 .* 2 cells"),
        (b"x,y,label\n1,a\n2,b\n", "Line 2 .* 2 cells"),
        (b"x,label\n1,1,a\n2,2,b\n", "Line 2 .* 3 cells"),
        (b"x;y;label\n1;a;b;no\n2;c;yes\n", 'Line 2 .* 4 cells.* holds ";"'),
        (b'x,label\n1,"a\n2,b\n', "Line 2 .* malformed row: its quotes"),
        (b'x,label\n1,"a\n2,"b\n', "Line 2 .* malformed row: its quotes"),
        (b"x,y,label,\n1,2,0,\n1,3,0,\n7,1,\n", "Line 4 .* malformed"),
        (b"x,y,label,\n1,2,0,\n1,3,0,\n1,234,5,1\n", "Line 4 .* malformed"),
        (b"x,label\n" + b"1,a\n" * 6000 + b"2,\xff\n", r"Line 6,002 of .*in.csv is not UTF-8"),
        (b"x;label\n1,234;a\n2;b\n", "--decimal"),
        (b"x;label\n1.234;a\n2;b\n", "--decimal"),
        (b"x;y;z;label\n1.5;1,5;1,234;a\n", '"z" has numbers like 1,234.*--decimal'),
        (b'x,picks,label\n1.5,"1,10",a\n', '"picks" .* --decimal'),
        (b"day,label\n01/02/2024,a\n", "--date-order"),
        (b"day,label\n13/02/24,a\n", "two digits"),
        (b'picks,label\n"1,10",a\n"1,1",b\n', "--decimal"),
        ("x,label\n1,是\n".encode("gbk"), "--encoding"),
        (b"x,label\n", "no rows"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_read_rightly_is_refused(failure, tmp_path, content, message):
    (tmp_path / "in.csv").write_bytes(content)
    assert re.search(message, failure("profile", "--input", tmp_path / "in.csv"))


def test_nested_columns_are_refused_before_any_work(failure, spark, tmp_path):
    spark.range(9).selectExpr("array(id) AS a", "id < 2 AS label").write.parquet(str(tmp_path / "in"))
    command = ["--input", tmp_path / "in", "--output", tmp_path / "out.csv", "--method", "random-over"]
    assert 'CSV cannot hold the column "a"' in failure("resample", *command)


def test_a_file_from_pandas_or_r(job, tmp_path):
    rows = [
        "0,+4915112345678,12345678901234567.89,12E345,no",
        "1,+4915112345679,1.5,1E3,yes",
        "2,+4915112345670,2,2,NA",
    ]
    (tmp_path / "in.csv").write_text("\n".join([",phone,exact,part,label", *rows]))
    result = job("profile", "--input", tmp_path / "in.csv")
    assert (result["counts"], result["unlabelled"]) == ({"no": 1, "yes": 1}, 1)
    assert list(result["columns"].values()) == ["bigint", "string", "string", "string", "string"]


@pytest.mark.slow
def test_a_batch_is_read_as_the_training_rows_were(job, spark, tmp_path):
    rows = [f"{i % 7},{['True', 'False', 'Unknown'][i % 3]},{int(i % 3 == 0)}" for i in range(90)]
    (tmp_path / "train.csv").write_text("\n".join(["x,flag,label", *rows]))
    (tmp_path / "new.csv").write_text("x,flag\nNA,True\n,False\n")
    method = ["--method", "none", "--estimator", "DecisionTreeClassifier", "--trusted-cols", "flag"]
    job("train", "--input", tmp_path / "train.csv", "--output", tmp_path / "run", *method)
    job("score", "--input", tmp_path / "new.csv", "--model", tmp_path / "run/model", "--output", tmp_path / "out")
    scored = spark.read.parquet(str(tmp_path / "out")).collect()
    assert {row.flag: row.prediction for row in scored} == {"True": 1, "False": 0}


def read(spark, path, **settings):
    df = InputSettings(input=str(path), **settings).read(spark, {"label": "label"})
    return df.dtypes, sorted(map(tuple, df.collect()), key=repr)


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


def test_several_files_are_matched_by_their_names_for_columns(spark, tmp_path):
    files = {
        "year=1/a.csv": ",城市,label\n0,北京,Yes\n1,,Yes\n",
        "year=2/b b.csv.gz": "Title\n,LABEL,城市\n2,yes ,NA\n3,no,x\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes((gzip.compress if name.endswith("gz") else bytes)(text.encode("gbk")))
    (tmp_path / "year=1/0.csv").touch()
    types, rows = read(spark, tmp_path, encoding="gbk")
    assert [name for name, _ in types] == ["_c0", "城市", "label", "year"]
    assert rows == [(0, "北京", "Yes", 1), (1, None, "Yes", 1), (2, "NA", "Yes", 2), (3, "x", "no", 2)]


def test_a_file_that_spark_cuts_into_blocks_keeps_its_quoted_line_breaks(spark, tmp_path):
    (tmp_path / "in.csv").write_text("n,label\n" + "".join(f'{n},"a\n\n\ufffd,{n % 2}"\n' for n in range(300)))
    spark.conf.set("spark.sql.files.maxPartitionBytes", "1001")
    try:
        assert set(read(spark, tmp_path / "in.csv")[1]) == {(n, f"a\n\n\ufffd,{n % 2}") for n in range(300)}
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


def test_lists_and_impossible_dates_stay_text(spark, tmp_path):
    (tmp_path / "in.csv").write_text('x,picks,day,label\n1.5,"1,10",30/02/2024,a\n')
    assert read(spark, tmp_path / "in.csv", decimal=".")[1] == [(1.5, "1,10", "30/02/2024", "a")]


def test_codes_stay_text_where_numbers_would_merge_or_alter_them(job, spark, tmp_path):
    rows = ["id~version~icd~shop~label", "1~3.10~250~7.0~a", "2~3.2~250.0~~b"]
    (tmp_path / "in.csv").write_text("\n".join(rows))
    flags = ["--method", "smote", "--sep", "~", "--id-col", "id", "--categorical-cols", "version,icd,shop"]
    job("resample", "--input", tmp_path / "in.csv", "--output", tmp_path / "out", *flags)
    written = sorted(map(tuple, spark.read.parquet(str(tmp_path / "out")).collect()))
    assert written == [(1, "3.10", "250", 7.0, "a"), (2, "3.2", "250.0", None, "b")]


def test_an_unclear_date_does_not_stop_a_job_that_has_no_use_for_it(job, tmp_path):
    (tmp_path / "in.csv").write_text("day,probability,label\n03/04/2024,0.9,1\n03/04/2024,0.2,0\n")
    result = job("evaluate", "--input", tmp_path / "in.csv", "--metric", "cost", "--cost-fn", 9, "--cost-alert", 2)
    assert (result["roc_auc"], result["given_threshold"]["cost"]) == (1, 2)
