"""Every example in a docstring runs, and every public name has a docstring that teaches."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import imbal_spark as im
import imbal_spark.ml

PACKAGE = Path(im.__file__).parent
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text()
]
PUBLIC = {name: getattr(package, name) for package in (im, imbal_spark.ml) for name in package.__all__}
PUBLIC = {name: value for name, value in PUBLIC.items() if not name.endswith("Error")}


@pytest.fixture(scope="session")
def example_names(spark, stored):
    """What the API reference tells its readers that examples start from."""
    df = im.make_classification(spark, 1000, n_features=4, weights=[0.9])
    return {"im": im, "spark": spark, "df": stored(df)}


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
@pytest.mark.slow
def test_the_examples_give_what_they_show(module, example_names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    names = example_names | {"folder": str(tmp_path)}
    result = doctest.testmod(import_module(module), globs=names, optionflags=flags)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_and_describes_each_parameter(name):
    value = PUBLIC[name]
    docstring = inspect.getdoc(value)
    assert "Examples\n--------\n" in docstring
    is_result = "Attributes\n----------\n" in docstring and "Parameters\n----------\n" not in docstring
    if not is_result:
        for parameter in inspect.signature(value).parameters:
            assert re.search(rf"^\**(\w+, )*{parameter}(, \w+)* :", docstring, re.MULTILINE), parameter
