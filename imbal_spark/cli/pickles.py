"""The consent that a job needs to save or load a pickle."""

from dataclasses import dataclass

from imbal_spark._utils.params import FLAG, Params, param


@dataclass(frozen=True, kw_only=True)
class PickleSettings(Params):
    """The setting of a job that saves or loads a model."""

    allow_pickle: bool = param(False, FLAG, "allow a model whose members are pickled; loading one can run any code")
