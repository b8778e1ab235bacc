import ast
import subprocess
import sys
from pathlib import Path

import imbal_spark as im

PACKAGE = Path(im.__file__).parent
LAYERS = ["__main__", "cli", "ml", "mlflow", "workflows", "report", "models", "samplers", "metrics", "counts", "split"]
LAYERS += ["datasets", "_learning", "_synthesis", "_neighbors", "_features", "_selection", "_io", "_labels", "_spark"]
LAYERS += ["_utils", "errors"]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_every_public_name_loads():
    assert set(im._MODULES) <= set(im.__all__)
    assert all(getattr(im, name).__name__ == name for name in im.__all__)


def test_imports_point_down_the_layers():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("imbal_spark.") and layer != "__init__":
                assert LAYERS.index(node.module.split(".")[1]) >= LAYERS.index(layer), f"{path} imports {node.module}"


def test_array_modules_and_help_load_nothing_heavy():
    """A module says that it is array code by a line of its docstring."""
    paths = [path for path in PACKAGE.rglob("*.py") if "Array code: no Spark." in path.read_text()]
    modules = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in paths]
    imports = ", ".join(["sys", "imbal_spark.cli.main", *modules])
    done = python(f"import {imports}; print({{'pyspark', 'pandas', 'sklearn'}} & set(sys.modules))")
    assert done.stdout.strip() == "set()", done.stderr


def test_a_missing_pyspark_is_explained():
    done = python("import sys; sys.modules['pyspark'] = None; from imbal_spark.cli.main import main; main(['demo'])")
    assert done.returncode == 1
    assert done.stderr.startswith('error: pyspark is not installed. Install this package with its "spark" extra')
