"""Feature columns in memory, and how each kind makes a value between two rows or around one.

Array code: no Spark.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from imbal_spark._utils.arrays import Bools, Floats, Ints, expand_runs

_ROWS_AT_ONCE = 1 << 12

Jitter = Callable[[Ints, Ints], Floats]
"""The noise for values, given the new row and the position of each."""


@dataclass(frozen=True)
class Parents:
    """A new row lies at the share `u` of the way from `base` to `neighbour`, one of the base row's `candidates`."""

    base: Ints
    neighbour: Ints
    u: Floats
    candidates: Ints
    """By row of the columns, nearest first."""


@dataclass(frozen=True)
class Numbers:
    """One number a row, or an array of them. NaN is missing."""

    values: Floats
    whole: bool

    def copied(self, base: Ints) -> list[Any]:
        return [self.values[base]]

    def between(self, parents: Parents) -> list[Any]:
        base = self.values.take(parents.base, axis=0)
        made = self.values.take(parents.neighbour, axis=0)
        made -= base
        made *= parents.u if made.ndim == 1 else parents.u[:, None]
        made += base
        np.copyto(made, base, where=np.isnan(made))
        if self.whole:
            np.rint(made, out=made)
        return [made if made.ndim == 1 else list(made)]

    def around(self, base: Ints, jitter: Jitter, limits: tuple[float, float]) -> list[Any]:
        made = self.values.take(base, axis=0)
        made += jitter(*np.divmod(np.arange(made.size), made.size // len(base) or 1)).reshape(made.shape)
        made = np.clip(np.rint(made) if self.whole else made, *limits)
        return [made if made.ndim == 1 else list(made)]


@dataclass(frozen=True)
class Vectors:
    """An ML vector a row. A new vector is sparse if its base row's is."""

    values: sparse.csr_matrix
    is_sparse: Bools
    is_null: Bools
    fixed_slots: Ints | None = None
    """The indices at which a new vector keeps its base row's value."""

    def copied(self, base: Ints) -> list[Any]:
        return self._as_vectors(self.values[base], base)

    def between(self, parents: Parents) -> list[Any]:
        """The vectors' indices, which are None for a dense one, and their values."""
        base = self.values[parents.base]
        step = self.values[parents.neighbour] - base
        step.data = np.nan_to_num(step.data)
        step.data *= np.repeat(parents.u * ~self.is_null[parents.neighbour], np.diff(step.indptr))
        return self._as_vectors(base + self._movable(step), parents.base)

    def around(self, base: Ints, jitter: Jitter, limits: tuple[float, float]) -> list[Any]:
        """Only the stored values of a sparse vector move."""
        rows, is_dense = self.values[base], ~self.is_sparse[base] & ~self.is_null[base]
        row, position = expand_runs(np.where(is_dense, rows.shape[1], np.diff(rows.indptr)))
        position[~is_dense[row]] = rows[~is_dense].indices
        noise = sparse.csr_matrix((jitter(row, position), (row, position)), rows.shape)
        return self._as_vectors(rows + self._movable(noise), base)

    def _movable(self, step: sparse.csr_matrix) -> sparse.csr_matrix:
        if self.fixed_slots is not None:
            step.data[np.isin(step.indices, self.fixed_slots)] = 0
        return step

    def _as_vectors(self, made: sparse.csr_matrix, base: Ints) -> list[Any]:
        made.sort_indices()
        indices: list[Any] = np.split(made.indices.astype(np.int32), made.indptr[1:-1])
        values: list[Any] = np.split(made.data, made.indptr[1:-1])
        dense = np.flatnonzero(~self.is_sparse[base] & ~self.is_null[base])
        for row, full in zip(dense, made[dense].toarray(), strict=True):
            indices[row], values[row] = None, full
        for row in np.flatnonzero(self.is_null[base]):
            indices[row] = values[row] = None
        return [indices, values]


@dataclass(frozen=True)
class Categories:
    """A category a row: `codes` index `names`, whose last entry is None for the code -1."""

    codes: Ints
    names: NDArray[np.object_]

    def copied(self, base: Ints) -> list[Any]:
        return [self.names[self.codes[base]]]

    def identities(self) -> Ints:
        """A number for each row's category that is the same in every batch."""
        digests = b"".join(hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in self.names)
        return (np.frombuffer(digests, "<i8") >> 11)[self.codes]

    def between(self, parents: Parents) -> list[Any]:
        """The commonest category among the base row's neighbours; of several, the nearest row's."""
        bases, back = np.unique(parents.base, return_inverse=True)
        winners = np.empty(len(bases), np.int64)
        for start in range(0, len(bases), _ROWS_AT_ONCE):
            seen = self.codes[parents.candidates[bases[start : start + _ROWS_AT_ONCE]]]
            votes = (seen[:, :, None] == seen[:, None, :]).sum(axis=2) * (seen >= 0)
            winners[start : start + len(seen)] = seen[np.arange(len(seen)), votes.argmax(axis=1)]
        own = self.codes[parents.base]
        return [self.names[np.where((own < 0) | (self.codes[parents.neighbour] < 0), own, winners[back])]]

    def around(self, base: Ints, jitter: Jitter, limits: tuple[float, float]) -> list[Any]:
        return self.copied(base)


FeatureColumn = Numbers | Vectors | Categories
