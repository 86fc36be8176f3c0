"""One step of each built-in task, in 32 lanes. A state is a slot of lanes for each quantity.

The equations and constants are those of Gymnasium's tasks, and of Wieland's (1991) double pole.
"""

from math import pi

from evoann.compute.compiling import inlined, routine
from evoann.compute.memory import Floats
from evoann.compute.vector import (
    ROUNDER,
    WIDE,
    Vector,
    at_least,
    at_most,
    filled_wide,
    if_above,
    load_wide,
    magnitude,
    store,
)
from evoann.network.kernels.activations import exp_fraction

CART_POLE, ACROBOT, MOUNTAIN_CAR, CONTINUOUS_CAR, PENDULUM, DOUBLE_POLE, BLIND_POLE = range(7)
SLOTS = 6
"""The most quantities in a state."""
STATE_FLOATS = 4 * SLOTS * WIDE
"""A state, and Runge and Kutta's working copies."""


@inlined
def get(values: Floats, slot: int) -> Vector:
    return load_wide(values + slot * WIDE)


@inlined
def put(values: Floats, slot: int, vector: Vector) -> None:
    store(values + slot * WIDE, vector)


@inlined
def _clip(value: Vector, limit: float) -> Vector:
    return at_most(at_least(value, -limit), limit)


@inlined
def _beyond(value: Vector, limit: float) -> Vector:
    return if_above(magnitude(value), limit, 1.0, 0.0)


@inlined
def _wrapped(angle: Vector) -> Vector:
    return angle - (angle * (0.5 / pi) + ROUNDER - ROUNDER) * (2 * pi)


@inlined
def sin_cos(angle: Vector) -> tuple[Vector, Vector]:
    """By Taylor's series within a quarter turn. Library calls do not vectorise."""
    half_turns = angle * (1 / pi) + ROUNDER - ROUNDER
    x = angle - half_turns * 3.140625 - half_turns * (pi - 3.140625)
    sign = 1.0 - 2.0 * magnitude(half_turns - 2.0 * (half_turns * 0.5 + ROUNDER - ROUNDER))
    q = x * x
    odd = -1 / 6 + q * (1 / 120 + q * (-1 / 5040 + q * (1 / 362880 + q * (-1 / 39916800))))
    even = 1 / 24 + q * (-1 / 720 + q * (1 / 40320 + q * (-1 / 3628800 + q * (1 / 479001600))))
    return sign * (x + x * q * odd), sign * (1.0 + q * (-0.5 + q * even))


@inlined
def _cart_pole(state: Floats, push: Vector) -> tuple[Vector, Vector]:
    x, speed, angle, spin = get(state, 0), get(state, 1), get(state, 2), get(state, 3)
    sin, cos = sin_cos(angle)
    thrust = (10.0 * push + 0.05 * spin * spin * sin) * (1 / 1.1)
    turning = (9.8 * sin - cos * thrust) / (2 / 3 - (0.05 / 1.1) * cos * cos)
    x = x + 0.02 * speed
    put(state, 0, x)
    put(state, 1, speed + 0.02 * (thrust - (0.05 / 1.1) * turning * cos))
    angle = angle + 0.02 * spin
    put(state, 2, angle)
    put(state, 3, spin + 0.02 * turning)
    return filled_wide(1.0), at_least(_beyond(x, 2.4), _beyond(angle, pi / 15))


@inlined
def _car(state: Floats, acceleration: Vector, goal: float) -> Vector:
    place = get(state, 0)
    speed = _clip(get(state, 1) + acceleration - 0.0025 * sin_cos(3.0 * place)[1], 0.07)
    place = at_most(at_least(place + speed, -1.2), 0.6)
    put(state, 0, place)
    speed = if_above(place, -1.2, speed, at_least(speed, 0.0))
    put(state, 1, speed)
    return if_above(goal, place, 0.0, if_above(0.0, speed, 0.0, 1.0))


@inlined
def _pendulum(state: Floats, torque: Vector) -> tuple[Vector, Vector]:
    angle, spin = _wrapped(get(state, 0)), get(state, 1)
    cost = angle * angle + 0.1 * spin * spin + 0.001 * torque * torque
    spin = _clip(spin + 0.05 * (15.0 * sin_cos(angle)[0] + 3.0 * torque), 8.0)
    put(state, 1, spin)
    put(state, 0, angle + 0.05 * spin)
    return 0.0 - cost, filled_wide(0.0)


@inlined
def _acrobot_rates(state: Floats, torque: Vector, rates: Floats) -> None:
    """Sutton and Barto's equations, with both links of unit mass, length and inertia."""
    (sin_1, cos_1), (sin_2, cos_2) = sin_cos(get(state, 0)), sin_cos(get(state, 1))
    spin_1, spin_2 = get(state, 2), get(state, 3)
    d_2, per_d_1 = 1.25 + 0.5 * cos_2, 1.0 / (3.5 + cos_2)
    phi_2 = 4.9 * (sin_1 * cos_2 + cos_1 * sin_2)
    phi_1 = 14.7 * sin_1 + phi_2 - spin_2 * (0.5 * spin_2 + spin_1) * sin_2
    pull = torque + d_2 * per_d_1 * phi_1 - 0.5 * spin_1 * spin_1 * sin_2 - phi_2
    turning = pull / (1.25 - d_2 * d_2 * per_d_1)
    put(rates, 0, spin_1)
    put(rates, 1, spin_2)
    put(rates, 2, (0.0 - d_2 * turning - phi_1) * per_d_1)
    put(rates, 3, turning)


@inlined
def _pole(angle: Vector, spin: Vector, mass: float, length: float) -> tuple[Vector, ...]:
    """Its force on the cart, its effective mass, the cosine of its angle, and its own pull."""
    sin, cos = sin_cos(angle)
    pull = -9.8 * sin + (2e-6 / (mass * length)) * spin
    force = (mass * length) * spin * spin * sin + (0.75 * mass) * pull * cos
    return force, mass - (0.75 * mass) * cos * cos, cos, pull


@inlined
def _pole_rates(state: Floats, force: Vector, rates: Floats) -> None:
    force_1, mass_1, cos_1, pull_1 = _pole(get(state, 2), get(state, 3), 0.1, 0.5)
    force_2, mass_2, cos_2, pull_2 = _pole(get(state, 4), get(state, 5), 0.01, 0.05)
    acceleration = (force + force_1 + force_2) / (1.0 + mass_1 + mass_2)
    for slot in range(0, SLOTS, 2):
        put(rates, slot, get(state, slot + 1))
    put(rates, 1, acceleration)
    put(rates, 3, (-0.75 / 0.5) * (acceleration * cos_1 + pull_1))
    put(rates, 5, (-0.75 / 0.05) * (acceleration * cos_2 + pull_2))


@routine
def _runge_kutta(task: int, state: Floats, force: Vector, seconds: float) -> None:
    start, rates, total = state + SLOTS * WIDE, state + 2 * SLOTS * WIDE, state + 3 * SLOTS * WIDE
    slots = 4 if task == ACROBOT else SLOTS
    for slot in range(slots):
        put(start, slot, get(state, slot))
        put(total, slot, filled_wide(0.0))
    for stage in range(4):
        if task == ACROBOT:
            _acrobot_rates(state, force, rates)
        else:
            _pole_rates(state, force, rates)
        weight, reach = (1 / 6, 1 / 3, 1 / 3, 1 / 6)[stage], (0.5, 0.5, 1.0, 1.0)[stage] * seconds
        for slot in range(slots):
            mean = get(total, slot) + weight * get(rates, slot)
            put(total, slot, mean)
            put(state, slot, get(start, slot) + reach * (mean if stage == 3 else get(rates, slot)))


@inlined
def _acrobot(state: Floats, torque: Vector) -> tuple[Vector, Vector]:
    _runge_kutta(ACROBOT, state, torque, 0.2)
    first = _wrapped(get(state, 0))
    put(state, 0, first)
    second = _wrapped(get(state, 1))
    put(state, 1, second)
    put(state, 2, _clip(get(state, 2), 4 * pi))
    put(state, 3, _clip(get(state, 3), 9 * pi))
    is_up = if_above(-1.0, sin_cos(first)[1] + sin_cos(first + second)[1], 1.0, 0.0)
    return is_up - 1.0, is_up


@inlined
def _double_pole(state: Floats, force: Vector) -> tuple[Vector, Vector]:
    for _ in range(2):
        _runge_kutta(DOUBLE_POLE, state, force, 0.01)
    tilt = at_least(magnitude(get(state, 2)), magnitude(get(state, 4)))
    # Written so that a state which is not a number fails too.
    is_up = if_above(2.4, magnitude(get(state, 0)), if_above(pi / 5, tilt, 1.0, 0.0), 0.0)
    return is_up, 1.0 - is_up


@routine
def advance(task: int, state: Floats, outputs: Floats) -> tuple[Vector, Vector]:
    """Act on a policy's `outputs`. Returns the reward, and 1 where the episode has terminated."""
    first = get(outputs, 0)
    if task == CART_POLE:
        return _cart_pole(state, if_above(get(outputs, 1), first, 1.0, -1.0))
    if task in (ACROBOT, MOUNTAIN_CAR):
        second = get(outputs, 1)
        push = if_above(second, first, 0.0, -1.0)
        push = if_above(get(outputs, 2), at_least(first, second), 1.0, push)
        if task == ACROBOT:
            return _acrobot(state, push)
        return filled_wide(-1.0), _car(state, 0.001 * push, 0.5)
    above, below = exp_fraction(first, 2.0)
    push = (above - below) / (above + below)
    if task == PENDULUM:
        return _pendulum(state, 2.0 * push)
    if task == CONTINUOUS_CAR:
        has_arrived = _car(state, 0.0015 * push, 0.45)
        return 100.0 * has_arrived - 0.1 * push * push, has_arrived
    return _double_pole(state, 10.0 * push)


@routine
def observe(task: int, state: Floats, seen: Floats) -> None:
    if task in (ACROBOT, PENDULUM):
        angles = 2 if task == ACROBOT else 1
        for slot in range(angles):
            sin, cos = sin_cos(get(state, slot))
            put(seen, 2 * slot, cos)
            put(seen, 2 * slot + 1, sin)
            put(seen, 2 * angles + slot, get(state, angles + slot))
    elif task == BLIND_POLE:
        for slot in range(3):
            put(seen, slot, get(state, 2 * slot))
    else:
        for slot in range(4 if task == CART_POLE else SLOTS if task == DOUBLE_POLE else 2):
            put(seen, slot, get(state, slot))
