"""Row keys in NumPy, equal bit for bit to those that `row_keys` makes in Spark.

With them, the driver and a histogram pass can make the keys of identical rows from one hash and a count, without having
Spark shuffle the rows to number them.

Array code: no Spark.
"""

import numpy as np
from numpy.typing import NDArray

from imbal_spark._utils.arrays import Ints

_Words = NDArray[np.uint64]

# The five primes of the XXH64 specification.
_PRIME_1 = np.uint64(0x9E3779B185EBCA87)
_PRIME_2 = np.uint64(0xC2B2AE3D27D4EB4F)
_PRIME_3 = np.uint64(0x165667B19E3779F9)
_PRIME_4 = np.uint64(0x85EBCA77C2B2AE63)
_PRIME_5 = np.uint64(0x27D4EB2F165667C5)

_SPARK_SEED = 42
"""The seed with which Spark's `xxhash64` starts."""

_BYTES_IN_A_LONG = np.uint64(8)
"""XXH64 mixes the length of its input into the hash."""


def compute_row_keys(hashes: Ints, copy_numbers: Ints, salt: int) -> Ints:
    """Spark's `shiftrightunsigned(xxhash64(hash, copy_number, salt), 1)` for each row."""
    state = np.array([_SPARK_SEED], np.uint64)
    # Spark hashes its arguments one by one, each with the hash so far as the seed.
    for argument in (hashes, copy_numbers, np.array([salt], np.int64)):
        state = _hash_long(argument.view(np.uint64), seed=state)
    return (state >> np.uint64(1)).view(np.int64)


def _hash_long(values: _Words, seed: _Words) -> _Words:
    """XXH64 of an input of eight bytes. The rotations and shifts are those of its specification."""
    state = seed + _PRIME_5 + _BYTES_IN_A_LONG
    state = state ^ (_rotate_left(values * _PRIME_2, 31) * _PRIME_1)
    state = _rotate_left(state, 27) * _PRIME_1 + _PRIME_4
    state = (state ^ (state >> np.uint64(33))) * _PRIME_2
    state = (state ^ (state >> np.uint64(29))) * _PRIME_3
    return state ^ (state >> np.uint64(32))


def _rotate_left(values: _Words, bits: int) -> _Words:
    return (values << np.uint64(bits)) | (values >> np.uint64(64 - bits))
