"""A trial's curve as the store keeps it: a line of JSON with the columns' names, then numbers."""

import json
from collections.abc import Mapping

import numpy as np

Curve = Mapping[str, np.ndarray]


def pack_curve(curve: Curve) -> bytes:
    return json.dumps(list(curve)).encode() + b"\n" + np.array([*curve.values()], "<f8").tobytes()


def unpack_curve(content: bytes) -> Curve:
    header, _, numbers = content.partition(b"\n")
    names = json.loads(header)
    return dict(zip(names, np.frombuffer(numbers, "<f8").reshape(len(names), -1), strict=True))
