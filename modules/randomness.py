"""Random streams derived from coordinates, never from a global state.

Twins, resumed runs and different methods therefore see the same draws.
"""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *coordinates: int) -> np.random.Generator:
    key = (zlib.crc32(purpose.encode()), *coordinates)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def derived_seed(seed: int, purpose: str, *coordinates: int) -> int:
    """For libraries that take a number in place of a generator."""
    return int(stream(seed, purpose, *coordinates).integers(2**31))
