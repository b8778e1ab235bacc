"""The errors that this package raises. Each message says what is wrong, where, and what to do next."""


class ImbalSparkError(Exception):
    """Base of every error raised here."""


class ParameterError(ImbalSparkError, ValueError):
    """An argument or setting is wrong."""


class DataError(ImbalSparkError, ValueError):
    """The rows do not allow what was asked."""


class UnstableInputError(ImbalSparkError):
    """The input may give other rows each time it is read."""


class StorageError(ImbalSparkError):
    """A path cannot be read, or cannot be written safely."""


class MissingSparkError(ImbalSparkError, ImportError):
    """pyspark or Java is absent, or the executors lack this package or one of its dependencies."""
