"""Constraints in scipy's forms: how far points violate them, and moving points onto equalities."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evoann.errors import InputError
from evoann.training.vector import Vector

_TOLERANCE = 1e-11
"""An equality holds if it is missed by less than this share of the size of its terms."""
_MOST_NEWTON_STEPS = 30
_FORMS = (
    "a scipy.optimize.NonlinearConstraint, LinearConstraint or Bounds, or a dict with the keys "
    "'type' ('ineq' or 'eq') and 'fun'"
)


class _Constraint(NamedTuple):
    """`low` <= `values` <= `high`, where `values` maps points (count, n) to (count, rows)."""

    values: Callable[[np.ndarray], np.ndarray]
    low: np.ndarray
    high: np.ndarray


class Constraints:
    """All the constraints of one function. Their rows are joined, in the order given."""

    def __init__(self, given: Any, vector: Vector) -> None:
        self.vector = vector
        listed = (
            given
            if isinstance(given, Iterable) and not isinstance(given, Mapping | str)
            else [given]
        )
        self.parts = [_constraint(one, vector.x0) for one in listed]
        self.low = np.concatenate([part.low for part in self.parts])
        self.high = np.concatenate([part.high for part in self.parts])
        self.is_equality = self.low == self.high
        self.tolerance = np.zeros(len(self.low))
        if self.is_equality.any():
            misses, jacobian = self._linearised(vector.x0)
            terms = np.abs(jacobian) @ np.maximum(vector.scale, np.abs(vector.x0))
            sizes = np.abs(self.low[self.is_equality]) + np.abs(misses) + terms
            self.tolerance[self.is_equality] = _TOLERANCE * np.where(sizes > 0, sizes, 1)

    def violations(self, points: np.ndarray) -> np.ndarray:
        """(count, rows): how far each value lies outside its limits. NaN lies infinitely far."""
        values = self._values(points)
        with np.errstate(invalid="ignore"):  # An infinite value, less an infinite limit.
            excess = np.fmax(self.low - values, values - self.high)
        return np.where(np.isnan(values), np.inf, np.where(excess > self.tolerance, excess, 0))

    def by_constraint(self, point: np.ndarray) -> list[np.ndarray]:
        """The violations of one point, with an array for each constraint."""
        ends = np.cumsum([len(part.low) for part in self.parts])
        return np.split(self.violations(point[None])[0], ends[:-1])

    def repaired(self, points: np.ndarray) -> np.ndarray:
        """The points, moved onto the equalities. A random point would never satisfy one."""
        if not self.is_equality.any() or self.vector.is_whole.all():
            return points
        return np.array([self._repaired(point) for point in points])

    def _repaired(self, point: np.ndarray) -> np.ndarray:
        """Newton's method, with the shortest step that solves the linearised equalities."""
        vector = self.vector
        for _ in range(_MOST_NEWTON_STEPS):
            misses = self._misses(point[None])[0]
            if (np.abs(misses) <= self.tolerance[self.is_equality]).all():
                break
            misses, jacobian = self._linearised(point)
            if not np.isfinite(jacobian).all():
                break
            # A number moves in proportion to its distance from its bound (affine scaling), and a
            # step ends at the first bound. Clipping would make the loss flat in clipped numbers.
            scale = vector.scale * ~vector.is_whole
            falls = np.linalg.lstsq(jacobian * scale, misses)[0] > 0
            room = np.where(falls, point - vector.low, vector.high - point)
            weights = np.sqrt(scale * np.minimum(room, 100 * scale))
            step = weights * np.linalg.lstsq(jacobian * weights, misses)[0]
            if not step.any():
                break
            room = np.where(step > 0, point - vector.low, vector.high - point)
            overshoot = np.divide(np.abs(step), room, np.zeros(len(step)), where=room > 0).max()
            point = (point - step / max(overshoot, 1)).clip(vector.low, vector.high)
        return point

    def _linearised(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By how much the equalities are missed, and their Jacobian by finite differences."""
        vector = self.vector
        size = 1e-7 * np.maximum(np.abs(point), vector.scale) * ~vector.is_whole
        steps = np.where(point + size > vector.high, -size, size)
        nudged = (point + np.diag(steps)).clip(vector.low, vector.high)
        misses = self._misses(np.vstack([point, nudged]))
        return misses[0], (misses[1:] - misses[0]).T / np.where(steps == 0, 1, steps)

    def _misses(self, points: np.ndarray) -> np.ndarray:
        return (self._values(points) - self.low)[:, self.is_equality]

    def _values(self, points: np.ndarray) -> np.ndarray:
        return np.hstack([part.values(points) for part in self.parts])


def _constraint(given: Any, x0: np.ndarray) -> _Constraint:
    values: Callable[[np.ndarray], np.ndarray]
    if isinstance(given, Mapping) and given.get("type") in ("ineq", "eq") and "fun" in given:
        values = partial(_call_rows, given["fun"], tuple(given.get("args", ())))
        low, high = 0.0, 0.0 if given["type"] == "eq" else np.inf
    elif not (hasattr(given, "lb") and hasattr(given, "ub")):
        raise InputError(f"A constraint must be {_FORMS}, not {given!r}.")
    else:
        low, high = given.lb, given.ub
        if hasattr(given, "fun"):
            values = partial(_call_rows, given.fun, ())
        elif not hasattr(given, "A"):
            values = np.asarray
        elif given.A.shape[1] == len(x0):
            values = partial(_multiply_rows, given.A)
        else:
            raise InputError(
                f"A LinearConstraint has {given.A.shape[1]} columns, but x0 has {len(x0)} numbers."
            )
    rows = values(x0[None]).shape[1]
    try:
        lows, highs = (np.broadcast_to(np.asarray(limit, float), rows) for limit in (low, high))
    except ValueError:
        raise InputError(
            f"A constraint gives {rows} values, but its lb and ub have the shapes "
            f"{np.shape(low)} and {np.shape(high)}. Give one limit for each value, or one for all."
        ) from None
    if (lows > highs).any():
        raise InputError(
            f"A constraint's lb ({low}) is above its ub ({high}). Put the lower first."
        )
    return _Constraint(values, lows, highs)


def _call_rows(function: Callable[..., Any], args: tuple[Any, ...], points: Any) -> np.ndarray:
    return np.array([np.array(function(point, *args), float).ravel() for point in points.copy()])


def _multiply_rows(matrix: Any, points: np.ndarray) -> np.ndarray:
    return np.asarray(matrix @ points.T).T  # The matrix may be sparse.
