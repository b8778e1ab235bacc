"""From bytes to rows, without a JVM."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbal_spark import DataError
from imbal_spark.cli.csv.reader import CsvSettings
from imbal_spark.cli.csv.records import Dialect, records, text_lines

NAMES, ROWS = ["x", "note", "label"], [["1", 'a, b; "c"\nd', "yes"], ["2", "", "no"], ["3", "e", "no"]]
CLEAN = 'x,note,label\n1,"a, b; ""c""\nd",yes\n2,,no\n3,e,no\n'


def parse(text, options=None, wanted="label", **settings):
    lines = text.encode(settings.get("encoding", "utf-8")).split(b"\n")
    dialect, columns = CsvSettings(**settings)._look_at(
        [("f", 0, line) for line in lines], options or {}, {wanted: "label"}
    )
    rows = columns.rows(records(text_lines([[line] for line in lines], dialect.encoding, "f"), dialect, "f"), "f")
    return columns.first.names, [[cell.strip() for cell in row] for row in rows]


def written(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([NAMES, *ROWS])
    return text.getvalue()


FORMS = {
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "spaces": 'x , note , label \n 1 , "a, b; ""c""\nd" , yes\n2 , , no\n3 , e , no ',
    "empty rows": "\n,,\n" + CLEAN.replace("yes\n", "yes\n\n , ,\n") + "\n\n",
    "title": "Sales, 2024; by label\n\nlabel\n" + CLEAN,
    "padded title": "Sales,,\nExported,2024-01-01,\n,,\n" + CLEAN,
    "Excel's hint": "sep=;\n" + written(delimiter=";"),
    "trailing separators": written(lineterminator=",\n"),
    "joined files": CLEAN.replace("3,e", "\ufeffx,note,label\n3,e"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_rows(form):
    assert parse(FORMS[form]) == (NAMES, ROWS)


@pytest.mark.parametrize(
    ("text", "options", "settings"),
    [
        (CLEAN, {}, {"encoding": "utf-16"}),
        (CLEAN, {}, {"encoding": "utf-16-be"}),
        (CLEAN.partition("\n")[2], {}, {"column_names": NAMES}),
        (CLEAN, {}, {"column_names": NAMES}),
        ("a,b,c\n" + CLEAN, {}, {"skip_rows": 1}),
        (written(delimiter="|").replace("|", "||"), {}, {"sep": "||"}),
        (written(doublequote=False, escapechar="\\"), {"escape": "\\"}, {}),
        (written(quotechar="'") + "# the end", {"quote": "'", "comment": "#"}, {}),
    ],
)
def test_settings_settle_what_a_file_leaves_open(text, options, settings):
    assert parse(text, options, **settings) == (NAMES, ROWS)


def test_a_row_of_data_is_not_taken_for_the_header():
    text = "39, State, low\n50, ?, low\n\n"
    expected = ["_c0", "_c1", "_c2"], [["39", "State", "low"], ["50", "?", "low"]]
    assert parse(text, wanted="_c2") == parse(text, header=False) == expected
    for wanted in ("label", "low"):
        with pytest.raises(DataError, match="--header false"):
            parse(text, wanted=wanted)


def test_an_escape_or_comment_character_is_text_where_it_has_no_meaning():
    text = 'x,label\nC:\\temp,"a \\"x\\" , b\n#tag"\n'
    assert parse(text, {"escape": "\\", "comment": "#"})[1] == [["C:\\temp", 'a "x" , b\n#tag']]


def test_names_may_be_numbers_blank_repeated_or_a_class():
    assert parse(",2020,a,a,fraud\n0,1,2,3,ok\n", wanted="fraud")[0] == ["_c0", "2020", "a2", "a3", "fraud"]
    assert parse("0,1\n5,1\n6,0\n", wanted="1")[0] == ["0", "1"]
    assert parse("x,fraud\n1,fraud\n2,ok\n", wanted="fraud")[1] == [["1", "fraud"], ["2", "ok"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,label\n1,1,a\n2,b\n", "Line 3 .* 2 cells"),
        ("x,y,label\n1,a\n2,b\n", "Line 2 .* 2 cells"),
        ("x,label\n1,1,a\n2,2,b\n", "Line 2 .* 3 cells"),
        ('x,label\n1,"a\n2,b\n', "Line 2 .* malformed"),
        ('x,label\n1,"a\n2,"b\n', "Line 2 .* malformed"),
        ("x,label\n1,a\0\n", "Line 2 .* --encoding"),
        ("x,y,label,\n1,2,0,\n1,3,0,\n7,1,\n", "Line 4 .* malformed"),
        ("x,y,label,\n1,2,0,\n1,3,0,\n1,234,5,1\n", "Line 4 .* malformed"),
        ("x label\n1 a\n", "--sep"),
    ],
)
def test_a_malformed_row_is_an_error_that_names_its_line(text, message):
    with pytest.raises(DataError, match=message):
        parse(text)


@given(
    st.lists(st.lists(st.text('a上\n",;\t ', max_size=5).map("<{}>".format), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "gbk", "utf-16"]),
)
def test_what_a_csv_writer_wrote_is_read_back(rows, sep, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=sep).writerows(rows)
    batches = [[line] for line in text.getvalue().encode(encoding).removesuffix(b"\n").split(b"\n")]
    assert [cells for _, cells in records(text_lines(batches, encoding, "f"), Dialect(sep), "f")] == rows


def test_with_column_names_each_file_shows_for_itself_whether_it_has_a_header():
    columns = CsvSettings(column_names=NAMES)._look_at(
        [("f", 0, line) for line in CLEAN.encode().split(b"\n")], {}, {}
    )[1]
    rows = [["3", "a", "no"], ["4", "b", "yes"], ["3", "a", "no"]]
    assert list(columns.rows(enumerate(rows, 1), "the second part")) == rows


def test_column_names_do_not_turn_another_header_into_a_row():
    text = CLEAN.replace("x,note,label", "X1,Remark,Class")
    with pytest.raises(DataError, match="--header true"):
        parse(text, column_names=NAMES)
    assert parse(text, column_names=NAMES, header=True) == (NAMES, ROWS)
    assert len(parse(text, column_names=NAMES, header=False)[1]) == 4
