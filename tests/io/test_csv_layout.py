"""From bytes to rows."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbal_spark import DataError
from imbal_spark._io.csv.rows.heads import find_dialect
from imbal_spark._io.csv.rows.layout import find_layout
from imbal_spark._io.csv.rows.records import Dialect, decode_lines, join_records
from imbal_spark._io.csv.settings import CsvSettings
from imbal_spark._io.input import InputSettings

NAMES = ["x", "note", "label"]
ROWS = [["1", 'a, b; "c"\nd', "yes"], ["2", "", "no"], ["3", "e", "no"]]
CLEAN = 'x,note,label\n1,"a, b; ""c""\nd",yes\n2,,no\n3,e,no\n'


def layout_of(text, options=None, wanted="label", **settings):
    csv_settings = CsvSettings(**settings)
    lines = text.encode(csv_settings.encoding).split(b"\n")
    dialect = find_dialect(lines, "f", csv_settings, options or {})
    head = list(join_records(decode_lines([[line] for line in lines], dialect.encoding, "f"), dialect, "f"))
    return find_layout(head, "f", {wanted: "label"}, csv_settings)


def parse(*arguments, **settings):
    layout = layout_of(*arguments, **settings)
    above = {record.text for record in layout.above_rows}
    return list(layout.names), [row.cells[: len(layout.names)] for row in layout.first_rows if row.text not in above]


def write_csv(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([NAMES, *ROWS])
    return text.getvalue()


FORMS = {
    "semicolons": write_csv(delimiter=";"),
    "tabs": write_csv(delimiter="\t"),
    "all quoted": write_csv(quoting=csv.QUOTE_ALL),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "spaces": 'x , note , label \n 1 , "a, b; ""c""\nd" , yes\n2 , , no\n3 , e , no ',
    "empty rows": "\n,,\n" + CLEAN.replace("yes\n", "yes\n\n , ,\n") + "\n\n",
    "title": "Sales, 2024; by label\n\nlabel\n" + CLEAN,
    "padded title": "Sales,,\nExported,2024-01-01,\n,,\n" + CLEAN,
    "Excel's hint": "sep=;\n" + write_csv(delimiter=";"),
    "trailing separators": write_csv(lineterminator=",\n"),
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
        (write_csv(delimiter="|").replace("|", "||"), {}, {"sep": "||"}),
        (write_csv(doublequote=False, escapechar="\\"), {"escape": "\\"}, {}),
        (write_csv(quotechar="'") + "# the end", {"quote": "'", "comment": "#"}, {}),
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
        ("x,label\n1,a\0\n", "Line 2 .* --encoding"),
        ("x label\n1 a\n", "--sep"),
        ("Label,x,label\n1,2,1\n", '2 columns of f are called "Label"'),
        ('n\tnote\tlabel\n1\t"as in\ta\n2\tx\tb\n3\t5"\ta\n', "A quote joins lines 2 to 4 .*{quote: ''}"),
        ('n,m,note,label\n1,1,"as in,a\n2,2,x,b\n3,3,5",a\n', "A quote joins lines 2 to 4"),
    ],
)
def test_a_head_that_cannot_be_read_rightly_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        parse(text)


def test_either_remedy_for_stray_quotes_works_and_an_address_needs_none():
    text = 'n\tnote\tlabel\n1\t"as in\ta\n2\t5"\tb\n'
    assert parse(text, {"quote": ""}, sep="tab")[1] == [["1", '"as in', "a"], ["2", '5"', "b"]]
    assert parse(text, {"multiline": "true"}, sep="tab")[1] == [["1", "as in\ta\n2\t5", "b"]]
    assert parse('n,at,label\n1,"Elm St, 5\nLeeds, UK",a\n')[1] == [["1", "Elm St, 5\nLeeds, UK", "a"]]


@pytest.mark.parametrize(
    ("header", "names"),
    [("a,a,a1", ["a0", "a1_", "a1"]), (",_c0,A,a,a3,a3_", ["_c0_", "_c0", "A2", "a3__", "a3", "a3_"])],
)
def test_a_generated_name_never_takes_a_real_one(header, names):
    assert parse(f"{header},label\n" + "1," * len(names) + "a\n")[0] == [*names, "label"]


@pytest.mark.parametrize(
    ("second_line", "is_units"),
    [
        ("kg,m2,,", True),
        ("[kg],,,", True),
        ("kg,cm,text,0/1", True),
        ("heavy,2,red,a", False),
        ("?,,red,a", False),
        ("NA,?,green,c", False),
        ("12 kg,EUR 5,green,c", False),
    ],
)
def test_a_row_of_units_is_no_row(second_line, is_units):
    layout = layout_of(f"weight,area,colour,label\n{second_line}\n1.5,2,red,a\n2.5,3,blue,b\n")
    assert layout.first_rows[0].line == (3 if is_units else 2)


@given(
    st.lists(st.lists(st.text('a上\n",;\t ', max_size=5).map("<{}>".format), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "gbk", "utf-16"]),
)
def test_what_a_csv_writer_wrote_is_read_back(rows, sep, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=sep).writerows(rows)
    batches = [[line] for line in text.getvalue().encode(encoding).removesuffix(b"\n").split(b"\n")]
    records = join_records(decode_lines(batches, encoding, "f"), Dialect(sep, trusts_line_breaks=True), "f")
    assert [record.cells for record in records] == rows


def test_column_names_do_not_turn_another_header_into_a_row():
    text = CLEAN.replace("x,note,label", "X1,Remark,Class")
    with pytest.raises(DataError, match="--header true"):
        parse(text, column_names=NAMES)
    assert parse(text, column_names=NAMES, header=True) == (NAMES, ROWS)
    assert len(parse(text, column_names=NAMES, header=False)[1]) == 4


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_spark_gives_the_clean_rows_of_each_form(spark, tmp_path):
    """Each form is read in order, for its quoted line break, and by line without that break."""
    names = [name for name in FORMS if name not in ("semicolons", "tabs", "Excel's hint")]
    for name in names:
        for ending, text in enumerate([FORMS[name], re.sub("[\r\n]+d", " d", FORMS[name])]):
            folder = tmp_path / f"form={name}{ending}"
            folder.mkdir()
            (folder / "in.csv").write_bytes(text.encode())
    found = InputSettings(input=str(tmp_path), sep=",", column_types={"x": "text"}).read(spark, {"label": "label"})
    assert sorted(tuple(cell or "" for cell in row) for row in found.collect()) == sorted(
        (*(cell.replace("\n", line_break) for cell in row), f"{name}{ending}")
        for name in names
        for ending, line_break in enumerate("\n ")
        for row in ROWS
    )


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (write_csv(delimiter="|").replace("|", "||"), {"sep": "||"}),
        (write_csv(delimiter="\t"), {}),
        ('a "b,c\n' + CLEAN, {"skip_rows": 1}),
        ("3,e,no\n" + CLEAN.partition("\n")[2], {"skip_rows": 1, "column_names": NAMES}),
        (write_csv(doublequote=False, escapechar="\\"), {"input_options": {"escape": "\\"}}),
        (write_csv(quotechar="'") + "# the end", {"input_options": {"quote": "'", "comment": "#"}}),
    ],
)
def test_spark_follows_the_settings(spark, tmp_path, text, settings):
    (tmp_path / "in.csv").write_text(text.replace("\nd", " d"))
    found = InputSettings(input=str(tmp_path), **settings).read(spark, {})
    assert sorted(map(tuple, found.collect())) == [(1, 'a, b; "c" d', "yes"), (2, None, "no"), (3, "e", "no")]


def test_with_column_names_each_file_shows_for_itself_whether_it_has_a_header(spark, tmp_path):
    (tmp_path / "1.csv").write_text("x,note,label\n1,a,no\n")
    (tmp_path / "2.csv").write_text("3,a,no\n4,b,yes\n3,a,no\n")
    found = InputSettings(input=str(tmp_path), column_names=NAMES).read(spark, {})
    assert sorted(row.x for row in found.collect()) == [1, 3, 3, 4]
