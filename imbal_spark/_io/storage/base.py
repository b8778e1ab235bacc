"""What a job needs to know of the places that it reads and writes, be they paths or tables.

The command line imports this module to parse its arguments, so it must not load pyspark.
"""

from abc import ABC, abstractmethod

TABLE_PREFIX = "table:"
"""The prefix that makes a path the name of a catalog table, as in `table:shop.orders`."""


class Storage(ABC):
    """A file system or a catalog. A path is that of a file or a folder, or `table:NAME`."""

    @abstractmethod
    def resolve(self, path: str) -> str:
        """Return the one spelling by which paths can be compared: absolute, and without links."""

    @abstractmethod
    def matches(self, pattern: str) -> list[str]:
        """Return the path of this very name, or else those that its wildcards match. They are never patterns."""

    @abstractmethod
    def exists(self, path: str) -> bool:
        """Return whether anything is stored at this path, which is not taken for a pattern."""

    @abstractmethod
    def data_locations(self, path: str) -> list[str]:
        """Return the other paths at which its data lies, such as the folder of a table."""

    @abstractmethod
    def recorded_format(self, path: str) -> str | None:
        """Return the format that is recorded with the data, by a catalog or a Delta log, if there is one."""
