"""How observations become a network's inputs, and its outputs an action. Both are plain data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, Literal, Self

import numpy as np

from evoann.errors import InputError


@dataclass(frozen=True)
class Space:
    """A box of numbers from `low` to `high`, whole-number choices, or a group of spaces."""

    kind: Literal["box", "choices", "group"]
    shape: tuple[int, ...] = ()
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()
    """None means that there is no bound. For choices, `high` is the highest one."""
    dtype: str = "float32"
    keys: tuple[str, ...] = ()
    """The keys of a group that is a dictionary. A tuple has none."""
    parts: tuple["Space", ...] = ()

    @classmethod
    def of(cls, space: Any) -> "Space":
        """The coding of a Gymnasium space."""
        kinds = {kind.__name__ for kind in type(space).__mro__}
        if "Dict" in kinds and all(isinstance(key, str) for key in space):
            return cls("group", keys=tuple(space), parts=tuple(map(cls.of, space.values())))
        if "Tuple" in kinds:
            return cls("group", parts=tuple(map(cls.of, space)))
        if "Box" in kinds or "MultiBinary" in kinds:
            kind: Any = "box" if "Box" in kinds else "choices"
            low, high = getattr(space, "low", 0), getattr(space, "high", 1)
        elif kinds & {"Discrete", "MultiDiscrete"}:
            kind, low = "choices", getattr(space, "start", 0)
            high = low + (space.n if "Discrete" in kinds else space.nvec) - 1
        else:
            raise InputError(
                f"A network needs a space of a fixed size, and cannot take {space}. Wrap the "
                "environment so that it has Box, Discrete, Dict or Tuple spaces."
            )
        # Many environments write the largest float32 or integer to mean that there is no bound.
        huge = 1e30 if "float" in str(space.dtype) else 2**31 - 3
        if kind == "box":  # An integer box remembers which of its bounds were given as infinite.
            low = np.where(getattr(space, "bounded_below", True), low, -np.inf)
            high = np.where(getattr(space, "bounded_above", True), high, np.inf)
        ends = (np.broadcast_to(end, space.shape).ravel().tolist() for end in (low, high))
        low, high = (tuple(x if abs(x) < huge else None for x in end) for end in ends)
        return cls(kind, tuple(map(int, space.shape)), low, high, str(space.dtype))

    @classmethod
    def box(cls, size: int, limit: float | None = None) -> Self:
        return cls("box", (size,), (None if limit is None else -limit,) * size, (limit,) * size)

    @classmethod
    def choice(cls, count: int) -> Self:
        return cls("choices", (), (0,), (count - 1,), "int64")

    @cached_property
    def size(self) -> int:
        """The number of inputs or outputs: one for each number, and one for each choice."""
        if self.kind == "group":
            return sum(part.size for part in self.parts)
        return prod(self.shape) if self.kind == "box" else int(self._edges[-1])

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lower and upper bounds (2, numbers), infinite where there is none."""
        ends = np.array([self.low, self.high], float)
        return np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.cumsum([0, *(self.bounds[1] - self.bounds[0] + 1)]).astype(int)

    @cached_property
    def choice_edges(self) -> np.ndarray:
        """(choices, 2): the first output of each choice, and the one after its last."""
        if self.kind == "choices":
            return np.column_stack([self._edges[:-1], self._edges[1:]])
        starts = np.cumsum([0, *(part.size for part in self.parts)])
        own = (part.choice_edges + at for part, at in zip(self.parts, starts, strict=False))
        return np.vstack([np.empty((0, 2), int), *own])

    def inputs(self, observation: Any) -> np.ndarray:
        """The inputs (size,) for one observation."""
        if self.kind == "box":
            return np.asarray(observation, np.float32).ravel()
        if self.kind == "group":
            items = [observation[key] for key in self.keys] or observation
            return np.concatenate([x.inputs(y) for x, y in zip(self.parts, items, strict=True)])
        places = np.ravel(observation) - self.bounds[0]
        if (places < 0).any() or (places >= np.diff(self._edges)).any():
            raise InputError(f"The observation {observation} is outside its space.")
        marks = np.zeros(self.size, np.float32)
        marks[self._edges[:-1] + places.astype(int)] = 1
        return marks

    def is_batch(self, given: Any) -> bool:
        """Whether `given` holds several observations. Raises InputError if it fits neither way."""
        if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict):
            is_own_form = len(self.parts) == 2 and bool(self.parts[1].keys) and not self.keys
            if not is_own_form:
                raise InputError(
                    "That is the pair (observation, info) that reset returns. Give its first item."
                )
        try:
            if self.kind == "group":
                items = [given[key] for key in self.keys] or given
                parts = zip(self.parts, items, strict=True)
                return any(part.is_batch(item) for part, item in parts)
            shape = np.asarray(given, float).shape
        except InputError:
            raise
        except (TypeError, ValueError, KeyError, IndexError):
            raise InputError(f"{given!r:.80} is no observation of the policy's task.") from None
        if shape[1:] == self.shape and shape != self.shape:
            return True
        if prod(shape) != prod(self.shape):
            raise InputError(f"An observation has the shape {self.shape}, not {shape}.")
        return False

    def input_rows(self, observations: Any) -> np.ndarray:
        """New inputs (rows, size) for a batch of observations, laid out as Gymnasium's are."""
        if self.kind == "box":
            return np.array(observations, np.float32, order="C").reshape(-1, self.size)
        if self.kind == "group":
            items = [observations[key] for key in self.keys] or observations
            return np.hstack([x.input_rows(y) for x, y in zip(self.parts, items, strict=True)])
        return np.array([self.inputs(one) for one in observations])

    def action(self, outputs: np.ndarray) -> Any:
        """The action for `outputs` (size,).

        A choice is that of the largest output. A bounded number is its output's tanh, scaled to
        the bounds.
        """
        if self.kind == "group":
            return self._grouped(outputs, Space.action)
        if self.kind == "choices" and not self.shape:
            return int(outputs.argmax()) + int(self.low[0] or 0)
        return self._values(outputs).reshape(self.shape)

    def action_rows(self, outputs: np.ndarray) -> Any:
        """A batch of actions, laid out as Gymnasium's are, for `outputs` (rows, size)."""
        if self.kind == "group":
            return self._grouped(outputs, Space.action_rows)
        if self.kind == "choices" and not self.shape:
            return outputs.argmax(axis=1) + int(self.low[0] or 0)
        return self._values(outputs).reshape(-1, *self.shape)

    def _grouped(self, outputs: np.ndarray, action: Callable[["Space", np.ndarray], Any]) -> Any:
        own = np.split(outputs, np.cumsum([part.size for part in self.parts])[:-1], axis=-1)
        actions = [action(part, x) for part, x in zip(self.parts, own, strict=True)]
        return dict(zip(self.keys, actions, strict=True)) if self.keys else tuple(actions)

    def _values(self, outputs: np.ndarray) -> np.ndarray:
        if self._is_unit_box:  # The usual case needs only the first of the steps below.
            return np.fmax(np.tanh(outputs), -1).astype(self.dtype, copy=False)
        low, high = self.bounds
        if self.kind == "choices":
            chosen = [outputs[..., first:stop].argmax(-1) for first, stop in self.choice_edges]
            return (low + np.stack(chosen, -1)).astype(self.dtype)
        centre, reach, slope = self.mapping
        values = centre + reach * np.tanh(outputs) + slope * outputs
        if "float" not in self.dtype:
            values = values.round()
        return np.fmin(np.fmax(values, low), high).astype(self.dtype)

    @cached_property
    def _is_unit_box(self) -> bool:
        return "float" in self.dtype and {*self.low} == {-1} and {*self.high} == {1}

    @cached_property
    def mapping(self) -> np.ndarray:
        """A box's action is centre + reach * tanh(output) + slope * output, within its bounds."""
        is_closed = np.isfinite(self.bounds).all(axis=0)
        low, high = np.nan_to_num(self.bounds, posinf=0, neginf=0)
        centre = np.where(is_closed, (low + high) / 2, low + high)
        return np.array([centre, np.where(is_closed, (high - low) / 2, 0), ~is_closed])
