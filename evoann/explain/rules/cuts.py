"""Where to cut a number: at the splits of a few shallow trees, rounded to read well."""

import math

import numpy as np

_TREES, _LEAVES = 12, 24
_FEW_VALUES = 8
_CLOSEST = 0.02  # The least share of the rows between two cuts of one column, away from its ends.


def useful_cuts(
    ranks: np.ndarray, labels: np.ndarray, weights: np.ndarray, most: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """(column, rank) of tests `value's rank >= rank`, the most useful first.

    A column gets at most `most`. One with few values gets all its cuts, since a tree sees no use
    in a column that only matters together with another.
    """
    worth = _tree_splits(ranks, labels, weights, rng)
    kept = []
    for column, own in enumerate(ranks.T):
        counts = np.bincount(own)
        gains = np.zeros(len(counts))
        for rank, gain in worth[column]:
            gains[rank] += gain
        if len(counts) <= _FEW_VALUES:
            kept += [(gains[rank], column, rank) for rank in range(1, len(counts))]
        else:
            kept += [(gain, column, rank) for gain, rank in _spread_out(gains, counts, most)]
    return [(column, rank) for _, column, rank in sorted(kept, key=lambda cut: -cut[0])]


def _tree_splits(
    ranks: np.ndarray, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> list[list[tuple[int, float]]]:
    """For each column, the rank of each split on it and the impurity that the split removes."""
    from sklearn.tree import DecisionTreeClassifier

    worth: list[list[tuple[int, float]]] = [[] for _ in ranks.T]
    values = np.asfortranarray(ranks, np.float32)
    for _ in range(_TREES):
        learner = DecisionTreeClassifier(
            max_leaf_nodes=max(_LEAVES, 2 * int(labels.max())),
            max_features=min(ranks.shape[1], 20, ranks.shape[1] // 2 + 1),
            random_state=int(rng.integers(2**31)),
        )
        tree = learner.fit(values, labels, weights * rng.exponential(size=len(labels))).tree_
        mass = tree.weighted_n_node_samples * tree.impurity
        for node in np.flatnonzero(tree.children_left >= 0):
            gain = mass[node] - mass[tree.children_left[node]] - mass[tree.children_right[node]]
            worth[tree.feature[node]].append((int(tree.threshold[node]) + 1, gain))
    return worth


def _spread_out(gains: np.ndarray, counts: np.ndarray, most: int) -> list[tuple[float, int]]:
    """The best ranks. Each takes over the gains of those too close to it."""
    below = (np.cumsum(counts) - counts) / counts.sum()
    chosen: list[tuple[float, int]] = []
    while len(chosen) < most and gains.max() > 0:
        rank = int(gains.argmax())
        near = np.abs(below - below[rank]) <= min(_CLOSEST, below[rank] / 3, (1 - below[rank]) / 3)
        chosen.append((gains[near].sum(), rank))
        gains[near] = 0.0
    return chosen


def round_cut(below: float, above: float, date: bool = False) -> float:
    """A number with few digits that is more than `below` and at most `above`."""
    if date:
        return float(math.floor(above)) if math.floor(above) > below else above
    middle, reach = below / 2 + above / 2, above / 2 - below / 2
    coarsest = -math.floor(math.log10(max(abs(below), abs(above)))) - 1
    for digits in range(max(coarsest, -307), min(coarsest + 17, 308)):
        cut = round(middle, digits) + 0.0
        if below < cut <= above and abs(cut - middle) <= reach / 2:
            return cut
        # Neighbours on a grid, such as the ages 39 and 40, have no values between them.
        if round(above, digits) == above and abs(2 * reach * 10.0**digits - 1) < 1e-6:
            return above
    return above
