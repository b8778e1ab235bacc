"""A griffe extension, with which MkDocs shows the public API as Python sees it.

mkdocstrings reads the source without running it. But `@public_api` completes a docstring at import time, and a
dataclass gets its signature then too. So this extension imports each public name, and copies both over.
"""

import inspect
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import griffe

PUBLIC_MODULES = ("imbal_spark", "imbal_spark.ml")

USER_SECTION = re.compile(r"^(Parameters|Returns|Examples)\n-{3,}$", re.MULTILINE)
"""A method for users has one of these sections. Those that only other modules of the package call have none."""


class RuntimeDocstrings(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        sys.path.insert(0, str(Path(pkg.filepath).parents[1]))  # this checkout, even if another one is installed
        for module_name in PUBLIC_MODULES:
            module = import_module(module_name)
            for name in module.__all__:
                value = getattr(module, name)
                if not callable(value):
                    continue
                documented = pkg.modules_collection[f"{module_name}.{name}"].final_target
                copy_docstring(value, documented)
                if inspect.isclass(value):
                    copy_signature(value, documented)
                    choose_members(value, documented)


def copy_docstring(value: Any, documented: griffe.Object) -> None:
    text = inspect.getdoc(value)
    if text:
        documented.docstring = griffe.Docstring(text, parent=documented, parser="numpy")


def copy_signature(cls: type, documented: griffe.Class) -> None:
    """Give the class a constructor with the real defaults, where the source has calls of `param`."""
    parameters = griffe.Parameters()
    for parameter in inspect.signature(cls.__init__).parameters.values():
        kind = griffe.ParameterKind[parameter.kind.name.lower()]
        default = None if parameter.default is parameter.empty else repr(parameter.default)
        parameters.add(griffe.Parameter(parameter.name, kind=kind, default=default))
    documented.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def choose_members(cls: type, documented: griffe.Class) -> None:
    """Show the properties, and the methods that are written for users. The class's docstring describes its fields."""
    for name, member in documented.all_members.items():
        target = member.final_target if member.is_alias else member
        if name.startswith("_"):
            target.public = False
        elif target.is_function:
            method = getattr(cls, name)
            target.public = bool(USER_SECTION.search(inspect.getdoc(method) or ""))
            copy_docstring(method, target)
        else:
            target.public = "property" in target.labels
