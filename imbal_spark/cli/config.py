"""A job's settings: from a YAML file, then flags, then `--set`, each overriding the one before.

A job lists the `Params` classes that declare its settings. Several of them may declare the same name, as many samplers
have a `sampling_strategy`. The first declaration then gives the help text, and any of them may accept the value.
"""

import argparse
import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from imbal_spark._utils.params import FLAG, JobValues, Params, ParamType, as_flag
from imbal_spark._utils.text import did_you_mean, quote, quote_all
from imbal_spark.errors import ParameterError

_UNSET = ("", "null")
"""A setting with one of these values keeps its default, even if an earlier source gave it another value."""

Declarations = list[dataclasses.Field[Any]]


def declarations_by_name(classes: Sequence[type[Params]]) -> dict[str, Declarations]:
    """Return the fields that declare each setting. Settings that only Python can give are left out."""
    by_name: dict[str, Declarations] = {}
    for params_class in classes:
        for field in dataclasses.fields(params_class):
            if field.metadata["type"].parse:
                by_name.setdefault(field.name, []).append(field)
    return by_name


def add_arguments(parser: argparse.ArgumentParser, classes: Sequence[type[Params]]) -> None:
    """Add `--config`, `--set`, and a flag for each setting of `classes`."""
    parser.add_argument("--config", metavar="FILE", help="a YAML file of settings, which flags override")
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="any setting of that file")
    for name, declarations in declarations_by_name(classes).items():
        metadata = declarations[0].metadata
        help_text = metadata["help"].replace("%", "%%")  # argparse formats a help text with the % operator.
        if metadata["type"].expects == FLAG.expects:
            parser.add_argument(as_flag(name), nargs="?", const="true", metavar="BOOL", help=help_text)
        else:
            last_word = name.rpartition("_")[2]
            help_text += _describe_default(declarations)
            parser.add_argument(as_flag(name), metavar=last_word.upper(), help=help_text)


def _describe_default(declarations: Declarations) -> str:
    """Return the end of a help text. It is empty if there is no default, or if the default depends on the method."""
    default = declarations[0].default
    depends_on_method = any(str(field.default) != str(default) for field in declarations)
    if default in (None, ()) or depends_on_method:
        return ""
    shown = ",".join(default) if isinstance(default, tuple) else default
    return f" (default: {shown})"


def read_values(arguments: argparse.Namespace, classes: Sequence[type[Params]]) -> JobValues:
    """Return the settings that were given, each parsed and checked by itself."""
    declarations = declarations_by_name(classes)
    texts = _read_config_file(arguments.config) if arguments.config else {}
    texts |= {name: text for name, text in vars(arguments).items() if name in declarations and text is not None}
    texts |= dict(_split_assignment(assignment) for assignment in arguments.set)

    unknown = sorted(texts.keys() - declarations.keys())
    if unknown:
        hint = did_you_mean(unknown[0], list(declarations))
        raise ParameterError(f"This job has no setting {quote(unknown[0])}. {hint}")
    return {name: _parse_value(name, text, declarations[name]) for name, text in texts.items() if text not in _UNSET}


def refuse_unused_settings(
    values: JobValues,
    chosen_methods: Sequence[str],
    params_by_method: Mapping[str, Sequence[type[Params]]],
    job_params: Sequence[type[Params]] = (),
) -> None:
    """Refuse a setting that only methods which were not chosen take, since it would silently do nothing.

    The settings of `job_params` are used whatever the method is.
    """
    settings_by_method = {method: declarations_by_name(classes) for method, classes in params_by_method.items()}
    for setting in sorted(values.keys() - declarations_by_name(job_params).keys()):
        methods_with_setting = [method for method, settings in settings_by_method.items() if setting in settings]
        if methods_with_setting and set(methods_with_setting).isdisjoint(chosen_methods):
            subject = f"The method {chosen_methods[0]} has" if len(chosen_methods) == 1 else "These methods have"
            raise ParameterError(
                f"{subject} no setting {setting}. Leave it out, or use {quote_all(methods_with_setting)}."
            )


def _split_assignment(assignment: str) -> tuple[str, str]:
    """Return the name and the text of one `--set KEY=VALUE`."""
    key, equals_sign, text = assignment.partition("=")
    if not equals_sign:
        raise ParameterError(f"--set takes KEY=VALUE, not {quote(assignment)}. For example: --set random_state=1")
    return key.strip().replace("-", "_"), text


def _parse_value(name: str, text: Any, declarations: Declarations) -> Any:
    """Read a value by the first declaration that accepts it. If none does, the first one's error is raised."""
    param_types: list[ParamType] = [field.metadata["type"] for field in declarations]
    readings = [text]
    if isinstance(text, str) and text.startswith(("[", "{")):
        # This is probably a list or a dict, but a path or a column name may begin with a bracket too.
        with suppress(yaml.YAMLError):
            readings.insert(0, _load_yaml(text))
    for reading in readings:
        for param_type in param_types:
            with suppress(ParameterError):
                return param_type.read(name, reading)
    return param_types[0].read(name, text)


def _load_yaml(text: str | bytes) -> Any:
    """Every scalar stays text until its setting reads it, because YAML's own typing takes the label "no" for false."""
    return yaml.load(text, Loader=yaml.BaseLoader)


def _read_config_file(path: str) -> JobValues:
    try:
        settings = _load_yaml(Path(path).read_bytes()) or {}
    except OSError as error:
        raise ParameterError(f"Cannot read the config file {path}: {error.strerror}. Check --config.") from error
    except yaml.YAMLError as error:
        on_one_line = " ".join(str(error).split())
        raise ParameterError(f"The config file {path} is not valid YAML: {on_one_line}") from error
    if not isinstance(settings, dict):
        raise ParameterError(f'The config file {path} must hold lines of the form "key: value".')
    # A tilde is YAML's short form of null.
    return {key.replace("-", "_"): value for key, value in settings.items() if value != "~"}
