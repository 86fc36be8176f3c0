"""From a trained map to a cluster for each node. -1 marks a node that is deleted.

Groups that gaps part are found by HDBSCAN (Campello and others, 2013). Where there are none, the
rows are cut into segments. A Gaussian mixture then looks for groups that touch.
"""

import numpy as np
import pandas as pd

from evoann.errors import InputError
from evoann.som.competition import match
from evoann.som.training import FIXED_SEED, spread_rows

MOST_ROWS = 2000
_SMALLEST_SHARE, _NEIGHBOURS, _MOST_NOISE = 0.02, 10, 0.25
_LEAST_WEIGHT = 0.15

_MOST_SEGMENTS, _MOST_JUDGED, _NEARLY = 12, 1000, 0.95
_GRAPH_NEIGHBOURS, _LEAST_EIGENVALUE = 15, 0.003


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


def segments(
    rows: np.ndarray, blur: np.ndarray, winners: np.ndarray, count: int | None
) -> tuple[np.ndarray, float]:
    """A segment for each of `rows`, and their silhouette. `blur` is noise that breaks up ties."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    rows, some = _unskewed(rows), spread_rows(len(rows), _MOST_JUDGED)
    most = min(_MOST_SEGMENTS, len(np.unique(rows[some], axis=0)), len(rows) // 5)
    # A count that is asked for must be met, so the rows of a node stay together.
    points = pd.DataFrame(rows).groupby(winners).transform("mean").to_numpy() if count else rows
    cuts = [
        KMeans(size, n_init=3, random_state=0).fit_predict(points)
        for size in ([count] if count else range(2, most + 1))
    ]
    if not cuts:
        return np.zeros(len(rows), int), 0.0
    distances = pairwise_distances(rows[some])
    silhouettes = np.zeros(len(cuts))
    for at, cut in enumerate(cuts):
        if 1 < len(np.unique(cut[some])) < len(some):
            silhouettes[at] = max(silhouette_score(distances, cut[some], metric="precomputed"), 0)
    if len(cuts) > 1 and rows.shape[1] > 2:
        best = np.argmax(silhouettes * _graph_scores(rows + blur, cuts))
    else:  # In a plane the graph is a sheet, whose spectrum tells of its outline, not its groups.
        best = np.argmax(silhouettes >= _NEARLY * silhouettes.max())
    return cuts[best], float(silhouettes[best])


def _graph_scores(rows: np.ndarray, cuts: list[np.ndarray]) -> np.ndarray:
    """For cuts into 2, 3, ... on the graph of nearest neighbours: modularity times eigengap.

    The silhouette alone mostly picks two, or splits off a few outliers. Modularity is high where
    few links cross a cut. The Laplacian's eigenvalues jump after as many as there are groups.
    By Cheeger's inequality, it is their square roots that bound the cost of a cut.
    """
    from scipy.sparse import identity
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import eigsh
    from sklearn.neighbors import kneighbors_graph

    links = kneighbors_graph(rows, min(_GRAPH_NEIGHBOURS, len(rows) // 2))
    links = (links + links.T) / (2 * links.sum())
    start = np.random.default_rng(FIXED_SEED).random(len(rows))
    # Shifted by 1, since the solver's tolerance is relative and some eigenvalues are 0.
    shifted = identity(len(rows)) - laplacian(links, normed=True)
    found = eigsh(shifted, len(cuts) + 2, which="LA", v0=start, tol=1e-5)[0]
    spectrum = np.sort(1 - found)[1:] + _LEAST_EIGENVALUE
    members = (np.eye(cut.max() + 1)[cut] for cut in cuts)
    between = (own.T @ (links @ own) for own in members)
    modularity = [shares.trace() - np.square(shares.sum(axis=0)).sum() for shares in between]
    return np.maximum(modularity, 0) * np.sqrt(spectrum[1:] / spectrum[:-1])


def _unskewed(rows: np.ndarray) -> np.ndarray:
    """Long tails are drawn in by Yeo and Johnson's logarithm, or they would be the segments."""
    spread = rows.std(axis=0)
    scores = (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)
    skew = (scores**3).mean(axis=0)
    tail = scores[:, is_long := np.abs(skew) > 1] * np.sign(skew[is_long])
    tail = np.where(tail > 0, np.log1p(np.abs(tail)), tail - tail**2 / 2)
    rows = rows.copy()
    rows[:, is_long] = tail / tail.std(axis=0) * spread[is_long]
    return rows
