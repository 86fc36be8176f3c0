"""The compiled path for tables of plain numbers: what `NumberColumn.encode` does, in one sweep."""

import numpy as np

from evoann.compute.compiling import inlined, kernel
from evoann.compute.threads import run_chunks

_CHUNK_CELLS = 1 << 19


@inlined
def _scaled(value: float, fill: float, center: float, gain: float, limit: float) -> float:
    scaled = ((value if value == value else fill) - center) * gain
    return min(max(scaled, -limit), limit)


@kernel
def _scale_rows(
    values: np.ndarray, plan: np.ndarray, out: np.ndarray, first: int, stop: int
) -> int:
    """Code rows `first` to `stop`, and count the infinities among them."""
    fill, center, gain, flag, limit = plan[0], plan[1], plan[2], plan[3], plan[4]
    n_columns, infinities = values.shape[1], 0
    for row in range(first, stop):
        if n_columns == out.shape[1]:  # With no flags in between, the loop vectorises.
            for j in range(n_columns):
                value = values[row, j]
                infinities += abs(value) == np.inf
                out[row, j] = _scaled(value, fill[j], center[j], gain[j], limit[j])
        else:
            at = 0
            for j in range(n_columns):
                value = values[row, j]
                infinities += abs(value) == np.inf
                out[row, at] = _scaled(value, fill[j], center[j], gain[j], limit[j])
                if flag[j]:
                    out[row, at + 1] = value != value
                at += 1 + int(flag[j])
    return infinities


def scale(values: np.ndarray, plan: np.ndarray, out: np.ndarray, n_jobs: int) -> bool:
    """Code `values` (rows, columns) into `out`, and say whether none was infinite.

    `plan` is (5, columns): each column's fill, centre, 1 / scale, flag and limit.
    """
    if values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    values = values.view()
    values.flags.writeable = False  # numba would compile once more for arrays that are writeable
    if values.size <= _CHUNK_CELLS:
        return not _scale_rows(values, plan, out, 0, len(values))
    size = -(-_CHUNK_CELLS // values.shape[1])
    infinities = []

    def scale_chunk(chunk: int) -> None:
        stop = min((chunk + 1) * size, len(values))
        infinities.append(_scale_rows(values, plan, out, chunk * size, stop))

    run_chunks(scale_chunk, -(-len(values) // size), n_jobs)
    return not any(infinities)
