"""A job's settings: from a YAML file, then flags, then `--set`, each overriding the one before."""

import argparse
import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from imbal_spark._utils.params import FLAG, JobValues, Params, ParamType, as_flag
from imbal_spark._utils.text import did_you_mean, quote, quote_all
from imbal_spark.errors import ParameterError

_UNSET = ("", "null")


def declared(classes: Sequence[type[Params]]) -> dict[str, dataclasses.Field[Any]]:
    """The settings that text can give. Of several with one name, the first counts."""
    fields = _fields(classes)
    return {field.name: field for field in fields} | {field.name: field for field in reversed(fields)}


def _fields(classes: Sequence[type[Params]]) -> list[dataclasses.Field[Any]]:
    return [field for each in classes for field in dataclasses.fields(each) if field.metadata["type"].parse]


def add_arguments(parser: argparse.ArgumentParser, classes: Sequence[type[Params]]) -> None:
    parser.add_argument("--config", metavar="FILE", help="a YAML file of settings, which flags override")
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="any setting of that file")
    for name, field in declared(classes).items():
        text = field.metadata["help"].replace("%", "%%")
        if field.metadata["type"].expects == FLAG.expects:
            parser.add_argument(as_flag(name), nargs="?", const="true", metavar="BOOL", help=text)
        else:
            varies = len({str(declared([each]).get(name, field).default) for each in classes}) > 1
            shown = ",".join(field.default) if isinstance(field.default, tuple) else field.default
            default = "" if field.default in (None, ()) or varies else f" (default: {shown})"
            parser.add_argument(as_flag(name), metavar=name.rpartition("_")[2].upper(), help=text + default)


def read_values(arguments: argparse.Namespace, classes: Sequence[type[Params]]) -> JobValues:
    """The settings that were given, each checked by itself."""
    fields = declared(classes)
    texts = _read_file(arguments.config) if arguments.config else {}
    texts |= {name: text for name, text in vars(arguments).items() if name in fields and text is not None}
    for pair in arguments.set:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ParameterError(f"--set takes KEY=VALUE, not {quote(pair)}. For example: --set random_state=1")
        texts[key.strip().replace("-", "_")] = text
    for key in sorted(texts.keys() - fields.keys()):
        raise ParameterError(f"This job has no setting {quote(key)}. {did_you_mean(key, list(fields))}")
    kinds = {key: [field.metadata["type"] for field in _fields(classes) if field.name == key] for key in texts}
    return {key: _read(key, kinds[key], text) for key, text in texts.items() if text not in _UNSET}


def check_settings(
    chosen: Sequence[str],
    values: JobValues,
    methods: Mapping[str, Sequence[type[Params]]],
    own: Sequence[type[Params]] = (),
) -> None:
    """Refuse a setting that only other methods take."""
    takers = {name: declared(classes) for name, classes in methods.items()}
    for setting in sorted(values.keys() - declared(own).keys()):
        others = [name for name, taken in takers.items() if setting in taken]
        if others and not set(others) & set(chosen):
            subject = f"The method {chosen[0]} has" if len(chosen) == 1 else "These methods have"
            raise ParameterError(f"{subject} no setting {setting}. Leave it out, or use {quote_all(others)}.")


def _read(name: str, kinds: Sequence[ParamType], text: Any) -> Any:
    """By the first kind that takes it, as methods may differ in what a setting takes."""
    forms = [text]
    if isinstance(text, str) and text[0] in "[{":
        with suppress(yaml.YAMLError):  # a path or a column name may begin with a bracket too
            forms.insert(0, _load(text))
    for form, kind in product(forms, kinds):
        with suppress(ParameterError):
            return kind.read(name, form)
    return kinds[0].read(name, text)


def _load(text: str | bytes) -> Any:
    # Every scalar stays text until its setting reads it: YAML's own typing takes the label "no" for false.
    return yaml.load(text, Loader=yaml.BaseLoader)


def _read_file(path: str) -> JobValues:
    try:
        settings = _load(Path(path).read_bytes()) or {}
    except OSError as error:
        raise ParameterError(f"Cannot read the config file {path}: {error.strerror}. Check --config.") from error
    except yaml.YAMLError as error:
        raise ParameterError(f"The config file {path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise ParameterError(f'The config file {path} must hold lines of the form "key: value".')
    return {key.replace("-", "_"): value for key, value in settings.items() if value != "~"}
