"""Blocks of rows that stay where they are, for algorithms that make many passes over the same rows.

A pool holds its rows in blocks. A block is any Python object that the algorithm chooses, such as a few arrays together
with the state that it keeps for each row. The algorithm never gets the blocks. It sends functions to them, and gets
small results back::

    pool = MemoryPool([np.array([1.0, 2.0]), np.array([6.0])])
    mean = pool.reduce(np.sum, operator.add) / sum(pool.gather(len))
    pool.update(lambda block: block - mean)

An algorithm that is written against `Pool` runs unchanged on a `MemoryPool`, in one process, and on a
`spark_pool.SparkPool`, whose blocks stay on the executors. For both to give the same result, it keeps these rules:

- Its result does not depend on how the rows are cut into blocks, or on the order of the blocks.
- Its functions can be pickled, and give the same result if they are run again, as they are when Spark retries a task.
- A function may be run later than the call that passed it, so the values that it captures must not change afterwards.
- Only `update` changes a block. What other functions do to one may be lost.

Array code: no Spark.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

BlockT = TypeVar("BlockT")
ResultT = TypeVar("ResultT")
FinalT = TypeVar("FinalT")


class Pool(Protocol[BlockT]):
    """Rows in blocks, wherever those are kept."""

    def update(self, change: Callable[[BlockT], BlockT]) -> None:
        """Replace each block by `change(block)`."""

    def gather(self, summarize: Callable[[BlockT], ResultT]) -> list[ResultT]:
        """Return `summarize(block)` for each block. The caller holds all the results at once, so they must be small."""

    def gather_in_task(
        self, summarize: Callable[[BlockT], ResultT], finish: Callable[[list[ResultT]], FinalT]
    ) -> FinalT:
        """Return `finish` of what `gather` would give. One task holds those results, and the caller never does."""

    def reduce(self, summarize: Callable[[BlockT], ResultT], merge: Callable[[ResultT, ResultT], ResultT]) -> ResultT:
        """Merge `summarize(block)` of all blocks into one result, in any order. There must be at least one block."""


@dataclass
class MemoryPool(Generic[BlockT]):
    """A `Pool` whose blocks are a list in this process: on the driver, or inside one task."""

    blocks: list[BlockT]

    def update(self, change: Callable[[BlockT], BlockT]) -> None:
        self.blocks = [change(block) for block in self.blocks]

    def gather(self, summarize: Callable[[BlockT], ResultT]) -> list[ResultT]:
        return [summarize(block) for block in self.blocks]

    def gather_in_task(
        self, summarize: Callable[[BlockT], ResultT], finish: Callable[[list[ResultT]], FinalT]
    ) -> FinalT:
        return finish(self.gather(summarize))

    def reduce(self, summarize: Callable[[BlockT], ResultT], merge: Callable[[ResultT, ResultT], ResultT]) -> ResultT:
        return functools.reduce(merge, map(summarize, self.blocks))
