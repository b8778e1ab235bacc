"""What every public class and function gets: its parameters in its docstring, and our own error for a wrong call."""

import dataclasses
import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from imbal_spark._utils.params import Params
from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import ParameterError

C = TypeVar("C", bound=Callable[..., Any])

_SECTION_TITLE = re.compile(r"^([A-Z][A-Za-z ]+)\n-{3,}$", re.MULTILINE)
_MODULE_PREFIX = re.compile(r"\b(?:\w+\.)+(?=\w)")

_DOCSTRING_WIDTH = 110
"""`help` indents a docstring, and the result should still fit the 120 columns of this package's source."""


class _WrongCallError(ParameterError, TypeError):
    """It is a TypeError too, which is what Python raises for a wrong call."""


def public_api(*declarations: type[Params]) -> Callable[[C], C]:
    """Decorate a public class, function or method.

    A call with a mistyped, missing or surplus argument raises a `ParameterError` that names the remedy. Each parameter
    that one of `declarations` declares is added to the docstring's "Parameters" section, unless it is there already. A
    `Params` class is its own declaration. Put this decorator above `@dataclass`.
    """

    def decorate(target: Any) -> Any:
        is_class = isinstance(target, type)
        function = target.__init__ if is_class else target
        sources = [target] if is_class and issubclass(target, Params) else declarations
        checked = _checking_arguments(function, target.__name__)
        docstring = _with_parameters(inspect.cleandoc(target.__doc__ or ""), inspect.signature(function), sources)
        if is_class:
            target.__init__ = checked
        decorated = target if is_class else checked
        decorated.__doc__ = docstring
        return decorated

    return decorate


def _checking_arguments(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise _WrongCallError(_explain_wrong_call(name, signature, kwargs, error)) from None
        return function(*args, **kwargs)

    return checked


def _explain_wrong_call(name: str, signature: inspect.Signature, kwargs: Mapping[str, Any], error: TypeError) -> str:
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    names = [each.name for each in parameters]
    unknown = [keyword for keyword in kwargs if keyword not in names]
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    if unknown and names and not takes_any:
        return f"{name} has no parameter {quote(unknown[0])}. {did_you_mean(unknown[0], names)}"
    shown = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY]
    if len(shown) < len(names):
        shown.append("name=value, ...")
    return f"Wrong call of {name}: {error}. Call it as {name}({', '.join(shown)})."


def _with_parameters(docstring: str, signature: inspect.Signature, declarations: Sequence[type[Params]]) -> str:
    """The docstring with an entry for each declared parameter. NumPy's style has "Parameters" as the first section."""
    fields = {field.name: field for declaration in declarations for field in dataclasses.fields(declaration)}
    entries = [
        _describe(parameter, fields[name])
        for name, parameter in signature.parameters.items()
        if name in fields and not re.search(rf"^{name} :", docstring, re.MULTILINE)
    ]
    if not entries:
        return docstring
    sections = {found[1]: found.start() for found in _SECTION_TITLE.finditer(docstring)}
    end = min((start for title, start in sections.items() if title != "Parameters"), default=len(docstring))
    heading = "\n" if "Parameters" in sections else "\n\nParameters\n----------\n"
    return f"{docstring[:end].rstrip()}{heading}{''.join(entries)}\n{docstring[end:]}".rstrip()


def _describe(parameter: inspect.Parameter, field: dataclasses.Field[Any]) -> str:
    type_name = _MODULE_PREFIX.sub("", inspect.formatannotation(field.type))
    help_text = field.metadata["help"]
    paragraph = f"{help_text[0].upper()}{help_text[1:]}. {field.metadata['details']}".strip()
    lines = textwrap.fill(paragraph, _DOCSTRING_WIDTH, initial_indent="    ", subsequent_indent="    ")
    return f"{parameter.name} : {type_name}, default={parameter.default!r}\n{lines}\n"
