"""From cells to values."""

import csv
import datetime
import logging
import random

import pytest

from imbal_spark import DataError, ParameterError
from imbal_spark._io.csv import writer
from imbal_spark._io.csv.settings import CsvSettings
from imbal_spark._io.input import InputSettings


@pytest.fixture
def read(spark, tmp_path, caplog, monkeypatch):
    """Writes columns of text with Python's csv module, and gives the columns that are read back."""
    monkeypatch.setattr(logging.getLogger("imbal_spark"), "propagate", True)

    def run(columns, roles=None, sep=";", **settings):
        with open(tmp_path / "in.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=sep).writerows([columns, *zip(*columns.values(), strict=True)])
        source = InputSettings(input=str(tmp_path / "in.csv"), sep=sep, header=True, **settings)
        df, missing = source.scan(spark, roles or {})
        values_by_column = map(list, zip(*df.collect(), strict=True))
        found = dict(zip(df.columns, values_by_column, strict=True))
        for name, gaps in zip(found, missing, strict=True):
            assert gaps == found[name].count(None) or (roles or {}).get(name) == "label"
        return found

    return run


def test_amounts_are_numbers_and_codes_are_not(read):
    numbers = {
        ("1.010,50 €", "-3,00 €", "NA"): [1010.5, -3.0, None],
        ("83.70%", "5 %", "-0.5%"): [83.7, 5.0, -0.5],
        ("(1,200.00)", "7.5-", "+2"): [-1200.0, -7.5, 2.0],
        ("($5.25)", "-$1,234,567", "$-2"): [-5.25, -1234567.0, -2.0],
        ("CHF 1'200.5", "CHF 3", "3 CHF"): [1200.5, 3.0, 3.0],
        ("\uff14\uff12", "7", "\u22123"): [42, 7, -3],
        ("1.5", "2E3", "-inf"): [1.5, 2000.0, float("-inf")],
        ("1e5", "250", "2e-3"): [1e5, 250.0, 0.002],
        ("1 234", "2,5", "1 000 000,25"): [1234.0, 2.5, 1000000.25],
        ("12,34,567", "5", ""): [1234567, 5, None],
    }
    codes = [
        ("10001", "12E12", "10003"),
        ("$5", "€5", "£5"),
        ("0.5", "50%", "5%"),
        ("555 123 456", "555 123 457", "7"),
        ("007", "12", "13"),
        ("123456789012345678", "0.5", "1"),
        ("1-2", "(3", "4)"),
    ]
    found = read({f"c{position}": cells for position, cells in enumerate([*numbers, *codes])})
    assert repr(list(found.values())) == repr([*numbers.values(), *map(list, codes)])


def test_dollars_group_their_thousands_with_commas(read):
    assert read({"pay": ["$67,349", "$5"], "x": ["1.234", "2"]}, sep=",") == {"pay": [67349, 5], "x": [1.234, 2]}


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_formatted_numbers_and_dates_give_back_what_was_formatted(read):
    draw = random.Random(0)
    values = [round(draw.uniform(-1, 1) * 10 ** draw.randrange(9), 2) for _ in range(200)]
    swapped = str.maketrans(",.", ".,")
    amounts = {
        "dollars": [f"${value:,.2f}" for value in values],
        "euros": [f"{value:,.2f}\u00a0€".translate(swapped) for value in values],
        "accounts": [f"({-value:,.2f})" if value < 0 else f"{value:,.2f}" for value in values],
        "exponents": [f"{value:.12E}" for value in values],
    }
    start = datetime.datetime.now().replace(second=0, microsecond=0)
    moments = [start + datetime.timedelta(minutes=draw.randrange(-(10**7), 10**7)) for _ in values]
    forms = ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%B %d, %Y, %H:%M:%S", "%d-%b-%y %H:%M", "%Y/%m/%d %H:%M"]
    times = {form: [moment.strftime(form) for moment in moments] for form in forms}
    expected = dict.fromkeys(amounts, values) | dict.fromkeys(times, moments)
    assert read(amounts | times, date_order="dmy") == expected
    assert read(amounts, dict.fromkeys(amounts, "number")) == dict.fromkeys(amounts, values)


def test_a_column_keeps_its_own_decimal_mark(read):
    columns = {"point": ["1.5", "1.234"], "comma": ["1,5", "1.234"], "groups": ["1.234.567", "1.234"]}
    assert read(columns) == {"point": [1.5, 1.234], "comma": [1.5, 1234], "groups": [1234567, 1234]}


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("cell", ["about 7", "$7", "7,5"])
def test_a_stray_cell_among_numbers_is_named_with_its_line(read, cell):
    columns = {"x": ["1.5", "2", "3", cell, "5.5", "6"], "y": "abcdef"}
    with pytest.raises(DataError, match=r'Line 5 of .*in.csv has ".*7.*" in "x".*--column-types "x:number"'):
        read(columns)


def test_column_types_settle_a_column_and_win_over_roles(read, caplog):
    cells = ["1", "2", "3", "4", "five"]
    found = read(
        {"a": cells, "b": cells, "c": ["1", "2", "3", "4", "C5"]},
        {"a": "text", "b": "number"},
        column_types={"A": "number", "b": "text"},
    )
    assert (found["a"], found["b"], found["c"][0]) == ([1, 2, 3, 4, None], cells, "1")
    assert 'has "C5" in "c"' in caplog.text
    with pytest.raises(ParameterError, match='Did you mean "price"'):
        read({"price": ["1"], "b": ["2"]}, column_types={"prize": "text"})


def test_column_types_are_pairs():
    param_type = CsvSettings.__dataclass_fields__["column_types"].metadata["type"]
    assert param_type.read("column_types", "zip: text,a:b:number") == {"zip": "text", "a:b": "number"}
    with pytest.raises(ParameterError, match="zip:text,price:number"):
        param_type.read("column_types", "zip")


def test_under_a_role_each_cell_is_read_by_itself(read, caplog):
    cells = ["$1,200.50", "7%", "007", "2,5", "unknown", "1d", "NA", "1E3", "TRUE"]
    columns = {"n": cells, "t": cells, "empty": [""] * 9, "flags": ["true"] * 9, "other": [*"12345678", "x y"]}
    roles = {"n": "number", "t": "text", "empty": "number", "flags": "text", "other": "any"}
    found = read(columns, roles)
    assert found == columns | {"n": [1200.5, 7, 7, 2.5, None, None, None, 1000, 1], "empty": [None] * 9}
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == [
        '"n" has 2 cells with no number, such as "unknown", read as missing'
    ]


@pytest.mark.slow
def test_other_rows_never_turn_a_number_into_another(read):
    roles = {"x": "number"}
    assert read({"x": ["1.234", "2.5"], "y": "ab"}, roles)["x"] == [1.234, 2.5]
    with pytest.raises(DataError, match="--decimal"):
        read({"x": ["1.234", "2,5"], "y": "ab"}, roles)
    assert read({"x": ["1.234", "2.5"], "y": "ab"}, roles, decimal=",")["x"] == [1234, 2.5]


@pytest.mark.slow
def test_na_is_a_class_beside_codes_and_a_question_beside_names(read):
    roles = {"label": "label"}
    assert read({"x": "123", "label": ["EU", "NA", "APAC"]}, roles)["label"] == ["EU", "NA", "APAC"]
    assert read({"x": "123", "label": ["PASS", "NA", "FAIL"]}, roles)["label"] == ["PASS", None, "FAIL"]
    with pytest.raises(DataError, match="label:text"):
        read({"x": "123", "label": ["B", "NA", "M"]}, roles)
    named = {"x": "123", "label": ["Europe", "NA", "Asia"]}
    with pytest.raises(DataError, match=r"label:text.*nullValue"):
        read(named, roles)
    assert read(named, roles, column_types={"label": "text"})["label"] == named["label"]
    assert read(named, roles, input_options={"nullValue": "NA"})["label"] == ["Europe", None, "Asia"]


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("last_rows", "kept"),
    [
        ([("Total", "190", "4")], 20),
        ([("Razem", "190", "4")], 20),
        ([("", "190", "")], 20),
        ([("Grand total:", "190", "4"), ("Average", "9.5", "")], 20),
        ([("Total", "12", "0")], 21),
        ([("", "12", "1")], 21),
    ],
)
def test_totals_are_dropped_and_a_firm_called_total_is_not(read, caplog, last_rows, kept):
    rows = [(f"firm {n}", str(n), str(int(n % 5 == 0))) for n in range(20)] + last_rows
    firms, amounts, labels = zip(*rows, strict=True)
    found = read({"firm": firms, "amount": amounts, "label": labels}, {"label": "label"})
    assert found["amount"] == [*range(20), 12][:kept]
    assert ("Line 22 " in caplog.text) == (kept == 20)


@pytest.mark.slow
def test_a_last_row_that_begins_with_a_word_for_totals_is_kept_if_it_is_like_the_others(read):
    columns = {"rating": ["Good", "Average", "Poor"] * 2 + ["Average"], "id": "2345679", "label": "ababab" + "a"}
    assert len(read(columns)["id"]) == 7
    assert len(read(columns | {"rating": [*"uvwxyz", "Total"]}, {"label": "label"})["id"]) == 7


def test_decimal_commas_between_commas_settle_the_other_columns(read):
    assert read({"price": ["1.010,50", "2.020,75"], "n": ["1.200", "950"]}, sep=",")["n"] == [1200, 950]


def test_a_padded_null_mark_and_a_header_that_is_repeated_in_quotes(spark, tmp_path):
    (tmp_path / "in.csv").write_text('n,x\n1, -999 \n"n","x"\n2,5\n')
    df = InputSettings(input=str(tmp_path), input_options={"nullValue": "-999"}).read(spark, {})
    assert sorted(map(tuple, df.collect())) == [(1, None), (2, 5)]


def test_settings_keep_totals_and_apostrophes(read):
    columns = {"'=a": ["'=b", "c", "Total"], "x": ["1", "2", "3"]}
    assert read(columns, keep_totals=True, keep_apostrophes=True) == columns | {"x": [1, 2, 3]}


def test_escaped_formulas_are_read_back_and_other_apostrophes_stay(spark, tmp_path):
    texts = ["=1+1", "+49 30", "-a", "@x", "\tx", "\rx", "\t", "'=1", "''-2", "'tis", "'", "a=b", '=A1&"x,y"', "'\rx"]
    rows = [(-position, text) for position, text in enumerate(texts)]
    df = spark.createDataFrame(rows, "n long, text string").toDF("-n", "'@a.`b")
    writer.escape_formulas(df).coalesce(1).write.options(**writer.OPTIONS).csv(str(tmp_path / "out"))
    with next((tmp_path / "out").glob("*.csv")).open(newline="") as file:
        header, *written = csv.reader(file)
    assert not any(text.startswith(tuple("=+-@\t\r")) for text in [*header, *(row[1] for row in written)])
    assert [int(row[0]) for row in written] == [row[0] for row in rows]
    back = InputSettings(input=str(tmp_path / "out")).read(spark, {})
    assert (back.columns, sorted(map(tuple, back.collect()))) == (df.columns, sorted(rows))


def test_a_plain_file_is_read_in_many_tasks_without_python(spark, tmp_path, capsys):
    (tmp_path / "in.csv").write_text("A title\nn,note\n" + "".join(f'{n},"a, {n}"\n' for n in range(500)))
    spark.conf.set("spark.sql.files.maxPartitionBytes", "2000")
    try:
        df = InputSettings(input=str(tmp_path)).scan(spark, {}).df
        found = df.selectExpr("*", "spark_partition_id()").collect()
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    df.explain()
    assert "Pandas" not in capsys.readouterr().out
    assert sorted(row[:2] for row in found) == [(n, f"a, {n}") for n in range(500)]
    assert len({row[2] for row in found}) > 2


@pytest.mark.parametrize(("ending", "line"), [("json", '{{"x": {}, "y": 0}}\n'), ("csv", "x,y\n{},0\n")])
def test_a_name_that_a_pattern_matched_is_no_pattern(spark, tmp_path, ending, line):
    for x, name in enumerate(["r[1]", "r1", "r{1,2}"]):
        (tmp_path / f"{name}.{ending}").write_text(line.format(x))
    (tmp_path / f"_r-unfinished.{ending}").mkdir()
    (tmp_path / f"_r-unfinished.{ending}/part.{ending}").write_text(line.format(9))
    found = InputSettings(input=f"{tmp_path}/*.{ending}").read(spark, {})
    assert sorted(row.x for row in found.collect()) == [0, 1, 2]


@pytest.mark.slow
def test_rows_after_the_sample_still_decide_the_types(read, monkeypatch):
    late = {"1": "2.5", "2": "NA", "3": "007", "0.5": "1,234.5", "2024-01-31": "2024-02-30", "a;b": " ", "true": "0"}
    columns = {usual: [usual] * 20 for usual in late}
    for position, (usual, cell) in enumerate(late.items()):
        columns[usual][10 + position] = cell
    expected = read(columns)
    monkeypatch.setattr("imbal_spark._utils.limits.CSV_SAMPLING_ROWS", 1)
    monkeypatch.setattr("imbal_spark._io.csv.values.kinds._SAMPLE_ROWS", 5)
    assert repr(read(columns)) == repr(expected)
    assert [type(cells[0]) for cells in expected.values()] == [float, int, str, float, str, str, str]
    with pytest.raises(DataError, match="Line 21 "):
        read({"x": ["1"] * 19 + ["one"], "y": ["a"] * 20})
