"""Arrays as the bytes of messages."""

import numpy as np

from ogmarl.arrays import Array
from ogmarl.errors import BadPeer


def encode_array(values: Array) -> bytes:
    return np.asarray(values, "<f8").tobytes()


def decode_array(data: bytes, size: int, what: str, finite: bool = True) -> Array:
    """`what` names the array and its sender in a refusal."""
    if len(data) != 8 * size:
        raise BadPeer(f"{what} has the wrong size: {len(data)} bytes, not {8 * size}")
    values = np.frombuffer(data, "<f8")
    if finite and not np.isfinite(values).all():
        raise BadPeer(f"{what} holds NaN or infinity")
    return values
