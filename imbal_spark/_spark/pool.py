"""Rows in blocks, for methods that make many passes.

Array code: no Spark.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Generic, Protocol, TypeVar

T = TypeVar("T")
B = TypeVar("B")


class Pool(Protocol[B]):
    def update(self, change: Callable[[B], B]) -> None:
        """Replace each block."""

    def gather(self, look: Callable[[B], T]) -> list[T]:
        """A small result from each block."""

    def reduce(self, look: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        """One result, merged from those of the blocks in any order."""


@dataclass
class MemoryPool(Generic[B]):
    blocks: list[B]

    def update(self, change: Callable[[B], B]) -> None:
        self.blocks = [change(block) for block in self.blocks]

    def gather(self, look: Callable[[B], T]) -> list[T]:
        return [look(block) for block in self.blocks]

    def reduce(self, look: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, map(look, self.blocks))
