"""The activation functions and their derivatives, on blocks of shape (units, width)."""

from math import log
from typing import Any, get_args

from evoann.compute.compiling import inlined, routine
from evoann.compute.memory import Floats
from evoann.compute.vector import (
    LANES,
    ROUNDER,
    WIDE,
    Vector,
    at_least,
    at_most,
    binary_exponent,
    filled,
    for_vectors,
    if_above,
    load,
    load_wide,
    magnitude,
    power_of_two,
    store,
)
from evoann.network.names import Output

CODES = {name: code for code, name in enumerate(get_args(Output))}
SIGMOID, TANH, RELU, SOFTSIGN, LINEAR, THRESHOLD, SOFTMAX = CODES.values()

_LN_2 = log(2)
# In float32, 1 + e**-36 rounds to 1, and the square of e**-36 is not yet denormal.
_LARGEST_EXPONENT = 36.0


@inlined
def exp_fraction(x: Vector, scale: float) -> tuple[Vector, Vector]:
    """e**(scale * x) as (numerator, denominator), with a relative error of 5e-7.

    The math library's exp does not vectorise. Returning a fraction lets sigmoid and tanh do one
    division instead of two.
    """
    limit = _LARGEST_EXPONENT / abs(scale)
    x = at_most(at_least(x, -limit), limit)
    rounded = x * (scale / _LN_2) + ROUNDER
    # e**x = 2**n * e**r, and e**r = (r*r + a*r + b) / (r*r - a*r + b) for |r| < ln(2) / 2.
    r = (rounded - ROUNDER) * (-_LN_2 / scale) + x
    even = r * r + 12.0301154 / (scale * scale)
    odd = r * (6.0150201 / scale)
    return (even + odd) * power_of_two(rounded), even - odd


@inlined
def natural_log(x: Vector) -> Vector:
    """ln(x) for a positive x: ln(2**n * m) = n ln(2) + 2 atanh((m - 1) / (m + 1))."""
    n = binary_exponent(x * 2**0.5)
    m = x * power_of_two(ROUNDER - n)
    s = (m - 1.0) / (m + 1.0)
    q = s * s
    return n * _LN_2 + s * (2.0 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7))))


@routine
def activate(code: int, outputs: Floats, nets: Floats, units: int, width: int) -> None:
    """outputs = f(nets). Up to 24 values past the block's end are overwritten too."""
    size = units * width
    if code == SIGMOID:
        for i in range(0, size, WIDE):
            above, below = exp_fraction(load_wide(nets + i), -1.0)
            store(outputs + i, below / (below + above))
    elif code == TANH:
        for i in range(0, size, WIDE):
            above, below = exp_fraction(load_wide(nets + i), -2.0)
            store(outputs + i, 2.0 * (below / (below + above)) - 1.0)
    elif code == RELU:
        for i in range(0, size, WIDE):
            store(outputs + i, at_least(load_wide(nets + i), 0.0))
    elif code == SOFTMAX:
        for row in range(0, width, LANES):
            _softmax(outputs + row, nets + row, size, width)
    else:
        for i in range(0, size, LANES):
            net = load(nets + i)
            if code == SOFTSIGN:
                net = net / (1.0 + magnitude(net))
            elif code == THRESHOLD:
                net = if_above(net, 0.0, 1.0, at_least(at_most(net, 0.0), 0.0))
            store(outputs + i, net)


@inlined
def _softmax(outputs: Floats, nets: Floats, size: int, width: int) -> None:
    """Softmax for 8 rows. It subtracts each row's maximum from `nets`, as cross-entropy needs."""
    largest, total = load(nets), filled(0.0)
    for i in range(width, size, width):
        largest = at_least(largest, load(nets + i))
    for i in range(0, size, width):
        net = load(nets + i) - largest
        above, below = exp_fraction(net, 1.0)
        store(nets + i, net)
        store(outputs + i, above / below)
        total += above / below
    share = 1.0 / total
    for i in range(0, size, width):
        store(outputs + i, load(outputs + i) * share)


@routine
def differentiate(code: int, deltas: Floats, outputs: Floats, units: int, width: int) -> None:
    """Multiply `deltas` by the activation's derivative, which is computed from `outputs`."""
    size = units * width
    if code == SOFTMAX:
        for row in range(0, width, LANES):
            mean = filled(0.0)
            for i in range(row, size, width):
                mean += load(deltas + i) * load(outputs + i)
            for i in range(row, size, width):
                store(deltas + i, (load(deltas + i) - mean) * load(outputs + i))
    elif code != LINEAR:
        for_vectors(_times_slope, size, (code, deltas, outputs))


@inlined
def _times_slope(read: Any, i: int, arguments: Any) -> None:
    code, deltas, outputs = arguments
    y = read(outputs + i)
    if code == SIGMOID:
        slope = y - y * y
    elif code == TANH:
        slope = 1.0 - y * y
    elif code == RELU:
        slope = if_above(y, 0.0, 1.0, 0.0)
    else:
        slope = (1.0 - magnitude(y)) * (1.0 - magnitude(y))
    store(deltas + i, read(deltas + i) * slope)
