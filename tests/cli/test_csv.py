"""CSV files as the input and output of jobs."""

import re

import pytest

HEADER = "postcode,long id,n,x,country,note,day,moment,flag,label\n"
ROWS = [
    '01234,12345678901234567890,1,1.5,NA,"say ""hi"", ok",2024-01-31,2024-01-31 02:30:00.000001,true,a\n',
    '99999,2,NA,1e-3,DE,"two\nlines",2024-02-29,2024-03-31T02:30,FALSE,b\n',
    "00001,3,9007199254740993, ?,,  padded ,,,,b\n",
]


@pytest.mark.slow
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


@pytest.mark.later_cases_slow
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


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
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


@pytest.mark.slow
def test_codes_stay_text_where_numbers_would_merge_or_alter_them(job, spark, tmp_path):
    rows = ["id~version~icd~shop~label", "1~3.10~250~7.0~a", "2~3.2~250.0~~b"]
    (tmp_path / "in.csv").write_text("\n".join(rows))
    flags = ["--method", "smote", "--sep", "~", "--id-col", "id", "--categorical-cols", "version,icd,shop"]
    job("resample", "--input", tmp_path / "in.csv", "--output", tmp_path / "out", *flags)
    written = sorted(map(tuple, spark.read.parquet(str(tmp_path / "out")).collect()))
    assert written == [(1, "3.10", "250", 7.0, "a"), (2, "3.2", "250.0", None, "b")]


@pytest.mark.slow
def test_an_unclear_date_does_not_stop_a_job_that_has_no_use_for_it(job, tmp_path):
    (tmp_path / "in.csv").write_text("day,probability,label\n03/04/2024,0.9,1\n03/04/2024,0.2,0\n")
    result = job("evaluate", "--input", tmp_path / "in.csv", "--metric", "cost", "--cost-fn", 9, "--cost-alert", 2)
    assert (result["roc_auc"], result["given_threshold"]["cost"]) == (1, 2)
