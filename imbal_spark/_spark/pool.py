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
- Only `update` and `exchange` change a block. What other functions do to one may be lost.

Array code: no Spark.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

BlockT = TypeVar("BlockT")
ResultT = TypeVar("ResultT")
FinalT = TypeVar("FinalT")


class Message(NamedTuple):
    """An address gets its messages by ascending `turn`, and in any order within a turn."""

    address: int
    turn: int
    content: Any


@dataclass(frozen=True)
class Exchange(Generic[BlockT]):
    """Makes new blocks from the messages that the present ones send. On Spark, each delivery is a shuffle."""

    send: Callable[[BlockT], Iterable[Message]]
    relay: Callable[[Iterator[Message]], Iterable[Message]] | None
    """If given, it turns the messages of each address into those of a second delivery."""
    receive: Callable[[Iterator[Message]], BlockT]
    """Makes a block from the last messages of each address."""
    n_addresses: int
    """About how many there are, which sizes the tasks."""


def by_address(sorted_messages: Iterable[Message]) -> Iterator[Iterator[Message]]:
    """The messages of one address after another. Each stream must be read before the next is."""
    return (messages for _, messages in groupby(sorted_messages, attrgetter("address")))


class Pool(Protocol[BlockT]):
    """Rows in blocks, wherever those are kept."""

    def update(self, change: Callable[[BlockT], BlockT]) -> None:
        """Replace each block by `change(block)`."""

    def exchange(self, exchange: Exchange[BlockT]) -> None:
        """Replace all blocks by those that the exchange makes."""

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

    def exchange(self, exchange: Exchange[BlockT]) -> None:
        inboxes = _deliver(map(exchange.send, self.blocks))
        if exchange.relay:
            inboxes = _deliver(map(exchange.relay, inboxes))
        self.blocks = [exchange.receive(inbox) for inbox in inboxes]

    def gather(self, summarize: Callable[[BlockT], ResultT]) -> list[ResultT]:
        return [summarize(block) for block in self.blocks]

    def gather_in_task(
        self, summarize: Callable[[BlockT], ResultT], finish: Callable[[list[ResultT]], FinalT]
    ) -> FinalT:
        return finish(self.gather(summarize))

    def reduce(self, summarize: Callable[[BlockT], ResultT], merge: Callable[[ResultT, ResultT], ResultT]) -> ResultT:
        return functools.reduce(merge, map(summarize, self.blocks))


def _deliver(outboxes: Iterable[Iterable[Message]]) -> Iterator[Iterator[Message]]:
    messages = [message for outbox in outboxes for message in outbox]
    return by_address(sorted(messages, key=attrgetter("address", "turn")))
