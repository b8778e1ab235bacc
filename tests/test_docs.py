"""The manual is true: its examples run and print what it shows, its links work, and it covers every public name.

Each page runs from top to bottom in a folder of its own, and its Python starts with the single name `spark`. A `text`
block directly below an example is that example's output, and must match word for word. Put `<!-- approximate -->` on
the line above it if its figures depend on library versions.

To write the present outputs and pictures into the pages, run:

    IMBAL_RENEW_DOCS=1 scripts/test.sh -m slow tests/test_docs.py
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

import imbal_spark as im
import imbal_spark.ml
from imbal_spark.cli.main import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL]
RENEW = os.environ.get("IMBAL_RENEW_DOCS") == "1"

BLOCK = re.compile(r"^```(?P<language>\w*)\n.*?^```$", re.MULTILINE | re.DOTALL)
EXAMPLE = re.compile(
    r"^```(?P<language>python|bash)\n(?P<code>.*?)^```$"
    r"(\n\n(?P<approximate><!-- approximate -->\n)?```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
LINK = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
FIGURE = re.compile(r"-?\b\d(?:[\d,]*\d)?(?:\.\d+)?(?:e-?\d+)?")
RELATIVE_PATH = re.compile(r"(?<![\w/])(?=payments\.(?:csv|parquet)|new\.parquet|out/|dist/)")

OUTPUT_WIDTH = 100
"""Longer lines of output, such as messages, are wrapped so that a reader need not scroll."""

RELATIVE_TOLERANCE = 0.25
"""How far an approximate figure may move. The examples have few positives, so another model moves it by a lot."""

LAST_DIGIT_TOLERANCE = 3
"""A small count or a rounded rate may instead move by this many units of its last digit."""


@dataclass(frozen=True)
class Example:
    language: str
    code: str
    output: str | None
    """What the page shows below the code, if anything."""
    is_approximate: bool


def read_examples(page):
    return [
        Example(found["language"], found["code"], found["output"], is_approximate=bool(found["approximate"]))
        for found in EXAMPLE.finditer(page.read_text())
    ]


def page_name(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """The anchors that both GitHub and MkDocs give to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_every_block_is_an_example_or_plain_text(page):
    languages = [block["language"] for block in BLOCK.finditer(page.read_text())]
    assert set(languages) <= {"python", "bash", "text"}
    assert page.read_text().count("```") == 2 * len(languages)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_every_link_leads_somewhere(page):
    for path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in anchors(target), (path, anchor)


def test_every_page_is_in_the_menu_of_the_site():
    menu = yaml.safe_load((ROOT / "mkdocs.yml").read_text())["nav"]
    listed = re.findall(r"[\w/-]+\.md", str(menu))
    assert sorted(DOCS / path for path in listed) == MANUAL


def test_every_public_name_is_in_the_api_reference_once():
    reference = "".join(page.read_text() for page in (DOCS / "reference/api").glob("*.md"))
    documented = re.findall(r"^::: imbal_spark\.(?:ml\.)?(\w+)$", reference, re.MULTILINE)
    public = {name for name in [*im.__all__, *imbal_spark.ml.__all__] if not name.startswith("_")}
    assert sorted(documented) == sorted(public)


def is_close(printed, shown):
    decimals = len(shown.partition(".")[2])
    expected = pytest.approx(
        float(shown.replace(",", "")), rel=RELATIVE_TOLERANCE, abs=LAST_DIGIT_TOLERANCE * 10**-decimals
    )
    return float(printed.replace(",", "")) == expected


def words(text):
    """The words without the figures, and without the rules of a table, whose length follows the figures."""
    return re.sub(r"-{2,}", "", FIGURE.sub(" # ", text)).split()


def matches(printed, example):
    if not example.is_approximate:
        return printed.split() == example.output.split()
    if words(printed) != words(example.output):
        return False
    return all(map(is_close, FIGURE.findall(printed), FIGURE.findall(example.output)))


@pytest.mark.parametrize(
    ("printed", "is_approximate", "expected"),
    [
        ("recall  0.80 of 1,200", False, True),
        ("recall 0.81 of 1,200", False, False),
        ("recall 0.76 of 990", True, True),
        ("recall 0.40 of 1,200", True, False),
        ("precision 0.80 of 1,200", True, False),
    ],
)
def test_only_approximate_figures_may_differ_from_the_page(printed, is_approximate, expected):
    example = Example("python", "", "recall 0.80 of 1,200\n", is_approximate)
    assert matches(printed, example) == expected


def check_output(page, example, printed):
    """Compare what an example printed with the page, or write it there when the pages are being renewed."""
    if example.output is None:
        return
    if not RENEW:
        assert matches(printed, example), f"{example.code}\nprints\n\n{printed}\nbut the page shows\n\n{example.output}"
        return
    text = page.read_text()
    found = next(found for found in EXAMPLE.finditer(text) if found["code"] == example.code)
    output = "".join(f"{textwrap.fill(line, OUTPUT_WIDTH)}\n" for line in printed.rstrip().splitlines())
    page.write_text(text[: found.start("output")] + output + text[found.end("output") :])


def check_pictures(page, folder):
    """A page's SVG pictures in images/ are the files that its examples write. Others need data that tests lack."""
    shown = [page.parent / path for path, _ in LINK.findall(prose(page)) if re.search(r"images/.*\.svg$", path)]
    for picture in shown:
        assert (folder / picture.name).read_text(encoding="utf-8").startswith("<svg")
        if RENEW:
            shutil.copy(folder / picture.name, picture)


def shell_environment(folder):
    """The environment of a user who has activated this Python, without the settings of the tests' Spark session."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SPARK_", "PYSPARK_"))}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment["DIST"] = str(folder / "dist")
    return environment


def run_commands(code, folder):
    """Run each line. A job runs in this process, which saves starting Spark, and anything else runs in the checkout."""
    stand_ins = {
        "spark://host:7077": "local[2]",
        "hdfs://": str(folder),
        "scripts/test.sh": "scripts/test.sh --collect-only -p no:cacheprovider",  # or it would run this test again
    }
    for shown, stand_in in stand_ins.items():
        code = code.replace(shown, stand_in)
    for line in code.replace("\\\n", "").splitlines():
        if line.startswith("imbal-spark "):
            assert main(shlex.split(line, comments=True)[1:]) is None
        else:
            subprocess.run(["bash", "-c", line], cwd=ROOT, env=shell_environment(folder), check=True)


def run_example(example, names, folder):
    """Run an example as if `folder` were the working folder of both Python and Spark, and return what it prints."""
    # The JVM is already running, and resolves a relative path against the folder in which it started.
    code = RELATIVE_PATH.sub(f"{folder}/", example.code)
    with redirect_stdout(io.StringIO()) as printed:
        if example.language == "python":
            exec(code, names)
        else:
            run_commands(code, folder)
    return printed.getvalue().replace(f"{folder}/", "")


@pytest.fixture(scope="module")
def payments(spark):
    rows = im.make_classification(spark, 2000, n_features=3, weights=[0.9], class_sep=2)
    columns = ["x0", "x1", "round(abs(x2) * 30, 2) AS amount", "timestamp(id) AS paid_at", "label AS fraud"]
    return rows.selectExpr(*columns).toPandas()


@pytest.fixture
def folder(spark, payments, tmp_path, monkeypatch):
    """The working folder of a page, with the input files that commands name."""
    (tmp_path / "data").mkdir()
    for name in ("payments.parquet", "new.parquet", "data/payments"):
        payments.to_parquet(tmp_path / name, coerce_timestamps="us")
    payments.to_csv(tmp_path / "payments.csv", index=False)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    spark.sql("DROP TABLE IF EXISTS balanced")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in MANUAL if read_examples(page)], ids=page_name)
def test_a_page_runs_and_prints_what_it_shows(page, spark, folder):
    names = {"spark": spark}
    for example in read_examples(page):
        check_output(page, example, run_example(example, names, folder))
    check_pictures(page, folder)


@pytest.mark.slow
def test_the_python_of_the_readme_runs_as_pasted_into_a_fresh_interpreter(tmp_path):
    [example] = [example for example in read_examples(README) if example.language == "python"]
    environment = shell_environment(tmp_path)
    finished = subprocess.run(
        [sys.executable, "-i"], input=example.code, cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "Traceback" not in finished.stderr, finished.stderr
    check_output(README, example, finished.stdout)


@pytest.mark.slow
def test_the_commands_of_the_readme_run(folder):
    for example in read_examples(README):
        if example.language == "bash":
            run_example(example, {}, folder)
    assert (folder / "out/fraud/report.html").exists()
    assert (folder / "out/scored").exists()
