"""Reading trials' error curves at any cost or time."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

Trace = Mapping[str, np.ndarray]
Against = Literal["cost", "seconds", "step"]

DIVERGED = 1e20  # an error this large is no measurement
_LARGEST = 1e30


def bounded(errors: np.ndarray, least: float = 1 / _LARGEST) -> np.ndarray:
    """Errors that a logarithm and a quantile can take."""
    return np.clip(errors, least, _LARGEST)


def values_at(
    traces: Sequence[Trace], column: str, against: Against, points: np.ndarray
) -> np.ndarray:
    """Each trace's `column` at `points`, as (traces, points).

    A trace has NaN before its first record, and keeps its last value after its end. Costs are
    recorded at the same marks for all learners. Seconds are not, so they are interpolated.
    """
    values = np.full((len(traces), len(points)), np.nan)
    for row, trace in zip(values, traces, strict=True):
        if column not in trace:
            continue
        known = ~np.isnan(trace[column])
        places, recorded = trace[against][known], trace[column][known]
        if not known.any():
            continue
        if against != "seconds":
            row[:] = np.append(np.nan, recorded)[np.searchsorted(places, points, side="right")]
        else:
            row[:] = np.interp(points, places, recorded.clip(-_LARGEST, _LARGEST), left=np.nan)
    return values


def quartiles(values: np.ndarray) -> np.ndarray:
    """(3, points) from (traces, points); NaN wherever a trace has not begun."""
    return np.quantile(np.minimum(values, _LARGEST), [0.25, 0.5, 0.75], axis=0)
