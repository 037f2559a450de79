"""Array types, and a hash of arrays and settings that is the same in every process."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def fingerprint(*parts: object) -> str:
    """A hexadecimal hash of numeric arrays and of values that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype.str}{part.shape}".encode())
            digest.update(part.tobytes())
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
        digest.update(b"\0")
    return digest.hexdigest()


def generator(*parts: object) -> np.random.Generator:
    """A random generator that depends on `parts` alone, so that the order of work changes no result."""
    return np.random.default_rng(int(fingerprint(*parts), 16))
