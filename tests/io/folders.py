"""Helpers for the tests of output folders."""

import os

from imbal_spark._io.folder_output import FolderOutput

PAGE = '<body><main class="imbal-spark"></main></body>'
REPORT = ["metrics.json", "report.html"]


def make_files(folder, names, modified=0):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(PAGE)
        os.utime(folder / name, (modified, modified))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def replace_report(spark, path, meanwhile=lambda: None):
    output = FolderOutput.claim(spark, str(path), overwrite=True, inputs=[], has_model=True)
    with output.staging() as staged:
        output.write_results(staged, {"new": 1}, PAGE)
        meanwhile()
