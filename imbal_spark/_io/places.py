"""What a job needs of the places that it reads and writes, be they paths or tables."""

from abc import ABC, abstractmethod

TABLE = "table:"

TRANSACTIONAL_FORMATS = ("delta", "iceberg")
"""These replace their own rows in one transaction, and keep their history."""


class Places(ABC):
    @abstractmethod
    def resolve(self, path: str) -> str:
        """The one spelling of a place: absolute, and without links."""

    @abstractmethod
    def matches(self, pattern: str) -> list[str]:
        """The place of this very name, or else those that its wildcards match. They are names, never patterns."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def holdings(self, path: str) -> list[str]:
        """Other paths at which its data lies."""

    @abstractmethod
    def own_format(self, path: str) -> str | None:
        """The format that the place itself records."""
