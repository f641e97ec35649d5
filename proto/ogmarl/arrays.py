"""The array types of the source, and named arrays as the state of things."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def as_array(data: bytes) -> Array:
    """To be saved among other arrays. `bytes` is the inverse."""
    return np.frombuffer(data, np.uint8)


def nested(parts: dict[str, Arrays]) -> Arrays:
    return {f"{prefix}/{key}": value for prefix, arrays in parts.items() for key, value in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `nested`."""
    return {key[len(prefix) + 1 :]: value for key, value in arrays.items() if key.startswith(f"{prefix}/")}
