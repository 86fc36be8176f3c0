"""Where a map's nodes lie, and which are neighbours. Nodes are numbered row by row."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoann.errors import InputError
from evoann.som.map_options import MapOptions

MAX_SIDE = 1_000
MAX_NODES = 100_000


@dataclass(frozen=True)
class Grid:
    """Neighbours are one unit apart. A hexagonal grid's odd rows lie half a unit to the right."""

    rows: int
    columns: int
    hexagonal: bool = False
    toroidal: bool = False

    def __post_init__(self) -> None:
        if max(self.rows, self.columns) > MAX_SIDE or self.size > MAX_NODES:
            raise InputError(
                f"A {self.rows}x{self.columns} map exceeds the limit of {MAX_NODES:,} nodes, or of "
                f"{MAX_SIDE:,} along one side. Choose a smaller shape."
            )
        if self.hexagonal and self.toroidal and self.rows % 2 and self.rows > 1:
            raise InputError(
                "A toroidal map of hexagons needs an even number of rows. "
                f"Choose the shape {self.rows + 1}x{self.columns}, or a rectangular grid."
            )

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def row_height(self) -> float:
        return math.sqrt(0.75) if self.hexagonal else 1.0

    @property
    def _indent(self) -> float:
        """How far the odd rows lie to the right."""
        return 0.5 if self.hexagonal else 0.0

    @cached_property
    def positions(self) -> np.ndarray:
        """Each node's x and y: (nodes, 2)."""
        row, column = np.divmod(np.arange(self.size), self.columns)
        return np.column_stack([column + self._indent * (row % 2), row * self.row_height])

    def adjacent(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether two nodes' cells touch: 6 do around a hexagon, and 8 around a square."""
        return self._squared_distances(first, second) < 2.5

    @cached_property
    def edges(self) -> np.ndarray:
        """Every pair of nodes whose cells share a side, once: (edges, 2)."""
        nodes = np.arange(self.size)
        row, column = np.divmod(nodes, self.columns)
        others = [
            (row + down) % self.rows * self.columns + (column + right) % self.columns
            for down, right in [(0, 1), (1, -1), (1, 0), (1, 1)]
        ]
        pairs = np.column_stack([np.tile(nodes, 4), np.concatenate(others)])
        touching = np.isclose(self._squared_distances(*pairs.T), 1)
        return np.unique(np.sort(pairs[touching]), axis=0)

    def neighbourhood(self, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """A Gaussian of the distance on the grid, split into two factors so that it is cheap.

        Nodes (r, c) and (s, d) pull on each other by down[r, s] * across[r % 2, s % 2, c, d].
        At radius 0 a node pulls only on itself.
        """
        steepness = -0.5 / max(radius, 1e-3) ** 2
        down, across = (_gaussian(squares * steepness) for squares in self._squared_offsets)
        return down, across

    def lattice(self, stride: int) -> np.ndarray:
        """Nodes spread evenly over the grid, no more than `stride` apart each way."""
        if stride == 1:
            return np.arange(self.size)
        row, column = (_spaced(side - 1, stride) for side in (self.rows, self.columns))
        return (row[:, None] * self.columns + column).ravel()

    @cached_property
    def _squared_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        row, column = np.arange(self.rows), np.arange(self.columns)
        shift = self._indent * np.array([[0, -1], [1, 0]])[:, :, None, None]
        down = self._shortest(row[:, None] - row, self.rows) * self.row_height
        return down**2, self._shortest(column[:, None] - column + shift, self.columns) ** 2

    def _squared_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        (r, c), (s, d) = np.divmod(first, self.columns), np.divmod(second, self.columns)
        down, across = self._squared_offsets
        return down[r, s] + across[r % 2, s % 2, c, d]

    def _shortest(self, offsets: np.ndarray, period: int) -> np.ndarray:
        lengths = np.abs(offsets)
        return np.minimum(lengths, period - lengths) if self.toroidal else lengths


def _gaussian(exponents: np.ndarray) -> np.ndarray:
    # Factors below exp(-27) become 0. Their products could be subnormal numbers, which are slow.
    return np.exp(exponents, where=exponents > -27, out=np.zeros(exponents.shape, np.float32))


def _spaced(last: int, stride: int) -> np.ndarray:
    gaps = -(-last // stride)
    return (np.arange(gaps + 1) * last + gaps // 2) // max(gaps, 1)


def choose_grid(options: MapOptions, n_rows: int) -> Grid:
    shape = options.shape or default_shape(n_rows, options.clusters or 1)
    return Grid(*shape, options.grid == "hexagonal", options.toroidal)


def default_shape(n_rows: int, n_clusters: int = 1) -> tuple[int, int]:
    """A square of about 5 sqrt(rows) nodes, up to 40x40, with at least 4 nodes for each cluster.

    The sides are even, as a toroidal map of hexagons needs.
    """
    nodes = max(min(5 * math.sqrt(n_rows), 1_600), 4 * min(n_clusters, n_rows))
    side = 2 * round(math.sqrt(nodes) / 2)
    return side, side
