"""The map's topology as the rows see it, and patches of nodes that plainly belong together."""

import numpy as np

from evoann.compute.compiling import kernel, routine

SMALLEST_PATCH = 6
FAINT_CONTACT = 0.03
_MOST_PATCHES = 100
_INSEPARABLE = 0.25
"""A patch that has this share of all its contact with another is part of it."""
_FEW = 16
"""Among so few patches, far ones are runners-up too, and shares of contact mean little."""


def count_contacts(nearest: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How strongly rows tie each two nodes: (nodes, nodes). A typical node's ties sum to 1.

    `nearest` is (rows, ranks). Each row ties its winner to its runners-up, and more so the closer
    those nodes are, so that dense places come together before the valleys between them.
    """
    squares = _squared_gaps(nearest, weights)
    typical = np.sort(squares[:, min(1, squares.shape[1] - 1)])[len(squares) * 3 // 10]
    contacts = _tie(nearest, squares / max(typical, 1e-20), len(weights))
    totals = np.sort(contacts.sum(axis=1))
    return contacts / max(totals[len(totals) // 2], 1e-9)


@kernel
def _squared_gaps(nearest: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From each row's winner to each of its nearest nodes: (rows, ranks)."""
    squares = np.zeros(nearest.shape)
    for i in range(len(nearest)):
        for rank in range(1, nearest.shape[1]):
            winner, other, total = weights[nearest[i, 0]], weights[nearest[i, rank]], 0.0
            for j in range(len(winner)):
                total += (winner[j] - other[j]) ** 2
            squares[i, rank] = total
    return squares


@kernel
def _tie(nearest: np.ndarray, squares: np.ndarray, n_nodes: int) -> np.ndarray:
    contacts = np.zeros((n_nodes, n_nodes), np.float32)
    for i in range(len(nearest)):
        for rank in range(1, nearest.shape[1]):
            a, b = nearest[i, 0], nearest[i, rank]
            contacts[a, b] += 1 / np.sqrt((squares[i, rank] + 0.1) ** 3 * rank)
            contacts[b, a] = contacts[a, b]
    return contacts


def grow_patches(
    contacts: np.ndarray, sizes: np.ndarray, fewest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's patch, and the contacts between patches. `sizes` counts each node's rows."""
    summed, smallest = contacts.copy(), max(SMALLEST_PATCH, int(sizes.sum()) // _MOST_PATCHES)
    roots = _grow(summed, contacts.sum(axis=1), sizes.copy(), smallest, fewest)
    kept, patches = np.unique(roots, return_inverse=True)
    between = summed[np.ix_(kept, kept)].astype(np.float64)
    np.fill_diagonal(between, 0)
    return patches, between


@kernel
def _grow(
    contacts: np.ndarray, volumes: np.ndarray, sizes: np.ndarray, smallest: int, fewest: int
) -> np.ndarray:
    """Smallest first, each patch joins its closest if it is too small to test, or inseparable."""
    roots, waiting = np.arange(len(sizes)), np.ones(len(sizes), np.bool_)
    n_patches, own_sizes = len(sizes), sizes.copy()
    while n_patches > fewest:
        small = _smallest(sizes, waiting)
        if small < 0:
            break
        waiting[small] = False
        partner = _closest(small, contacts[small], sizes, roots)
        share = contacts[small, partner] / max(volumes[small], 1)
        # On a cramped map a crowded node may be a cluster by itself, with only far runners-up.
        crowded = sizes[small] == own_sizes[small] >= 2 * smallest
        bound = share >= _INSEPARABLE and n_patches > _FEW and not crowded
        touches = contacts[small, partner] >= FAINT_CONTACT
        untestable = sizes[small] < (smallest if touches else SMALLEST_PATCH)
        if partner == small or not (bound or untestable):
            continue
        n_patches -= 1
        waiting[partner] = True
        sizes[partner] += sizes[small]
        volumes[partner] += volumes[small]
        for node in range(len(sizes)):
            if contacts[small, node] > 0:
                contacts[partner, node] += contacts[small, node]
                contacts[node, partner] = contacts[partner, node]
            if roots[node] == small:
                roots[node] = partner
    return roots


@routine
def _smallest(sizes: np.ndarray, waiting: np.ndarray) -> int:
    found = -1
    for patch in range(len(sizes)):
        if waiting[patch] and (found < 0 or sizes[patch] < sizes[found]):
            found = patch
    return found


@routine
def _closest(patch: int, contacts: np.ndarray, sizes: np.ndarray, roots: np.ndarray) -> int:
    """The patch with the most contact for its size, or `patch` itself if it touches none."""
    found, strongest = patch, 0.0
    for other in range(len(sizes)):
        if contacts[other] > strongest * sizes[other] and roots[other] == other != patch:
            found, strongest = other, contacts[other] / sizes[other]
    return found
