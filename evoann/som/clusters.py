"""From a trained map to a cluster for each node. -1 marks a node that is deleted.

Groups that gaps part are found by HDBSCAN (Campello and others, 2013). Where there are none, the
rows are cut into segments. A Gaussian mixture then looks for groups that touch.
"""

import numpy as np

from evoann.errors import InputError
from evoann.som.competition import match
from evoann.som.segments import segments
from evoann.som.start import FIXED_SEED

MOST_ROWS = 2000
_SMALLEST_SHARE, _NEIGHBOURS, _MOST_NOISE = 0.02, 10, 0.25
_LEAST_WEIGHT = 0.15


def clusters_by_wins(hits: np.ndarray, count: int | None, min_wins: int | None) -> np.ndarray:
    """Each node with enough wins is a cluster, or else each of the `count` with the most."""
    ranked = np.argsort(-hits, kind="stable")
    if count is None:
        fewest = hits.mean() / 2 if min_wins is None else min_wins
        count = max(int((hits >= fewest).sum()), 1)
    _check_count(count, int(np.count_nonzero(hits)))
    clusters = np.full(len(hits), -1)
    clusters[ranked[:count]] = np.arange(count)
    return clusters


def _check_count(count: int, n_nodes: int) -> None:
    if count > n_nodes:
        raise InputError(
            f"{count:,} clusters need as many nodes that win rows, and the map has {n_nodes:,}. "
            "Ask for fewer clusters, or choose a larger shape."
        )


def clusters_by_valleys(
    rows: np.ndarray,
    winners: np.ndarray,
    weights: np.ndarray,
    category_steps: np.ndarray,
    count: int | None,
) -> tuple[np.ndarray, float | None]:
    """Each node's cluster, from a sample of `rows`. With it, the silhouette if they are segments.

    `category_steps` (width,) is the height of a one-hot input, and 0 for a number.
    """
    live, winners = np.unique(winners, return_inverse=True)
    _check_count(count or 1, len(live))
    # Cells that are filled from their nodes pile up there, so a scant column is left out.
    is_missing = np.isnan(rows)
    missing_shares = is_missing.mean(axis=0)
    is_used = missing_shares <= max(0.5, missing_shares.min())
    rows = np.where(is_missing, weights[live[winners]], rows).astype(float) * is_used
    blurred = _blurred(rows, category_steps)
    labels, silhouette = _parted_by_gaps(blurred, rows), None
    if (found := len(_by_vote(labels, winners)[2])) < 2 or count not in (None, found):
        labels, silhouette = segments(rows, blurred - rows, winners, count)
    # The halves of an even spread lie sqrt(12) of their deviations apart. A first gap needs more.
    least = 12**0.5 if silhouette is None else 4
    if count is None and (finer := _parted_further(blurred, rows, labels, least)) is not None:
        labels, silhouette = finer, None
    voted, choices, _ = _by_vote(labels, winners)
    nearest = match(weights, weights[live[voted]]).nodes[:, 0]
    nearest[live[voted]] = np.arange(len(voted))
    return choices[nearest], silhouette


def _by_vote(labels: np.ndarray, winners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes that win labelled rows, each one's group from 0, and the groups' own labels."""
    votes = np.zeros((winners.max() + 1, labels.max() + 2))
    np.add.at(votes, (winners, labels), labels >= 0)
    voted = np.flatnonzero(votes.any(axis=1))
    groups, choices = np.unique(votes[voted].argmax(axis=1), return_inverse=True)
    return voted, choices, groups


def _blurred(rows: np.ndarray, category_steps: np.ndarray) -> np.ndarray:
    """Any column of levels or whole numbers has empty gaps. Noise as wide as its step fills them,
    so that only gaps which several columns agree on are left."""
    gaps = np.diff(np.sort(rows, axis=0), axis=0)
    steps = np.nan_to_num(np.where(gaps > 1e-6, gaps, np.inf).min(axis=0, initial=np.inf), posinf=0)
    steps = np.where(category_steps > 0, 2 * category_steps, steps)
    return rows + steps * np.random.default_rng(FIXED_SEED).uniform(-0.5, 0.5, rows.shape)


def _parted_by_gaps(blurred: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A group for each row, or -1. All are -1 unless the groups hold most of the rows."""
    from sklearn.cluster import HDBSCAN

    own = places = np.arange(len(rows))
    if np.median(np.abs(blurred - rows)) < 0.01:  # Copies that the blur has left are no evidence.
        _, own, places = np.unique(rows, return_index=True, return_inverse=True, axis=0)
    if len(own) >= 2 * _NEIGHBOURS:
        smallest = max(int(_SMALLEST_SHARE * len(own)), _NEIGHBOURS)
        search = "brute" if rows.shape[1] > 10 else "auto"
        options = {"algorithm": search, "allow_single_cluster": True, "copy": True}
        labels = HDBSCAN(smallest, _NEIGHBOURS, **options).fit_predict(blurred[own])
        if np.mean(labels < 0) <= _MOST_NOISE:
            return labels[places.ravel()]
    return np.full(len(rows), -1)


def _parted_further(
    blurred: np.ndarray, rows: np.ndarray, labels: np.ndarray, least: float
) -> np.ndarray | None:
    """Groups that touch, from Gaussians that share a covariance. None unless more of them lie
    at `least` that many deviations apart."""
    from scipy.spatial.distance import pdist
    from sklearn.metrics import adjusted_rand_score
    from sklearn.mixture import GaussianMixture

    known, finer = labels >= 0, None
    first, floor = len(np.unique(labels[known])), 0.02 * rows.var(axis=0).mean() + 1e-9
    for count in range(first, int(1 / _LEAST_WEIGHT) + 1) if len(rows) > 10 * rows.shape[1] else ():
        options = {"covariance_type": "tied", "reg_covar": floor, "n_init": 3, "random_state": 0}
        mixture = GaussianMixture(count, **options).fit(blurred)
        if count == first:  # Rings and the like are no Gaussians.
            if adjusted_rand_score(labels[known], mixture.predict(rows[known])) < 0.9:
                break
            continue
        apart = pdist(mixture.means_ @ mixture.precisions_cholesky_).min()
        if apart < least or mixture.weights_.min() < _LEAST_WEIGHT:
            break
        finer = mixture.predict(rows)
    return finer
